package toolexec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"toolgate/internal/egress"
	"toolgate/internal/event"
	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

// shellLine is no tool: by that name the interpreter has a "!" line judged, once its values are known.
const shellLine = "!"

var errRunOver = errors.New("the request that this code belongs to has ended")

// outlet is the sandbox's two ways out, tool calls and egress. They are open
// from a run's first use of the sandbox until the run is closed.
type outlet struct {
	mu         sync.Mutex
	sb         *sandbox.Sandbox
	disconnect func()
	life       context.Context // has the request's values, and ends with the run
	end        context.CancelCauseFunc
	closed     bool
	serving    sync.WaitGroup

	order sync.RWMutex // threads of sandboxed code read side by side, and write alone
	calls atomic.Int64
	spent atomic.Bool // a call from code has met the session's limit

	taken   atomic.Pointer[tool.Source] // what last came in from outside
	refusal atomic.Pointer[string]      // why a connection was last refused
}

// watch returns a function that tells a program's result what has passed the
// outlet since. The program may print whatever it took in, and pip, for one,
// does not show why a connection was refused.
func (o *outlet) watch() func(*tool.Result) {
	taken, refusal := o.taken.Load(), o.refusal.Load()
	return func(result *tool.Result) {
		if now := o.taken.Load(); now != taken {
			result.Source = *now
		}
		if now := o.refusal.Load(); now != refusal {
			result.Note("A connection was refused: %s.", *now)
		}
	}
}

// sandboxFor returns the sandbox that a call runs in, the same for the whole call.
func (x *Executor) sandboxFor(ctx context.Context, c *call) (*sandbox.Sandbox, error) {
	if c.sb != nil {
		return c.sb, nil
	}
	sb, err := x.opts.Session.Sandbox(ctx)
	if err != nil {
		return nil, tool.Outage{Err: err}
	}
	x.connect(ctx, sb)
	c.sb = sb
	return sb, nil
}

func (x *Executor) connect(ctx context.Context, sb *sandbox.Sandbox) {
	o := &x.outlet
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sb == sb || o.closed {
		return
	}
	if o.sb == nil {
		o.life, o.end = context.WithCancelCause(context.WithoutCancel(ctx))
	} else {
		o.serving.Go(o.disconnect)
	}
	ways := sandbox.Outlet{Tool: x.callFromCode, Tools: x.set.namesForCode()}
	if code := x.set.find(codeTool); code != nil && code.Check != nil {
		ways.Tools = append(ways.Tools, shellLine)
	}
	if len(x.set.profile.Policy.Egress) > 0 {
		ways.Proxy = x.serveEgress
	}
	o.sb, o.disconnect = sb, sb.Connect(ways)
}

// enter lets one use of the outlet in. The context ends with the caller's, or with the run.
func (o *outlet) enter(caller context.Context) (ctx context.Context, leave func(), err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, nil, errRunOver
	}
	o.serving.Add(1)
	ctx, cancel := context.WithCancel(o.life)
	stop := context.AfterFunc(caller, cancel)
	return ctx, func() { stop(); cancel(); o.serving.Done() }, nil
}

func (o *outlet) close() {
	o.mu.Lock()
	connected := o.sb != nil && !o.closed
	o.closed = true
	o.mu.Unlock()
	if connected {
		o.end(errRunOver)
		o.disconnect()
		o.serving.Wait()
	}
}

func (s *Set) namesForCode() (names []string) {
	for _, e := range s.entries {
		if !e.ModelOnly {
			names = append(names, e.Name)
		}
	}
	return names
}

// callFromCode serves `import tools`. An error becomes an exception.
func (x *Executor) callFromCode(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	o := &x.outlet
	ctx, leave, err := o.enter(ctx)
	if err != nil {
		return "", err
	}
	defer leave()
	if name == shellLine {
		return x.judgeShellLine(ctx, arguments)
	}
	if x.outOfCalls() && o.spent.Swap(true) { // a loop that ignores refusals must not flood the audit trail
		return "", errors.New("this session has no tool calls left")
	}
	c := x.newCall(fmt.Sprintf("code_%d", o.calls.Add(1)), name, string(arguments), true)
	defer o.takeTurn(c)()
	if _, err = x.admit(ctx, c); err != nil && !c.over() {
		return "", errRunOver
	}
	_ = x.dispatch(ctx, c) // code learns of an outage as of any failure

	if size := len(c.result.Text); size > codeResultLimit { // a program would not notice a cut
		c.end(tool.Failed, "Error: the call ran, but its result has %d bytes and code can take %d; ask for less.", size, codeResultLimit)
	}
	if source := c.result.Source; source.Kind != "" {
		o.taken.Store(&source)
	}
	text := x.finish(ctx, c)
	if c.result.Outcome != tool.OK {
		return "", errors.New(text)
	}
	return text, nil
}

// judgeShellLine checks a cell and runs none of it. It returns why the user would
// be asked, if at all, and a denial as an error.
func (x *Executor) judgeShellLine(ctx context.Context, cell json.RawMessage) (question string, err error) {
	c := x.newCall("", codeTool, "", false)
	verdict, err := c.tool.Check(ctx, &c.env, cell)
	switch {
	case err != nil || verdict.Decision == policy.Allow:
		return "", err
	case verdict.Decision == policy.Deny:
		return "", fmt.Errorf("this shell line is denied: %s. Do not retry it", x.mask(verdict.Reason))
	}
	return x.mask(verdict.Reason), nil
}

// takeTurn orders calls from code. Programs don't wait their turn: code could
// start them itself, and they may call tools in turn.
func (o *outlet) takeTurn(c *call) (release func()) {
	switch {
	case c.tool == nil || c.tool.Effect == tool.Execute:
		return func() {}
	case c.tool.Effect.ReadOnly():
		o.order.RLock()
		return o.order.RUnlock
	}
	o.order.Lock()
	return o.order.Unlock
}

func (x *Executor) serveEgress(ctx context.Context, conn net.Conn) {
	ctx, leave, err := x.outlet.enter(ctx)
	if err != nil {
		_ = conn.Close()
		return
	}
	defer leave()
	egress.Serve(ctx, x.set.policy, conn, func(e event.Egress) error {
		if e.Verdict == string(policy.Allow) {
			x.opts.Session.MarkOutside()
			x.outlet.taken.Store(&tool.Source{Kind: tool.FromWeb, Name: e.Host})
		} else {
			x.outlet.refusal.Store(&e.Reason)
		}
		return x.record(ctx, e)
	})
}
