package tracing

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"toolgate/internal/event"
)

// Emit adds e to its request's trace. It never fails.
func (t *Tracer) Emit(_ context.Context, scope event.Scope, e event.Event) error {
	if start, ok := e.(event.RequestStart); ok {
		t.begin(scope, start)
		return nil
	}
	value, sampled := t.requests.Load(scope.Request)
	if !sampled {
		return nil
	}
	request := value.(trace.Span)
	switch e := e.(type) {
	case event.LLMCall:
		t.round(request, scope, e)
	case event.ToolResult:
		t.tool(request, e)
	case event.RequestEnd:
		t.requests.Delete(scope.Request)
		end(request, scope, e)
	case event.ContextTrim, event.LoopDetected, event.IterationCapHit, event.CostLimitHit, event.Approval, event.Rollback, event.SessionAbort:
		request.AddEvent(e.Name())
	}
	return nil
}

func (t *Tracer) begin(scope event.Scope, e event.RequestStart) {
	caller := propagation.MapCarrier{"traceparent": e.Traceparent, "tracestate": e.Tracestate}
	ctx := propagation.TraceContext{}.Extract(context.Background(), caller)
	_, span := t.tracer.Start(ctx, e.Route, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("http.route", e.Route),
		attribute.String("toolgate.request", scope.Request),
		attribute.String("toolgate.key", scope.Key),
	))
	if span.IsRecording() {
		t.requests.Store(scope.Request, span)
	}
}

func end(span trace.Span, scope event.Scope, e event.RequestEnd) {
	span.SetAttributes(attribute.Int("http.response.status_code", e.Status))
	if e.Model != "" {
		span.SetAttributes(attribute.Int("toolgate.iterations", e.Iterations), attribute.Float64("toolgate.cost_usd", e.CostUSD))
	}
	markUnpriced(span, e.Unpriced)
	setText(span, "gen_ai.request.model", e.Model)
	setText(span, "gen_ai.conversation.id", scope.Session)
	setText(span, "toolgate.stopped", e.Stopped)
	setText(span, "toolgate.error_code", e.Code)
	// A client's mistake is not the server span's error. A stream that broke, and
	// a failure after a tool has run, are errors whatever their status says.
	clientsFault := e.Status/100 == 4 && e.Status != http.StatusFailedDependency
	if e.Status >= http.StatusInternalServerError || e.Code != "" && !clientsFault {
		fail(span, cmp.Or(e.Code, strconv.Itoa(e.Status)))
	}
	span.End()
}

func (t *Tracer) round(request trace.Span, scope event.Scope, e event.LLMCall) {
	t.child(request, e.Operation+" "+clip(e.Model), trace.SpanKindClient, e.Duration, e.Outcome, func(span trace.Span) {
		span.SetAttributes(
			attribute.String("gen_ai.operation.name", e.Operation),
			attribute.String("gen_ai.provider.name", e.Upstream),
			attribute.Int64("gen_ai.usage.input_tokens", e.Tokens.Input),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", e.Tokens.CachedInput),
			attribute.Int64("gen_ai.usage.output_tokens", e.Tokens.Output),
			attribute.Int64("gen_ai.usage.reasoning.output_tokens", e.Tokens.Reasoning),
			attribute.Int("toolgate.round", e.Round),
			attribute.Float64("toolgate.cost_usd", e.CostUSD),
			attribute.Bool("toolgate.estimated", e.Estimated),
		)
		markUnpriced(span, e.Unpriced)
		setText(span, "gen_ai.request.model", e.Model)
		setText(span, "gen_ai.conversation.id", scope.Session)
		setText(span, "toolgate.upstream_request", e.UpstreamRequest)
		if e.Finish != "" {
			span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{clip(e.Finish)}))
		}
	})
}

func (t *Tracer) tool(request trace.Span, e event.ToolResult) {
	name := "execute_tool"
	if e.Known {
		name += " " + e.Tool
	}
	t.child(request, name, trace.SpanKindInternal, e.Duration, e.Outcome, func(span trace.Span) {
		span.SetAttributes(
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.type", "function"),
			attribute.Bool("toolgate.from_code", e.FromCode),
		)
		setText(span, "gen_ai.tool.name", e.Tool)
		setText(span, "gen_ai.tool.call.id", e.ID)
		setText(span, "toolgate.sandbox", e.Sandbox)
		if e.ExitStatus != nil {
			span.SetAttributes(attribute.Int("process.exit.code", *e.ExitStatus))
		}
	})
}

// child records a span that has just ended, after the fact.
func (t *Tracer) child(parent trace.Span, name string, kind trace.SpanKind, took time.Duration, outcome string, describe func(trace.Span)) {
	now := time.Now()
	ctx := trace.ContextWithSpan(context.Background(), parent)
	_, span := t.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(now.Add(-took)))
	describe(span)
	if outcome != "ok" {
		fail(span, outcome)
	}
	span.End(trace.WithTimestamp(now))
}

func fail(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

func setText(span trace.Span, key, text string) {
	if text != "" {
		span.SetAttributes(attribute.String(key, clip(text)))
	}
}

// clip bounds text that a client or a model chose. One byte that is not UTF-8
// would make the exporter drop the whole batch.
func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), 256)], "?") }

func markUnpriced(span trace.Span, unpriced bool) {
	if unpriced {
		span.SetAttributes(attribute.Bool("toolgate.unpriced", true))
	}
}
