// Package tracing turns events into OpenTelemetry spans.
//
// A request is a server span. Each attempt at a model and each tool call is a
// child of it, named and labelled by the GenAI conventions. Spans carry names and
// counts, and never prompts, arguments or results.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// A Tracer is an event sink that exports spans in the background.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	requests sync.Map // the ids of sampled requests in flight, to their spans
}

// New returns a tracer that the standard OTEL_* variables configure, or nil if
// they do not switch tracing on.
func New(ctx context.Context, version string, log *slog.Logger) (*Tracer, error) {
	on, problem := wanted(os.Getenv)
	if problem != "" {
		// A platform may set these for all its programs, so this is no reason not to serve.
		log.Warn("traces are off: " + problem)
	}
	if !on {
		return nil, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("traces were lost", "error", err) }))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("set up traces; check OTEL_EXPORTER_OTLP_*: %w", err)
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "toolgate"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("set up traces; check OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return newTracer(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service)), nil
}

func newTracer(options ...sdktrace.TracerProviderOption) *Tracer {
	provider := sdktrace.NewTracerProvider(options...)
	return &Tracer{provider: provider, tracer: provider.Tracer("toolgate")}
}

// wanted reports whether the environment asks for traces, or why they cannot be had as asked.
func wanted(env func(string) string) (on bool, problem string) {
	otlp := func(name string) string {
		return cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_"+name), env("OTEL_EXPORTER_OTLP_"+name))
	}
	switch exporter := env("OTEL_TRACES_EXPORTER"); {
	case strings.EqualFold(env("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && otlp("ENDPOINT") == "":
		return false, ""
	case exporter != "" && exporter != "otlp":
		return false, fmt.Sprintf("OTEL_TRACES_EXPORTER is %q; use otlp", exporter)
	case otlp("PROTOCOL") == "grpc":
		return false, "OTEL_EXPORTER_OTLP_PROTOCOL is grpc; use http/protobuf and the collector's HTTP port, usually 4318"
	}
	return true, ""
}

// Close exports the spans that are still waiting.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }
