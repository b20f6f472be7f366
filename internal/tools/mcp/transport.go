package mcp

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/config"
)

const (
	maxMessage = 16 << 20
	// exitTimeout is how long a process gets to end by itself, and again after SIGTERM.
	exitTimeout = 2 * time.Second
	maxStderr   = 1 << 10
)

func transport(cfg config.MCPServer, stderr *stderrLog) sdk.Transport {
	if cfg.URL != "" {
		return &sdk.StreamableClientTransport{
			Endpoint:     cfg.URL,
			HTTPClient:   &http.Client{Transport: headers(cfg.Headers)}, // the SDK keeps redirects within the origin
			MaxEventSize: maxMessage,
			MaxRetries:   1, // past that, the supervisor starts afresh
		}
	}
	env := []string{} // nil would hand over the proxy's, with its keys
	for name, value := range cfg.Env {
		env = append(env, name+"="+value)
	}
	return newProcess(cfg.Command, cfg.Args, env, stderr)
}

// headers adds the operator's headers to each request, and bounds the answers
// that the SDK reads whole.
type headers map[string]string

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK || !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	return resp, nil
}

// stderrLog passes a process's standard error to the debug log, and keeps its
// last words, which mostly say why it died.
type stderrLog struct {
	log *slog.Logger

	mu   sync.Mutex
	last string
}

func (w *stderrLog) Write(p []byte) (int, error) {
	w.log.Debug("the MCP server wrote to standard error", "text", strings.TrimSpace(string(p)))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last += string(p)
	if extra := len(w.last) - maxStderr; extra > 0 { // whole lines only: half a secret would escape masking
		_, w.last, _ = strings.Cut(w.last[extra:], "\n")
	}
	return len(p), nil
}

func (w *stderrLog) explain(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := strings.TrimSpace(w.last); last != "" {
		return fmt.Errorf("%w; it last wrote: %s", err, last)
	}
	return err
}
