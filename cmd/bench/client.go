package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

var (
	client  = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}
	tickets atomic.Int64
)

// A contender is a way to the mock upstream.
type contender struct {
	name     string
	url      string // the base, with /v1
	keys     []string
	pid      int  // 0 if there is no process to measure
	addsTool bool // its requests must reach the mock with tools
}

// A load is a kind of request.
type load struct {
	protocol
	order   order
	start   []byte // the JSON up to the order
	started func() // if set, called on a stream's first text
}

// newLoad returns a chat of about size bytes.
func newLoad(o order, size, messages int) load {
	return chatProtocol.load(chatModel, o, size, messages)
}

func (p protocol) load(model string, o order, size, messages int) load {
	const prose = `The \"tide table\" for the café says:\nhigh water at 06:40, low at 12:55, and a range of 4.2 m. `
	text := strings.Repeat(prose, max(1, size/messages/len(prose)))
	start := fmt.Appendf(nil, `{"model":%q,"stream":%t,`, model, o.kind == stream || o.kind == hold)
	first := messages - 1
	if p.system && first > 0 {
		start = fmt.Appendf(start, `"system":"%d. %s",`, first, text)
		first--
	}
	start = append(start, p.fields+":["...)
	for i := first; i > 0; i-- {
		role := [2]string{"user", "assistant"}[i%2]
		if i == messages-1 {
			role = "system"
		}
		start = fmt.Appendf(start, `{"role":%q,"content":"%d. %s"},`, role, i, text)
	}
	return load{protocol: p, order: o, start: append(start, `{"role":"user","content":"`+text...)}
}

// ask sends one request, checks the answer, and returns what follows its receipt.
func (c *contender) ask(ctx context.Context, l load) (string, error) {
	o := l.order
	o.ticket = tickets.Add(1)
	end := o.String() + `"}]}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+l.route,
		io.MultiReader(bytes.NewReader(l.start), strings.NewReader(end)))
	if err != nil {
		return "", err
	}
	request.ContentLength = int64(len(l.start) + len(end))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+c.keys[o.ticket%int64(len(c.keys))])
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := readAnswer(response, l)
	if err != nil {
		return "", fmt.Errorf("%s: %w", c.name, err)
	}
	rest, ok := strings.CutPrefix(text, receipt(o.ticket, c.addsTool))
	if !ok || o.kind == stream && rest != strings.Repeat(chunkText, streamChunks-1) {
		return "", fmt.Errorf("%s gave the wrong answer to ticket %d: %.200q", c.name, o.ticket, text)
	}
	return rest, nil
}

func readAnswer(response *http.Response, l load) (string, error) {
	if response.StatusCode == http.StatusOK && (l.order.kind == stream || l.order.kind == hold) {
		return readStream(response.Body, l)
	}
	body, err := readOK(response)
	return gjson.GetBytes(body, l.text).Str, err
}

func readOK(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %.400s", response.StatusCode, body)
	}
	return body, err
}

func readStream(body io.Reader, l load) (string, error) {
	started := l.started
	var text strings.Builder
	var last string
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if !ok {
			continue
		}
		last = data
		text.WriteString(gjson.Get(data, l.delta).Str)
		if started != nil && text.Len() > 0 {
			started()
			started = nil
		}
	}
	if !strings.HasPrefix(last, l.last) {
		return "", errors.Join(fmt.Errorf("the stream ended with %.400q", last), lines.Err())
	}
	return text.String(), nil
}

func get(ctx context.Context, url, key string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readOK(response)
}
