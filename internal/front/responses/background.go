package responses

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

const (
	// endTimeout is how long a cancel waits for its run to end, and how long storing that end may take.
	endTimeout = 10 * time.Second
	// unstoredGrace is how long past its time limit a background response with store: false can be fetched.
	unstoredGrace = 10 * time.Minute
)

// A template is all that it takes, besides its run's events, to make a background response.
type template struct {
	Form     form            `json:"form"`
	Envelope json.RawMessage `json:"envelope"`
}

func (o *template) answer(id string, to *events) *answer {
	return newAnswer(o.Form, envelope{rawjson.Value(o.Envelope).With("id", rawjson.Quote(id)).Object()}, to)
}

// A revival is what another replica needs to take a background run up.
type revival struct {
	Template *template           `json:"outset"`
	Model    string              `json:"model"`   // the real one
	Request  json.RawMessage     `json:"request"` // with all earlier items in its input
	Header   map[string][]string `json:"header,omitempty"`
}

// start begins a background response.
func (s server) start(x *front.Exchange, j *job) error {
	begun := &template{j.form(x.Request().Header), json.RawMessage(newEnvelope("", j.request).Value())}
	whole := j.fields.Value().With("input", joinEntries(slices.Concat(j.earlier, j.input)))
	data, err := json.Marshal(revival{begun, j.Model, json.RawMessage(whole), j.Source.Header})
	if err != nil {
		return err
	}
	if err := x.Runner.CheckNeeds(x.Key.Profile, j.run.Offer.Needed); err != nil {
		return err
	}
	a := s.archive(x)
	runID, err := x.Start(name, j.run, data, &saver{a, begun.answer("", nil)})
	if err != nil {
		return err
	}
	ctx := context.WithoutCancel(x.Ctx())
	kept, err := a.response(ctx, responseOfRun(runID)) // there is one if an Idempotency-Key has come before
	if _, isNew := errors.AsType[*missing](err); isNew {
		kept, err = s.saveQueued(ctx, x, j, begun, responseOfRun(runID))
	}
	switch {
	case err != nil:
		_, _ = x.Runner.Abort(ctx, a.key, runID) // nobody could fetch its answer
		return err
	case j.stream:
		return follow(x, kept, -1)
	}
	return x.SendBody(http.StatusOK, kept.response)
}

// saveQueued stores a background response as it is before its run has done anything.
func (s server) saveQueued(ctx context.Context, x *front.Exchange, j *job, from *template, id string) (*stored, error) {
	a, queued := s.archive(x), from.answer(id, nil)
	queued.envelope.Set("status", rawjson.Quote("queued"))
	kept := &stored{response: queued.response(), input: identified(j.input, queued.token), ancestors: j.ancestors, turn: j.run.Parent, template: from}
	if !j.store {
		a.ttl = x.Key.Profile.Limits.RequestTimeout + unstoredGrace
	}
	if err := a.save(ctx, kept); err != nil {
		return nil, err
	}
	_, err := a.update(ctx, x.Runner, kept) // the run may have been quicker
	return kept, err
}

// A saver is a background run's own client. It stores the response when that is whole.
type saver struct {
	archive archive
	*answer
}

// Send leaves a response that it cannot store to whoever next asks for it.
func (k *saver) Send(e run.Event) error {
	k.take(e)
	if isLast(e) {
		ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
		defer cancel()
		_, _ = k.archive.complete(ctx, k.response(), k.turn)
	}
	return nil
}

func (s server) revive(_ context.Context, req *run.Request, data []byte) (run.Client, error) {
	var from revival
	if err := json.Unmarshal(data, &from); err != nil {
		return nil, err
	}
	r, err := parseRequest(from.Request)
	if err != nil {
		return nil, err
	}
	// All of it was screened when it came.
	t, err := translate(r, nil, terms{open: true})
	if err != nil {
		return nil, err
	}
	t.Model, t.Source.Header = from.Model, from.Header
	req.Chat, req.Voice = t.Request, front.Markdown{Messages: t.Messages, ShowNotices: req.Key.Profile.ShowNotices}
	return &saver{archive{objects: s.objects, key: req.Key.Name}, from.Template.answer("", nil)}, nil
}

var errRunLost = &chat.Error{Status: http.StatusInternalServerError, Code: "internal_error", Message: "The proxy has lost the run of this response."}

// update brings a response that is stored as running up to date with its run.
func (a archive) update(ctx context.Context, runner *run.Runner, s *stored) (*stored, error) {
	if !s.running() {
		return s, nil
	}
	events, ended, err := runner.EventsSince(ctx, a.key, runOf(s.id()), 0)
	if errors.Is(err, run.ErrNotFound) {
		events, ended = []run.Event{&run.Failed{Error: errRunLost}}, true
	} else if err != nil {
		return nil, err
	}
	soFar := s.template.answer(s.id(), nil)
	for _, e := range events {
		soFar.take(e)
	}
	if ended {
		return a.complete(ctx, soFar.response(), soFar.turn)
	}
	return &stored{response: soFar.response(), input: s.input, ancestors: s.ancestors, template: s.template}, nil
}

// current returns one of the key's responses as it is now.
func (s server) current(x *front.Exchange, id string) (*stored, error) {
	a := s.archive(x)
	kept, err := a.response(x.Ctx(), id)
	if err != nil {
		return nil, err
	}
	return a.update(x.Ctx(), x.Runner, kept)
}

// follow streams a background response's events after a sequence number.
func follow(x *front.Exchange, s *stored, after int) error {
	w := &encoder{x: x}
	w.answer = s.template.answer(s.id(), w.events(after))
	client := x.Relay(w, true)
	if err := client.Send(&run.Started{ID: runOf(s.id())}); err != nil {
		return err
	}
	if err := x.Heartbeat(); err != nil { // which begins the stream, so that the client has the id
		return err
	}
	for e, err := range x.Runner.Follow(x.Ctx(), x.Key.Name, runOf(s.id())) {
		if err == nil {
			err = client.Send(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
