package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"time"
)

type mockCmd struct {
	Listen string `arg:"" help:"A loopback address."`
}

func (c *mockCmd) Run(ctx context.Context) error { return serve(ctx, c.Listen, newMock()) }

// plainCmd is the yardstick: the standard library's proxy, with its connections kept.
type plainCmd struct {
	Listen   string   `arg:""`
	Upstream *url.URL `arg:""`
}

func (c *plainCmd) Run(ctx context.Context) error {
	proxy := httputil.NewSingleHostReverseProxy(c.Upstream)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024}
	return serve(ctx, c.Listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick first chunk closes the request's body under the transport, which cuts the stream.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

func serve(ctx context.Context, addr string, handler http.Handler) error {
	if err := checkLoopback(addr); err != nil {
		return err
	}
	server := &http.Server{Addr: addr, Handler: handler, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func checkLoopback(addr string) error {
	if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("%q is not on loopback; use an address such as 127.0.0.1:4000", addr)
	}
	return nil
}

func freeAddr() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}
