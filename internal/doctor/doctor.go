// Package doctor tries everything that the proxy depends on, and says what is
// in force and how to mend each fault.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"toolgate/internal/config"
	"toolgate/internal/secret"
)

type examination struct {
	cfg    *config.Config
	log    *slog.Logger
	masker *secret.Masker
	out    io.Writer

	faults        int
	misconfigured bool
}

// Examine writes a line for each finding as it is made, and goes on past
// faults. Its error is a *config.Error if any of them lies in the settings.
// The log gets the progress of slow steps.
func Examine(ctx context.Context, cfg *config.Config, out io.Writer, log *slog.Logger) error {
	masker := secret.NewMasker(cfg.Secrets())
	e := &examination{cfg: cfg, log: slog.New(secret.Handler(log.Handler(), masker)), masker: masker, out: out}
	for _, check := range []func(context.Context){e.settings, e.forwardedRoutes, e.listeners, e.upstreams, e.stores, e.skills, e.sandbox} {
		check(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	switch {
	case e.misconfigured:
		return &config.Error{Place: "the settings", Problem: "need mending, as the lines marked FAIL say"}
	case e.faults > 0:
		return fmt.Errorf("%d of the checks failed; the lines marked FAIL say what to do", e.faults)
	}
	return nil
}

func (e *examination) ok(part, format string, args ...any) {
	e.report("ok", part, fmt.Sprintf(format, args...))
}

func (e *examination) warn(part, format string, args ...any) {
	e.report("warn", part, fmt.Sprintf(format, args...))
}

// fail reports an error, if there is one, and says whether there was.
func (e *examination) fail(part string, err error) bool {
	if err == nil {
		return false
	}
	e.faults++
	if _, ok := errors.AsType[*config.Error](err); ok {
		e.misconfigured = true
	}
	e.report("FAIL", part, err.Error())
	return true
}

func (e *examination) report(verdict, part, text string) {
	const margin = "\n                "
	text, _ = e.masker.Mask(text)
	fmt.Fprintf(e.out, "%-5s %-9s %s\n", verdict, part, strings.ReplaceAll(text, "\n", margin))
}
