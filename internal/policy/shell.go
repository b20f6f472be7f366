package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Limits that keep the work on any script small. Past them the verdict is Deny.
const (
	maxScript = 16 << 10
	maxDepth  = 16      // scripts, functions and wrappers inside one another
	maxWork   = 2 << 20 // roughly, bytes read and produced
	stepWork  = 32      // what a statement or a word costs beside its bytes
)

// An Inspection is what reading a script found.
type Inspection struct {
	Verdict
	// Empties holds the absolute paths, perhaps with globs, of files that the
	// script would leave empty. Only the caller can know whether they exist.
	Empties []string
}

// Inspect judges a shell script that starts in dir, or in the workspace if dir is empty.
func (p *Policy) Inspect(script, dir string) Inspection {
	if len(script) > maxScript {
		return Inspection{Verdict: deny("the command is longer than %d KiB", maxScript>>10)}
	}
	s := &shell{
		policy:    p,
		found:     Inspection{Verdict: allowed},
		scope:     scope{dir: cmp.Or(dir, workspace), vars: map[string]string{"HOME": home, "IFS": " "}},
		stdin:     unknown,
		functions: map[string]*syntax.Stmt{},
		files:     map[string]string{},
	}
	s.script(script)
	return s.found
}

// A shell walks a script as bash would run it, taking every branch once and
// following whatever text is spelled out. The methods that walk a command
// return its standard output.
type shell struct {
	policy *Policy
	found  Inspection
	work   int
	depth  int

	scope
	stdin     string
	functions map[string]*syntax.Stmt
	files     map[string]string // what the script has written, by path
	calling   []string          // the functions that are being walked
	forked    bool              // in the background, or between two stages of a pipeline
	looping   bool
}

// A scope is what a subshell cannot change in its parent.
type scope struct {
	dir    string
	vars   map[string]string
	params []string // $0 and up; nil if unknown
}

func (s *shell) note(v Verdict) { s.found.Verdict = s.found.sterner(v) }

// noteUnclear notes what cannot be worked out, which only the strict policy denies.
func (s *shell) noteUnclear(what string) {
	if s.policy.strict {
		s.note(deny("the strict policy cannot work out %s", what))
	}
}

// spend counts work against maxWork, and reports whether the walk should go on.
func (s *shell) spend(work int) bool {
	s.work += work
	if s.work > maxWork || s.depth > maxDepth {
		s.note(deny("the command is too involved to check; split it into simpler ones"))
	}
	return s.found.Decision != Deny
}

// set gives a variable a value, and returns the function that puts the old one back.
func set[T any](variable *T, value T) (restore func()) {
	old := *variable
	*variable = value
	return func() { *variable = old }
}

// subshell enters a copy of the scope, and returns the function that leaves it.
func (s *shell) subshell() (leave func()) {
	s.spend(len(s.vars))
	return set(&s.scope, scope{s.dir, maps.Clone(s.vars), s.params})
}

func (s *shell) script(text string) string {
	defer set(&s.depth, s.depth+1)()
	output, ok := s.parse(text)
	if ok {
		return output
	}
	// Bash may read what the parser cannot, so the plain parts of such a command are still judged.
	s.noteUnclear("this command's syntax")
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		s.parse(piece)
	}
	return unknown
}

// parse walks the statements up to the first syntax error, as bash runs them.
func (s *shell) parse(text string) (output string, ok bool) {
	if len(text) > maxScript {
		s.spend(maxWork + 1)
	}
	if !s.spend(stepWork + len(text)) {
		return "", true
	}
	var stmts []*syntax.Stmt
	ok = true
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		ok = ok && err == nil
		if ok {
			stmts = append(stmts, stmt)
		}
	}
	return s.list(stmts), ok
}

func (s *shell) list(stmts []*syntax.Stmt) string {
	var output strings.Builder
	for _, stmt := range stmts {
		output.WriteString(s.stmt(stmt))
	}
	return output.String()
}

func (s *shell) stmt(stmt *syntax.Stmt) string {
	if !s.spend(stepWork) {
		return ""
	}
	if stmt.Background {
		defer s.subshell()()
		defer set(&s.forked, true)()
	}
	defer set(&s.stdin, s.stdin)()
	streams := s.redirect(stmt.Redirs)
	output := s.command(stmt.Cmd, streams)
	if _, chain := stmt.Cmd.(*syntax.BinaryCmd); !chain {
		s.spend(len(output))
	}
	return s.deliver(output, streams)
}

func (s *shell) command(cmd syntax.Command, streams streams) string {
	switch cmd := cmd.(type) {
	case nil:
		return ""
	case *syntax.CallExpr:
		return s.call(cmd, streams)
	case *syntax.BinaryCmd:
		return s.binary(cmd)
	case *syntax.Block:
		return s.list(cmd.Stmts)
	case *syntax.Subshell:
		defer s.subshell()()
		return s.list(cmd.Stmts)
	case *syntax.DeclClause:
		s.operatorRules(command{name: cmd.Variant.Value})
		s.assign(cmd.Args)
		return unknown
	case *syntax.ForClause:
		return s.loop(cmd)
	case *syntax.FuncDecl:
		s.declare(cmd)
		return ""
	}
	return s.scan(cmd)
}

// scan walks the statements inside any other syntax.
func (s *shell) scan(node syntax.Node) string {
	output := unknown
	syntax.Walk(node, func(inner syntax.Node) bool {
		stmt, isStmt := inner.(*syntax.Stmt)
		if isStmt {
			output = cmp.Or(origin(s.stmt(stmt)), output)
		}
		return !isStmt && s.spend(1)
	})
	return output
}

func (s *shell) binary(cmd *syntax.BinaryCmd) string {
	if cmd.Op != syntax.Pipe && cmd.Op != syntax.PipeAll {
		return s.stmt(cmd.X) + s.stmt(cmd.Y)
	}
	s.stdin = s.stage(cmd.X)
	return s.stage(cmd.Y)
}

func (s *shell) stage(stmt *syntax.Stmt) string {
	// A loop that calls its own function for each line of input is no fork bomb.
	_, simple := stmt.Cmd.(*syntax.CallExpr)
	defer set(&s.forked, s.forked || simple)()
	defer s.subshell()()
	return s.stmt(stmt)
}

// loop walks a short outer loop once for each item, and any other just once.
func (s *shell) loop(cmd *syntax.ForClause) string {
	const maxItems = 8
	over, ok := cmd.Loop.(*syntax.WordIter)
	if !ok {
		return s.scan(cmd)
	}
	items := s.fields(over.Items)
	if s.looping || len(items) == 0 || len(items) > maxItems {
		items = []string{unknown}
	}
	defer set(&s.looping, true)()
	var output string
	for _, item := range items {
		s.setVar(over.Name.Value, item)
		output += s.list(cmd.Do)
	}
	return output
}

// declare judges a function's body at once, since a later command may call it.
func (s *shell) declare(cmd *syntax.FuncDecl) {
	if cmd.Name == nil {
		s.scan(cmd)
		return
	}
	s.functions[cmd.Name.Value] = cmd.Body
	defer s.subshell()()
	defer set(&s.forked, false)()
	s.function(cmd.Name.Value, nil)
}

func (s *shell) function(name string, params []string) string {
	if slices.Contains(s.calling, name) {
		if s.forked {
			s.note(deny("a function that forks itself is a fork bomb"))
		}
		return unknown
	}
	defer set(&s.calling, append(slices.Clip(s.calling), name))()
	defer set(&s.depth, s.depth+1)()
	defer set(&s.forked, false)()
	defer set(&s.params, params)()
	return s.stmt(s.functions[name])
}

func (s *shell) call(cmd *syntax.CallExpr, streams streams) string {
	words := s.fields(cmd.Args)
	s.assign(cmd.Assigns)
	if len(words) == 0 {
		return ""
	}
	s.rewrites(newCommand(words), streams)
	if _, declared := s.functions[words[0]]; declared {
		// The declaration may lie in a branch that is not taken.
		defer s.run(words)
		return s.function(words[0], words)
	}
	return s.run(words)
}
