package toolexec

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/secret"
	"toolgate/internal/tool"
)

const (
	// codeTool is the tool through which a model calls other tools in bulk.
	codeTool = "execute_code"
	// maxSideBySide bounds the reading calls of one round that run at once.
	maxSideBySide = 8
)

// Options is what an Executor needs from its run. The functions are called from
// several goroutines, and until Close returns.
type Options struct {
	Key     string
	User    string
	Session tool.Session
	// Events records an event. If it fails for a decision, the call does not run.
	Events func(context.Context, event.Event) error
	Masker *secret.Masker
	// UserWords returns all that the user has written in the conversation.
	UserWords func() string
	// AskOperator waits for an operator's decision. Its context ends at the
	// profile's approval_timeout.
	AskOperator func(ctx context.Context, tool, arguments, reason string) (approved bool, err error)
	// ResultLimit lowers the profile's tool_result_size, if it is above zero.
	ResultLimit int
	// Journal, if set, is told of the model's own calls as they happen.
	Journal Journal
}

// A Journal keeps track of a round's calls, which it knows by their index.
type Journal interface {
	// Starting comes after the gate, with the arguments masked as they will run.
	// If it fails, the call is not made, and that error ends the round.
	Starting(ctx context.Context, index int, arguments string) error
	// Ended comes for each result, unless the round's error made it.
	Ended(index int, result Result)
}

// An Executor makes the tool calls of one run.
type Executor struct {
	set   *Set
	opts  Options
	guard guard

	gate   sync.Mutex // held while a call is judged and counted
	outlet outlet
}

// Round is what came of one message's calls.
type Round struct {
	// Results has one element for each call, in the order of the calls.
	Results []Result
	// Pause is set if a call waits for the user. It and those after it are not Done.
	Pause *Pause
	// OnlyCode says that every call was to execute_code.
	OnlyCode bool
}

// Result is what came of one call.
type Result struct {
	Done     bool
	Text     string // for the model: masked, cut and delimited
	Outcome  string // ok, error, invalid, denied or timeout
	Verdict  string // allow, ask or deny; "" if the call never reached the gate
	Reason   string
	Duration time.Duration
	// ExitStatus is set by tools that run a program.
	ExitStatus *int
	// Images follow Text.
	Images []tool.Image
}

// Pause is a call that only the user's next message can complete.
type Pause struct {
	Index    int
	Question bool   // the model asks something; otherwise the call needs approval
	Text     string // the question, or why approval is needed
	// Arguments are the call's as they would run: coerced, each field once, secrets masked.
	Arguments string
}

// Resume continues a round. It must come with the very same calls.
type Resume struct {
	Results []Result // those that are Done are kept, and not run again
	// NoReply says that the user has decided nothing, so a call that needs them pauses again.
	NoReply  bool
	Index    int    // of the Pause
	Approved bool   // for that call alone
	Answer   string // to the question, or what the user said in place of approving
}

// Start returns a run's executor. It costs nothing until a call is executed.
func (s *Set) Start(opts Options) *Executor {
	if size := int(s.profile.Limits.ToolResultSize); opts.ResultLimit <= 0 || opts.ResultLimit > size {
		opts.ResultLimit = size
	}
	return &Executor{set: s, opts: opts}
}

// Execute runs one message's calls, up to the first that needs the user.
// Neighbouring calls that only read run side by side, all others alone and in
// order. Whatever is wrong with a call or goes wrong in a tool is a result for
// the model. The error is the context's cause, an outage, or a decision that
// could not be recorded; the Round then holds the results so far.
func (x *Executor) Execute(ctx context.Context, calls []chat.Call, resume *Resume) (Round, error) {
	round := Round{Results: make([]Result, len(calls)), OnlyCode: len(calls) > 0}
	if resume != nil {
		copy(round.Results, resume.Results)
	}
	var pending []*call
	for i, made := range calls {
		round.OnlyCode = round.OnlyCode && made.Name == codeTool
		if round.Results[i].Done {
			continue
		}
		c := x.newCall(made.ID, made.Name, made.Arguments, false)
		c.index = i
		if resume != nil && !resume.NoReply && resume.Index == i {
			c.resume = resume
		}
		pending = append(pending, c)
	}
	for len(pending) > 0 && round.Pause == nil {
		n := batchSize(pending)
		if err := x.executeBatch(ctx, pending[:n], &round); err != nil {
			return round, err
		}
		pending = pending[n:]
	}
	return round, nil
}

// batchSize counts the leading calls that may overlap.
func batchSize(calls []*call) int {
	n := 0
	for n < len(calls) && calls[n].tool != nil && calls[n].tool.Effect.ReadOnly() {
		n++
	}
	return max(n, 1)
}

func (x *Executor) executeBatch(ctx context.Context, calls []*call, round *Round) error {
	var running errgroup.Group
	running.SetLimit(maxSideBySide)
	for _, c := range calls {
		pause, err := x.admit(ctx, c)
		if err != nil {
			_ = running.Wait() // the first failure is the one to report
			if c.over() {
				round.Results[c.index] = x.resultForModel(ctx, c)
			}
			return err
		}
		round.Pause = pause
		if pause != nil {
			break
		}
		running.Go(func() error {
			err := x.dispatch(ctx, c)
			round.Results[c.index] = x.resultForModel(ctx, c)
			if err == nil && x.opts.Journal != nil {
				x.opts.Journal.Ended(c.index, round.Results[c.index])
			}
			return err
		})
	}
	return running.Wait()
}

// Close cuts the sandbox's ways out, and waits for the calls that came by them.
func (x *Executor) Close() { x.outlet.close() }

// record writes an event that must be on record before anything more happens.
func (x *Executor) record(ctx context.Context, e event.Event) error {
	return x.opts.Events(context.WithoutCancel(ctx), e)
}

// report writes an event about what has already happened. Should that fail, so
// will the next decision.
func (x *Executor) report(ctx context.Context, e event.Event) { _ = x.record(ctx, e) }
