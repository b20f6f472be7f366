// Package demo shows the proxy at work with nothing set up: a client asks, a
// scripted model calls tools, and a real sandbox runs them.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"toolgate/internal/app"
	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/rawjson"
	"toolgate/internal/scripted"
)

// Run plays the demo to out. It fails unless the task was really solved.
func Run(ctx context.Context, out io.Writer, version string) (err error) {
	dir, err := os.MkdirTemp("", "toolgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	model := &http.Server{Handler: narrated(out), ReadHeaderTimeout: time.Minute}
	go model.Serve(listener) //nolint:errcheck // Close ends it, and a failure shows as the upstream's
	defer model.Close()

	proxy, err := open(ctx, config.Flags{Upstream: "http://" + listener.Addr().String() + "/v1", Listen: "127.0.0.1:0", DataDir: dir}, version)
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- proxy.Serve(serving, ctx) }()
	defer func() {
		stop()
		err = errors.Join(err, <-served, proxy.Close())
	}()

	fmt.Fprintf(out, "The model is scripted. The client, the proxy and the sandbox are real.\nSandbox: %s\n\nYou: %s\n", proxy.Sandbox(), task)
	return ask(ctx, out, proxy.BaseURL())
}

// open prefers the native sandbox, which needs no image. Of the environment it
// reads only the sandbox settings, so that it never touches a real store.
func open(ctx context.Context, flags config.Flags, version string) (*app.App, error) {
	chosen := slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, "TOOLGATE_SANDBOX__") })
	cfg, err := config.Load(config.Source{Flags: flags, Environ: append(chosen, "TOOLGATE_ADMIN__LISTEN=127.0.0.1:0", "TOOLGATE_LOG__LEVEL=error")})
	if err != nil {
		return nil, err
	}
	if cfg.Sandbox.Backend == "auto" && runtime.GOOS == "linux" {
		native := *cfg
		native.Sandbox.Backend = "native"
		if proxy, err := app.Open(ctx, &native, version, os.Stderr); err == nil {
			return proxy, nil
		}
	}
	return app.Open(ctx, cfg, version, os.Stderr)
}

func ask(ctx context.Context, out io.Writer, baseURL string) error {
	answer, err := post(ctx, baseURL+"/chat/completions", &chat.Request{Model: scripted.Model, Messages: []chat.Message{chat.User(task)}})
	if err != nil {
		return err
	}
	calls := slices.Collect(answer.Get("toolgate", "tool_calls").Items())
	fmt.Fprintf(out, "\nAnswer: %s\n\nThe client made one ordinary request. Behind it ran %d rounds with %d tool calls.\n",
		answer.Get("choices").First().Get("message", "content").Text(), answer.Get("toolgate", "iterations").Int(), len(calls))
	if len(calls) == 0 || calls[len(calls)-1].Get("outcome").Text() != "ok" {
		return errors.New("the repaired script did not run; toolgate doctor checks the sandbox")
	}
	fmt.Fprintln(out, "For a real model: toolgate --upstream URL")
	return nil
}

func post(ctx context.Context, url string, body *chat.Request) (rawjson.Value, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body.AppendJSON(nil)))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %s: %s", response.Status, rawjson.Value(answer).Get("error", "message").Text())
	}
	return answer, err
}
