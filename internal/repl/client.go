package repl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const maxErrorBody = 64 << 10

// A client calls the proxy. It never retries: a person is watching, and can see why it failed.
type client struct {
	url, key string
	session  string
}

// call posts the body, or gets the route if there is none, and hands each object of the answer to handle.
func (c *client) call(ctx context.Context, route string, body []byte, handle func(rawjson.Value)) error {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.url, "/")+"/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Toolgate-Progress", "reasoning")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	if c.session != "" {
		request.Header.Set("X-Toolgate-Session", c.session)
	}
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("no proxy answers at %s; start one with toolgate serve, or give --url", c.url)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.refusal(response)
	}
	ended, err := chat.ReadEvents(response.Body, func(event rawjson.Value) error {
		if message := event.Get("error", "message").Text(); message != "" {
			return errors.New(message)
		}
		handle(event)
		return nil
	})
	if err == nil && !ended {
		return errors.New("the answer broke off; send the message again")
	}
	return err
}

// refusal keeps the proxy's own words.
func (c *client) refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	switch message := rawjson.Value(bytes.TrimSpace(body)).Get("error", "message").Text(); {
	case message == "":
		return fmt.Errorf("%s answered %s; check that --url is the proxy's address, ending in /v1", c.url, response.Status)
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s (chat sends OPENAI_API_KEY, or --key)", message)
	default:
		return errors.New(message)
	}
}
