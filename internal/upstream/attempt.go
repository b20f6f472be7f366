package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/trim"
)

// attempt holds, sends and settles one request. The upstream's faults come back as *failure.
func (s *series) attempt(ctx context.Context, p *plan) (*chat.Reply, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	held, err := s.hold(ctx, p)
	if err != nil {
		return nil, err
	}
	s.limitOutput(p, held)

	start := time.Now()
	t := transfer{series: s, plan: p, assembler: chat.Assembler{N: p.N}}
	reply, f := t.run(ctx)
	outcome := Outcome{Upstream: s.target.Name, Model: p.Model, RequestID: t.requestID, Duration: time.Since(start), Refused: f != nil && !f.taken}
	switch {
	case f == nil:
		reply.Usage = t.estimate(reply.Usage, t.cut)
		outcome.Usage, outcome.Finish = reply.Usage, clip(reply.Finish, 64)
	case t.clientErr != nil:
		outcome.Err, err = t.clientErr, t.clientErr
	case ctx.Err() != nil:
		outcome.Err, err = context.Cause(ctx), context.Cause(ctx)
	default:
		outcome.Err, err = f.forClient(), f
	}
	if f != nil && f.taken {
		outcome.Usage = t.estimate(t.assembler.Usage(), f.cause != nil)
	}
	s.result.Usage.Add(outcome.Usage)
	if s.Meter != nil {
		s.Meter.Settle(context.WithoutCancel(ctx), outcome)
	}
	return reply, err
}

// hold returns the most output tokens that the meter allows, or 0 for no limit.
func (s *series) hold(ctx context.Context, p *plan) (int, error) {
	if s.Meter == nil {
		return 0, nil
	}
	count := func(ctx context.Context) (int64, bool) {
		tokens, err := s.count(ctx, *p)
		return int64(tokens), err == nil
	}
	return s.Meter.Hold(ctx, Attempt{Upstream: s.target.Name, Model: p.Model, Request: p.Request, Count: count})
}

// A transfer is the HTTP part of an attempt.
type transfer struct {
	*series
	plan *plan

	assembler chat.Assembler
	requestID string
	clientErr error
	cut       bool // the stream broke after its finish reason, perhaps before its usage
}

func (s *series) outgoing(p *plan, route string) outgoing {
	out := outgoing{Caller: s.Caller, protocol: p.codec.Protocol(), method: http.MethodPost, target: s.target.locate(route, p.Model, ""),
		header: p.encoding.Header, contentType: "application/json", size: p.Size(), render: p.encoding.Append, pieces: p.encoding.Pieces, stream: p.Stream && !p.Count}
	if p.Source != nil && p.Source.API == out.protocol.API {
		out.native = p.Source.Header
	}
	return out
}

func (t *transfer) run(ctx context.Context) (*chat.Reply, *failure) {
	p := t.plan
	decoder := p.codec.NewDecoder(p.Call, &t.assembler)

	in, f := t.target.send(ctx, t.outgoing(p, p.codec.Protocol().Route))
	t.requestID = in.requestID()
	if f != nil {
		return nil, f
	}
	defer in.Body.Close()
	// The response may be the first sign of a server that ignores tools. Then its answer is not for the client.
	if t.OnDelta != nil && p.Stream && !p.formatHeld && (len(p.Tools) == 0 || !t.ignoresTools(ctx)) {
		t.assembler.OnDelta = t.pass
	}
	var text *textAnswer
	if p.form != nil {
		text = &textAnswer{Reader: p.form.NewReader(), pass: t.assembler.OnDelta}
		if text.pass != nil {
			t.assembler.OnDelta = text.add
		}
	}
	if err := t.read(in, decoder.Add); err != nil {
		f = in.broken(err)
		f.callersToken = t.target.takesToken(t.Caller)
		return nil, f
	}
	reply := decoder.Reply()
	if text == nil {
		return reply, nil
	}
	if err := text.end(reply); err != nil {
		return nil, in.broken(err)
	}
	if text.Quoted {
		p.notice("%s repeated a call that stood in a result or a message, so that was not run.", p.Model)
	}
	return reply, nil
}

func (t *transfer) pass(d *chat.Delta) error {
	t.sent, t.sentText = t.sent || d.Shown || !d.Empty(), t.sentText || d.Content != ""
	t.clientErr = t.OnDelta(d)
	return t.clientErr
}

var errNoAnswer = fmt.Errorf("%w: it holds no completion; check that base_url ends in the API's root, such as /v1", chat.ErrMalformed)

// read succeeds once the end is marked, or every choice has finished.
func (t *transfer) read(in incoming, handle func(rawjson.Value) error) error {
	var handleErr error
	events := 0
	ended, err := chat.ReadEvents(in.Body, func(event rawjson.Value) error {
		events++
		handleErr = handle(event)
		return handleErr
	})
	switch {
	case handleErr != nil:
		return handleErr
	case ended && t.assembler.Begun():
		if in.ContentLength < 0 || t.plan.Stream {
			in.body.drain()
		}
		return nil
	case t.assembler.Finished():
		t.cut = err != nil
		return nil
	case err != nil:
		return err
	case ended || events == 0 && in.body.read > 0 && !strings.HasPrefix(in.Header.Get("Content-Type"), "text/event-stream"):
		return errNoAnswer
	}
	return io.ErrUnexpectedEOF
}

// estimate fills in what the upstream did not count, so that no call is free.
// What a stream had counted before it was cut is only a lower bound.
func (t *transfer) estimate(usage chat.Usage, cut bool) chat.Usage {
	if usage.Input == 0 {
		usage.Input, usage.Estimated = int64(estimateInput(t.plan.Request)), true
	}
	written := int64(trim.Estimate(t.assembler.Written(), 0))
	if cut || usage.Output == 0 && written > 0 {
		usage.Output, usage.Estimated = max(usage.Output, written), true
	}
	if usage.Estimated {
		usage.CostUSD = nil
	}
	return usage
}

func estimateInput(request *chat.Request) int { return trim.Estimate(request.Weight()) }
