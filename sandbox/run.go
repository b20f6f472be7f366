package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolgate/sandbox/internal/wire"
)

const (
	defaultTimeout = 2 * time.Minute
	defaultOutput  = 32 << 10
	minOutput      = 512
	gapSize        = 160 // room for the note that stands for the middle of a long output

	maxScript = 96 << 10 // it travels in a variable, which Linux limits to 128 KiB
	maxInput  = 2 << 20
)

// Packages is where a sandbox may have a Python environment, which then comes first on its PATH.
const Packages = wire.Packages

// Command is a script for bash, or for sh where there is no bash.
type Command struct {
	Script    string        // at most 96 KiB
	Stdin     []byte        // at most 2 MiB
	Timeout   time.Duration // 0 means two minutes
	MaxOutput int           // bytes of Output.Text, from 512 to 2 MiB; 0 means 32 KiB
	// Fresh starts in the workspace with the first environment, and leaves no
	// trace on later commands. Otherwise the folder and exported variables carry over.
	Fresh bool
}

// Code is Python for the sandbox's one interpreter, which keeps its variables.
type Code struct {
	Source    string // at most 2 MiB
	Timeout   time.Duration
	MaxOutput int
}

// Output is what a command or a piece of Python did.
type Output struct {
	// Text is standard output and standard error, as clean UTF-8. If it was too
	// long, a note that names Spill stands for its middle.
	Text string
	// Spill is a file in the sandbox's /tmp with the uncut output, up to 8 MiB.
	Spill string
	// ExitStatus is 128 plus the signal's number after a signal, and 1 after an exception.
	ExitStatus int
	// TimedOut means that all the processes of this call were ended, and no others.
	TimedOut bool
	// Limit is "memory", "pids" or "workspace_size" if the call ran into that limit.
	Limit string
	// Reset means that the interpreter ended, in this call or since the last,
	// so that earlier variables are gone.
	Reset bool
	// Encoding is what Text, or some of its lines, was converted from, if that was not UTF-8.
	Encoding string
}

// Run runs a script with no terminal, and returns when its shell exits. What
// it started in the background lives on, unless it times out or ctx ends.
func (s *Sandbox) Run(ctx context.Context, c Command) (Output, error) {
	switch {
	case len(c.Script) > maxScript || len(c.Stdin) > maxInput:
		return Output{}, &fault{ErrTooLarge, "a command is limited to 96 KiB and its input to 2 MiB; put the rest in a file"}
	case strings.ContainsRune(c.Script, 0):
		return Output{}, errors.New("a command cannot contain a NUL character")
	}
	return s.run(ctx, wire.OpShell, wire.Run{Source: c.Script, Stdin: c.Stdin, Timeout: c.Timeout, MaxOutput: c.MaxOutput, Fresh: c.Fresh})
}

// Dir is the folder, with links followed, in which the last command that was
// not Fresh ended, or "" before the first.
func (s *Sandbox) Dir() string {
	if dir := s.dir.Load(); dir != nil {
		return *dir
	}
	return ""
}

// Python runs code, shows the value of a last bare expression, and saves each
// matplotlib figure in outputs/. Calls take turns. The sandbox's other methods
// work meanwhile, so the tools that the code calls may use them.
func (s *Sandbox) Python(ctx context.Context, c Code) (Output, error) {
	if len(c.Source) > maxInput {
		return Output{}, &fault{ErrTooLarge, "code is limited to 2 MiB; put the rest in a file"}
	}
	select {
	case s.kernel <- struct{}{}:
		defer func() { <-s.kernel }()
	case <-ctx.Done():
		return Output{}, context.Cause(ctx)
	}
	cell := newScope(ctx)
	s.cell.Store(cell)
	defer cell.end()
	return s.run(ctx, wire.OpPython, wire.Run{Source: c.Source, Timeout: c.Timeout, MaxOutput: c.MaxOutput})
}

func (s *Sandbox) run(ctx context.Context, op wire.Op, run wire.Run) (Output, error) {
	run.Timeout = cmp.Or(max(run.Timeout, 0), defaultTimeout)
	run.MaxOutput = min(max(cmp.Or(run.MaxOutput, defaultOutput), minOutput), wire.MaxText)
	if c := s.outlet.Load(); c != nil {
		run.Token, run.Egress = c.token, c.Proxy != nil
		if op == wire.OpPython && c.Tool != nil {
			run.Tools = c.Tools
		}
	}
	reply, err := s.ask(ctx, wire.Request{Op: op, Run: run})
	if err != nil {
		return Output{}, err
	}
	exit := reply.Exit
	if !plausibleExit(exit, run.MaxOutput) {
		return Output{}, s.violation("an impossible result")
	}
	if dir := string(exit.Dir); dir != "" {
		s.dir.Store(&dir)
	}
	text, encoding := outputText(exit, run.MaxOutput)
	return Output{
		Text:       text,
		Encoding:   encoding,
		Spill:      exit.Spill,
		ExitStatus: exit.Status,
		TimedOut:   exit.TimedOut,
		Limit:      exit.Limit,
		Reset:      exit.Reset,
	}, nil
}

var (
	spillName  = regexp.MustCompile(`^(/tmp/output-[0-9]{1,20}\.txt)?$`)
	limitNames = []string{"", wire.LimitMemory, wire.LimitPids, wire.LimitWorkspace}
)

func plausibleExit(exit wire.Exit, maxOutput int) bool {
	kept := len(exit.Head) + len(exit.Tail)
	return kept <= maxOutput && int64(kept) <= exit.Total &&
		exit.Status >= 0 && exit.Status <= 255 &&
		exit.Spilled >= 0 && exit.Spilled <= exit.Total &&
		len(exit.Dir) <= wire.MaxPath && (exit.Dir == "" || exit.Dir[0] == '/') &&
		spillName.MatchString(exit.Spill) && slices.Contains(limitNames, exit.Limit)
}

// outputText joins the two ends of an output in at most limit bytes.
func outputText(exit wire.Exit, limit int) (text, encoding string) {
	ends := [][]byte{slices.Concat(exit.Head, exit.Tail)}
	if exit.Total > int64(len(ends[0])) {
		ends = [][]byte{withoutLastCharacter(exit.Head), withoutFirstCharacter(exit.Tail)}
	}
	var texts []string
	for _, raw := range ends {
		decoded, from := asUTF8(raw)
		texts, encoding = append(texts, readable(decoded)), cmp.Or(encoding, from)
	}
	head, tail := texts[0], texts[len(texts)-1]
	if len(texts) == 1 && len(head) <= limit { // converting may have made it too long
		return head, encoding
	}
	gap := fmt.Sprintf("the middle of %d bytes is left out", exit.Total)
	switch {
	case exit.Spill == "":
	case exit.Spilled == exit.Total:
		gap += "; all are in " + exit.Spill
	default:
		gap += fmt.Sprintf("; the first %d are in %s", exit.Spilled, exit.Spill)
	}
	each := (limit - gapSize) / 2
	return firstBytes(head, each) + "\n[... " + gap + " ...]\n" + lastBytes(tail, each), encoding
}

// Preload imports Python modules, where they are installed, ahead of the code that
// will. It returns when that is done, or when any command or code cuts it short.
// Code finds the modules in no namespace: its own imports are only quicker.
func (s *Sandbox) Preload(ctx context.Context, modules []string) error {
	_, err := s.ask(ctx, wire.Request{Op: wire.OpPreload, Run: wire.Run{Preload: modules}})
	return err
}

// working reports whether a job that was started in the background has yet to finish. Servers do not count.
func (s *Sandbox) working(ctx context.Context) (bool, error) {
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpJobs})
	return err == nil && reply.More, err
}
