package proxy

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/session"
	"toolgate/internal/upstream"
	"toolgate/toolexec"
)

// A turn is the work between a client's request and its answer.
type turn struct {
	parts    *Options
	router   *upstream.Router
	profile  *config.Profile
	scope    *event.Scope
	caller   upstream.Caller
	request  *chat.Request // the client's
	linkBase string
	progress bool // tool activity goes to the client as reasoning

	out   writer
	meter *meter
	conv  *session.Conversation
	tools *toolexec.Set
	live  *control.Run  // by which an operator stops the turn
	exec  *toolexec.Run // nil until the first tool

	ranTools atomic.Bool // sending the request again would repeat something

	upstream string // that answered; later rounds stay with it
	window   window
	rounds   []chat.Message // this turn's hidden messages
	counted  int            // rounds that count towards the limit on iterations
	closing  *stop          // set once only the closing round is left

	shown    strings.Builder // the text that the client has, as it will send it back
	withheld bool            // the model's text was not passed on as it came
	report   report
}

// run answers the request. ctx is the client's: once it has ended, there is
// nobody to answer.
func (t *turn) run(ctx context.Context) error {
	work, live, err := t.parts.Control.Begin(ctx, t.scope.Key)
	if err != nil {
		return err
	}
	defer live.End()
	t.live = live
	t.bind()

	work, cancel := context.WithTimeoutCause(work, t.profile.Limits.RequestTimeout, errOutOfTime)
	defer cancel()

	end, err := t.loop(work)
	if err != nil {
		if end.stop = t.stopFor(work, err); end.stop == nil {
			return err
		}
	}
	return t.finish(ctx, end)
}

// loop asks the model and runs its tools until the turn has an ending.
func (t *turn) loop(ctx context.Context) (ending, error) {
	defer t.closeTools()
	if end, err := t.resume(ctx); end.reached() || err != nil {
		return end, err
	}
	for {
		reply, err := t.askModel(ctx)
		if err != nil {
			return ending{}, err
		}
		if t.closing != nil {
			return ending{reply: reply, stop: t.closing}, nil
		}
		if !slices.ContainsFunc(reply.Calls, t.isOurs) {
			return ending{reply: reply, calls: reply.Calls}, nil
		}
		if end, err := t.runRound(ctx, t.newRound(reply), nil); end.reached() || err != nil {
			return end, err
		}
	}
}

// isOurs reports whether the proxy answers a call. That includes calls to tools
// that nobody has, so that the model learns which there are.
func (t *turn) isOurs(call chat.Call) bool {
	return !t.tools.Empty() && !slices.ContainsFunc(t.request.Tools, func(tool chat.Tool) bool { return tool.Name == call.Name })
}

// bind puts the turn under its session, which a claim may have forked.
func (t *turn) bind() {
	if uid := t.conv.UID(); uid != t.scope.Session {
		t.scope.Session = uid
		t.live.Bind(uid)
	}
}

// emit reports an event that the turn goes on without, should it be lost.
func (t *turn) emit(ctx context.Context, e event.Event) {
	_ = t.parts.Events.Emit(ctx, *t.scope, e)
}
