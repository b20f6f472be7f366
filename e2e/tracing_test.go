package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// A collector takes OTLP over HTTP.
type collector struct {
	mu    sync.Mutex
	raw   string
	spans []*otlp.Span
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var batch otlp.TracesData // on the wire, the same as an export request
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("X-Tenant") != "blue" || proto.Unmarshal(body, &batch) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw += string(body)
	for _, resource := range batch.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

func (c *collector) received() ([]*otlp.Span, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans, c.raw
}

func TestATraceReachesTheCollector(t *testing.T) {
	t.Parallel()
	const trace, caller = "0123456789abcdef0123456789abcdef", "00000000000000aa"
	var c collector
	server := httptest.NewServer(&c)
	t.Cleanup(server.Close)
	p := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL, Config: "sandbox: {pool_size: 1}", Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-tenant=blue",
		"OTEL_SERVICE_NAME=front-gate", "OTEL_BSP_SCHEDULE_DELAY=10",
	}})
	session := p.With("Traceparent", "00-"+trace+"-"+caller+"-01").Ask("$ echo confidential").Get("toolgate.session").Str

	testenv.Eventually(t, "four spans", func() bool {
		spans, _ := c.received()
		return len(spans) >= 4
	})
	spans, raw := c.received()
	request := spans[3]
	wantEqual(t, "the request's parent", hex.EncodeToString(request.ParentSpanId), caller)
	var names []string
	for _, span := range spans {
		names = append(names, span.Name)
		wantEqual(t, "the trace of "+span.Name, hex.EncodeToString(span.TraceId), trace)
		if span != request {
			wantEqual(t, "the parent of "+span.Name, string(span.ParentSpanId), string(request.SpanId))
		}
	}
	wantEqual(t, "the spans", strings.Join(names, "; "), "chat scripted; execute_tool run_bash; chat scripted; /v1/chat/completions")
	wantContains(t, raw, "front-gate", "gen_ai.usage.input_tokens", "gen_ai.tool.call.id", session)
	wantEqual(t, "whether content is exported", strings.Contains(raw, "confidential"), false)
}
