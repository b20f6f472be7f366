package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/history"
	"toolgate/internal/session"
	"toolgate/toolexec"
)

// A loop is one try at bringing a run to its answer.
type loop struct {
	*Run
	handle *control.Handle // by which an abort or a pause stops it
	turn   *session.Turn
	tools  *toolexec.Set
	work   *work // nil until the session is claimed

	served  history.View // the upstream and model that answered; later rounds stay with them
	window  window
	rounds  []history.Round // this turn's complete ones
	counted int             // those that count towards the limit on iterations
	closing *Stop           // set once only the closing round is left
	report  *Report

	pictures map[history.Picture]chat.Part // that the model was last shown
	links    *linker                       // of the reply that is being streamed
	linked   []string                      // the versions of files that the model has linked itself
	note     string                        // follows the tools' system text
}

// An ending is how the loop ends.
type ending struct {
	reply *chat.Reply // the model's last words, if it has any for the client
	calls []chat.Call // to the client's own tools
	stop  *Stop
	open  *history.Open // the round that the client's next request completes
}

// runLoop returns the answer, once its turn is stored. earlier is the record to continue from, or nil.
func (r *Run) runLoop(ctx context.Context, earlier *record) (answer *Ended, err error) {
	r.summary.Report = Report{}
	l := &loop{Run: r, report: &r.summary.Report}
	defer func() {
		if p := recover(); p != nil { // the record must be closed, and a background run has nobody above it
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		if l.turn != nil {
			l.close(err)
		}
	}()
	if err := l.begin(ctx); err != nil {
		return nil, err
	}

	working, handle, err := r.runner.Control.Begin(ctx, r.scope.Key, r.ids...)
	if err != nil {
		return nil, err
	}
	defer handle.End()
	l.handle = handle
	l.bind()
	timeout := time.AfterFunc(r.req.Key.Profile.Limits.RequestTimeout, func() { handle.Stop(errOutOfTime) })
	defer timeout.Stop()

	end, err := l.converse(working, earlier)
	if cause := context.Cause(working); errors.Is(cause, control.ErrAborted) || errors.Is(cause, control.ErrPaused) {
		l.turn.Halt()
	}
	if err != nil {
		end = &ending{stop: l.stopFor(working, err)}
		if end.stop == nil {
			return nil, err
		}
	}
	return l.finish(ctx, end)
}

// converse asks the model and makes its calls until there is an ending.
func (l *loop) converse(ctx context.Context, earlier *record) (*ending, error) {
	defer l.closeTools()
	end, err := l.resume(ctx, earlier)
	for end == nil && err == nil {
		end, err = l.step(ctx)
	}
	return end, err
}

// step is one round. It returns no ending if the model is to be asked again.
func (l *loop) step(ctx context.Context) (*ending, error) {
	if l.background && l.runner.draining.Load() {
		return nil, ErrShuttingDown
	}
	l.links = l.newLinker(ctx)
	reply, err := l.askModel(ctx)
	if err = cmp.Or(err, l.flushLink()); err != nil {
		return nil, err
	}
	callsOurs := l.closing == nil && !l.tools.Empty() && slices.ContainsFunc(reply.Calls, l.isOurs)
	if callsOurs {
		if err := l.claim(ctx); err != nil {
			return nil, err
		}
	}
	if err := l.send(&Replied{reply}); err != nil {
		return nil, err
	}
	switch {
	case callsOurs:
		return l.runRound(ctx, l.newRound(reply), nil)
	case l.closing == enoughCalls:
		return &ending{reply: reply}, nil
	case l.closing != nil:
		return &ending{reply: reply, stop: l.closing}, nil
	}
	return &ending{reply: reply, calls: reply.Calls}, nil
}

// isOurs reports whether the proxy answers a call. That includes calls to tools
// that nobody has, so that the model learns which there are.
func (l *loop) isOurs(call chat.Call) bool {
	return !slices.ContainsFunc(l.req.Chat.Tools, func(tool chat.Tool) bool { return tool.Name == call.Name })
}

// begin finds the conversation, and the tools to offer in it.
func (l *loop) begin(ctx context.Context) error {
	wanted, err := l.wantedTools()
	if err != nil {
		return err
	}
	conversation := session.Request{
		Caller:        l.req.ForSession(),
		Run:           l.id,
		Name:          l.req.Session,
		Parent:        l.req.Parent,
		Model:         l.req.Chat.Model,
		Messages:      l.req.Chat.Messages,
		HistoryTokens: l.req.Key.Profile.Limits.HistoryTokens,
		Uploads:       readsWorkspace(wanted),
		UsedUp:        func(totals session.Totals) bool { return l.usedUp(totals) != "" },
		UserName:      l.req.UserName,
		Attached:      l.req.Attached,
	}
	if l.req.Session == l.req.Branching {
		conversation.Name, conversation.Chat = "", l.req.Session
	}
	if l.req.SessionUser != nil {
		conversation.User = *l.req.SessionUser
	}
	l.turn, err = l.runner.Sessions.Begin(ctx, conversation)
	if err == nil && l.turn.UID() == "" && l.req.Ancestor != (history.Ref{}) {
		conversation.Parent = l.req.Ancestor
		l.turn, err = l.runner.Sessions.Begin(ctx, conversation)
	}
	if err == nil {
		err = l.attachFiles(ctx)
	}
	if err != nil {
		return err
	}
	l.report.notice(l.req.Notices...)
	return l.offer(wanted)
}

// close ends the turn. After a failure that a repeat may continue from, the sandbox stays.
func (l *loop) close(err error) {
	l.report.Session = l.turn.ID()
	if err == nil || l.stream && errors.Is(err, ErrClientGone) {
		l.turn.Close(l.report.Stopped)
	} else {
		l.turn.Suspend()
	}
	l.emitLeft(err)
}

// bind puts the run under its session, which a claim may have forked.
func (l *loop) bind() {
	if uid := l.turn.UID(); uid != "" {
		l.handle.Unbind(l.scope.Session)
		l.handle.Bind(uid)
		l.scope.Session = uid
		l.emitEntered()
	}
}

// emitEntered lets operators see a run that is in a session, also before it claims that.
func (l *loop) emitEntered() {
	entered := event.SessionEntered{CarriedUSD: l.turn.Totals().CostUSD - l.meter.Spent.Cost.Dollars()}
	if messages := l.req.Chat.Messages; len(messages) > 0 && messages[len(messages)-1].Role == "user" {
		entered.Prompt = messages[len(messages)-1].Text()
	}
	l.emit(l.runner.ctx, entered)
}

func (l *loop) emitLeft(err error) {
	if l.scope.Session == "" {
		return
	}
	left := event.SessionLeft{Unpriced: l.meter.Spent.Unpriced}
	if l.work == nil {
		left.UncountedUSD = l.meter.Spent.Cost.Dollars()
	}
	if err != nil && !errors.Is(err, errRepeat) {
		left.Failure = l.runner.Explain(err).Message
	}
	l.emit(l.runner.ctx, left)
}
