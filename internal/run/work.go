package run

import (
	"context"
	"sync"
	"time"

	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/toolexec"
)

// work is a loop's use of tools. It hears of each call as it happens, for the
// journal and for the client.
type work struct {
	loop     *loop
	executor *toolexec.Executor

	mu    sync.Mutex // calls that only read run side by side
	round *round
}

// claim makes the run its session's only writer, ready for tools. Before that,
// it is the last moment to find that the request repeats another.
func (l *loop) claim(ctx context.Context) error {
	if l.work != nil {
		return nil
	}
	if !l.lasting() {
		switch earlier, err := l.findRepeat(ctx, 0); {
		case err != nil:
			return err
		case earlier != nil:
			return errRepeat
		}
	}
	if err := l.journal.admitWork(); err != nil {
		return err
	}
	if err := l.turn.Claim(ctx); err != nil {
		return err
	}
	l.startWork()
	return nil
}

func (l *loop) startWork() {
	l.bind()
	l.meter.patient = true
	l.work = &work{loop: l}
	scope := l.scope
	l.work.executor = l.tools.Start(toolexec.Options{
		Key:         scope.Key,
		User:        scope.User,
		Session:     l.turn,
		Events:      func(ctx context.Context, e event.Event) error { return l.runner.Events.Emit(ctx, scope, e) },
		Masker:      l.runner.Masker,
		UserWords:   l.userWords,
		AskOperator: l.askOperator,
		ResultLimit: l.window.resultLimit(),
		Journal:     l.work,
	})
	l.noteProgress()
}

func (l *loop) closeTools() {
	if l.work != nil {
		l.work.executor.Close()
	}
}

// noteProgress tells the journal how far the run has come, once there is work to keep.
func (l *loop) noteProgress() {
	if l.work != nil {
		l.journal.note(progress{Place: l.turn.Place(), Rounds: len(l.rounds), Counted: l.counted, Spent: l.meter.total(), Notices: l.report.Notices})
	}
}

// Starting writes a call's start into the run's record.
func (w *work) Starting(ctx context.Context, index int, arguments string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	l, r := w.loop, w.round
	l.noteProgress() // the first sandbox on a mount has just given the run its checkpoint
	if err := r.start(r.ours[index], func() error { return l.journal.commit(ctx, r) }); err != nil {
		return err
	}
	l.summary.Worked = true
	call := l.describe(r.calls[r.ours[index]])
	call.Arguments = arguments
	_ = l.send(&CallStarted{call})
	return nil
}

// Ended keeps a call's result, which the next write takes into the record.
func (w *work) Ended(index int, result toolexec.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loop.endCall(w.round, w.round.ours[index], result)
}

func (l *loop) askOperator(ctx context.Context, tool, arguments, reason string) (bool, error) {
	_ = l.send(&Paused{tool})
	approval := control.Approval{Key: l.scope.Key, User: l.scope.User, Session: l.scope.Session, Tool: tool, Arguments: arguments, Reason: reason}
	// The gate's own deadline comes first, and it words the denial.
	return l.runner.Control.Ask(ctx, approval, l.req.Key.Profile.Policy.ApprovalTimeout+time.Second)
}
