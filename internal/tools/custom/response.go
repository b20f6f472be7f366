package custom

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"toolgate/internal/tool"
)

const maxResponse = 16 << 20

// client follows no redirect, since the operator's credentials would go along.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (e *endpoint) call(ctx context.Context, env *tool.Env, args json.RawMessage) (tool.Result, error) {
	req, err := e.request(ctx, args)
	if err != nil {
		return tool.Result{}, err
	}
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL may hold a credential
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("the request failed: %w", err)
	}
	defer resp.Body.Close()
	result := tool.Result{Source: tool.Source{Kind: tool.FromTool, Name: e.tool}}
	if result.Text, err = e.read(ctx, env, resp); err != nil {
		return tool.Result{}, err
	}
	if resp.StatusCode/100 != 2 {
		result.Outcome, result.Text = tool.Failed, strings.TrimSpace("Error: HTTP "+resp.Status+"\n"+result.Text)
	} else if result.Text == "" && !env.FromCode {
		result.Text = "HTTP " + resp.Status
	}
	return result, nil
}

func (e *endpoint) read(ctx context.Context, env *tool.Env, resp *http.Response) (string, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	if err != nil {
		return "", fmt.Errorf("the answer broke off: %w", err)
	}
	if len(body) > maxResponse {
		return "", fmt.Errorf("the answer is over %d MiB; ask for less", maxResponse>>20)
	}
	mediaType, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if encoding, _ := charset.Lookup(params["charset"]); encoding != nil {
		body, err = encoding.NewDecoder().Bytes(body)
		return string(body), err
	}
	if strings.HasPrefix(mediaType, "text/") || mediaType != "application/pdf" && utf8.Valid(body) && !bytes.Contains(body, []byte{0}) {
		return string(body), nil
	}
	return env.SaveBinary(ctx, e.tool, mediaType, body)
}
