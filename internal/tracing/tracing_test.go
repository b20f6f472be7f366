package tracing

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"toolgate/internal/event"
)

const (
	callersTrace = "0123456789abcdef0123456789abcdef"
	callersSpan  = "0123456789abcdef"
)

func record(t *testing.T, events ...event.Event) tracetest.SpanStubs {
	exporter := tracetest.NewInMemoryExporter()
	tracer := newTracer(sdktrace.WithSyncer(exporter))
	for _, e := range events {
		_ = tracer.Emit(context.Background(), event.Scope{Key: "a", Request: "req_1", Session: "s_1"}, e)
	}
	for id := range tracer.requests.Range {
		t.Errorf("%v is still open", id)
	}
	return exporter.GetSpans()
}

func attributes(span tracetest.SpanStub) (pairs []string) {
	for _, a := range span.Attributes {
		pairs = append(pairs, fmt.Sprint(a.Key, "=", a.Value.AsInterface()))
	}
	return pairs
}

func TestARequestContinuesItsCallersTrace(t *testing.T) {
	spans := record(t,
		event.RequestStart{Route: "/v1/chat/completions", Traceparent: "00-" + callersTrace + "-" + callersSpan + "-01"},
		event.LLMCall{Operation: "chat", Model: "m", Upstream: "u", Outcome: "ok", Finish: "tool_calls", Duration: time.Second, Tokens: event.Tokens{Input: 7}},
		event.ToolResult{Call: event.Call{ID: "c1", Tool: "run_bash", Known: true}, Outcome: "timeout", Result: "private", Duration: time.Minute},
		event.RequestEnd{Model: "m", Status: 200, Stopped: "loop"},
	)
	if len(spans) != 3 {
		t.Fatalf("there are %d spans, want 3", len(spans))
	}
	request := spans[2].SpanContext.SpanID().String()
	for i, want := range []struct {
		name, parent string
		attributes   []string
	}{
		{"chat m", request, []string{"gen_ai.operation.name=chat", "gen_ai.usage.input_tokens=7", "gen_ai.response.finish_reasons=[tool_calls]"}},
		{"execute_tool run_bash", request, []string{"gen_ai.tool.name=run_bash", "gen_ai.tool.call.id=c1", "error.type=timeout"}},
		{"/v1/chat/completions", callersSpan, []string{"gen_ai.conversation.id=s_1", "http.response.status_code=200", "toolgate.stopped=loop"}},
	} {
		span, got := spans[i], attributes(spans[i])
		if span.Name != want.name || span.Parent.SpanID().String() != want.parent || span.SpanContext.TraceID().String() != callersTrace {
			t.Errorf("span %q has the parent %v, want %q below %s", span.Name, span.Parent, want.name, want.parent)
		}
		for _, pair := range want.attributes {
			if !slices.Contains(got, pair) || strings.Contains(fmt.Sprint(got), "private") {
				t.Errorf("%s has %v, want %s and no content", span.Name, got, pair)
			}
		}
	}
	if took := spans[1].EndTime.Sub(spans[1].StartTime); took != time.Minute {
		t.Errorf("the tool took %s, want a minute", took)
	}
}

func TestAnUnsampledCallerIsNotTraced(t *testing.T) {
	spans := record(t,
		event.RequestStart{Traceparent: "00-" + callersTrace + "-" + callersSpan + "-00"},
		event.LLMCall{Outcome: "ok"}, event.RequestEnd{Status: 200})
	if len(spans) > 0 {
		t.Errorf("there are %d spans", len(spans))
	}
}

func TestOnlyTheProxysFailuresAreErrors(t *testing.T) {
	for status, want := range map[int]codes.Code{200: codes.Error, 402: codes.Unset, 424: codes.Error, 502: codes.Error} {
		span := record(t, event.RequestStart{Traceparent: "nonsense"}, event.RequestEnd{Status: status, Code: "some_error"})[0]
		if span.Status.Code != want {
			t.Errorf("status %d is %v, want %v", status, span.Status.Code, want)
		}
	}
}

func TestNamesFromOutsideAreClipped(t *testing.T) {
	span := record(t, event.RequestStart{}, event.LLMCall{Model: strings.Repeat("€", 1000)}, event.RequestEnd{})[0]
	if len(span.Name) > 300 || !utf8.ValidString(span.Name) {
		t.Errorf("the name is %q", span.Name)
	}
}

func TestTheEnvironmentSwitchesTracesOn(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 "
	for environment, want := range map[string][2]bool{
		"":       {false, false},
		endpoint: {true, false},
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://c": {true, false},
		"OTEL_TRACES_EXPORTER=otlp":                   {true, false},
		endpoint + "OTEL_SDK_DISABLED=TRUE":           {false, false},
		endpoint + "OTEL_TRACES_EXPORTER=none":        {false, false},
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc": {false, true},
		"OTEL_TRACES_EXPORTER=zipkin":                 {false, true},
	} {
		on, problem := wanted(func(name string) string {
			_, rest, _ := strings.Cut(environment, name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		})
		if got := [2]bool{on, problem != ""}; got != want {
			t.Errorf("%q: on and warned are %v, want %v", environment, got, want)
		}
	}
}
