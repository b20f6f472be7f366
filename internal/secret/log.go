package secret

import (
	"context"
	"fmt"
	"log/slog"
)

// Handler returns a handler that masks messages and attributes before next sees them.
func Handler(next slog.Handler, masker *Masker) slog.Handler { return handler{next, masker} }

type handler struct {
	next   slog.Handler
	masker *Masker
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	message, found := h.masker.Mask(record.Message)
	clean := found == 0
	for attr := range record.Attrs {
		clean = clean && h.isClean(attr.Value)
	}
	if clean {
		return h.next.Handle(ctx, record)
	}
	masked := slog.NewRecord(record.Time, record.Level, message, record.PC)
	for attr := range record.Attrs {
		masked.AddAttrs(h.mask(attr))
	}
	return h.next.Handle(ctx, masked)
}

// isClean reports whether a value is a number, or text without a secret, as those of a request's line are.
func (h handler) isClean(value slog.Value) bool {
	kind := value.Kind()
	if kind != slog.KindString {
		return kind == slog.KindInt64 || kind == slog.KindFloat64
	}
	_, found := h.masker.Mask(value.String())
	return found == 0
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.next.WithAttrs(h.maskAll(attrs)), h.masker}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.next.WithGroup(name), h.masker}
}

func (h handler) maskAll(attrs []slog.Attr) []slog.Attr {
	masked := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		masked[i] = h.mask(attr)
	}
	return masked
}

// mask leaves a value its type unless it holds a secret.
func (h handler) mask(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	var text string
	switch attr.Value.Kind() {
	case slog.KindGroup:
		return slog.GroupAttrs(attr.Key, h.maskAll(attr.Value.Group())...)
	case slog.KindString:
		text = attr.Value.String()
	case slog.KindAny:
		if bytes, ok := attr.Value.Any().([]byte); ok {
			text = string(bytes)
		} else {
			text = fmt.Sprintf("%+v", attr.Value.Any())
		}
	}
	if masked, count := h.masker.Mask(text); count > 0 {
		return slog.String(attr.Key, masked)
	}
	return attr
}
