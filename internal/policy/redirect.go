package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// streams says which files a statement's standard input and output are tied to.
type streams struct {
	from, to string
	appends  bool
}

// redirect judges a statement's redirections, and sets its standard input.
func (s *shell) redirect(redirects []*syntax.Redirect) streams {
	var tied streams
	for _, r := range redirects {
		target := s.text(r.Word)
		file := s.locate(target)
		if s.policy.strict && within(file, "/dev/tcp", "/dev/udp") {
			s.note(deny("the strict policy does not allow network connections"))
		}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			s.stdin = s.hereDocument(r.Hdoc)
		case syntax.WordHdoc:
			s.stdin = target + "\n"
		case syntax.RdrIn:
			tied.from, s.stdin = file, s.read(target)
		case syntax.DplIn:
		case syntax.DplOut:
			if strings.Trim(target, "0123456789-") != "" { // a file, not a descriptor
				s.note(overwrite(file))
			}
		default:
			s.note(overwrite(file))
			if r.Op != syntax.RdrInOut && (r.N == nil || r.N.Value == "1") {
				tied.to, tied.appends = file, r.Op == syntax.AppOut || r.Op == syntax.AppAll
			}
		}
	}
	return tied
}

func (s *shell) hereDocument(body *syntax.Word) string {
	if body == nil {
		return ""
	}
	var e expansion
	s.expand(&e, body.Parts, true)
	e.endField()
	return strings.Join(e.fields, " ")
}

// deliver sends output to its file, where a later `sh FILE` finds it, and
// returns what is left for the statement's own standard output.
func (s *shell) deliver(output string, tied streams) string {
	switch {
	case tied.to == "":
		return output
	case tied.appends:
		s.files[tied.to] += output
		s.spend(len(s.files[tied.to]) / 16) // only a copy
	default:
		s.files[tied.to] = output
		if strings.TrimSpace(output) == "" {
			s.empties(tied.to)
		}
	}
	return ""
}

// read returns a file's content, as far as the script itself tells it.
func (s *shell) read(name string) string {
	if content, ok := strings.CutPrefix(name, piped); ok {
		return content
	}
	file := s.locate(name)
	switch {
	case name == "-" || file == "/dev/stdin" || file == "/dev/fd/0":
		return s.stdin
	case file == "/dev/null":
		return ""
	}
	if content, ok := s.files[file]; ok {
		s.spend(len(content))
		return content
	}
	return unknown
}

// locate makes a path absolute. One that starts with unknown text may be anywhere, and stays as it is.
func (s *shell) locate(name string) string {
	s.spend(len(s.dir))
	if strings.HasPrefix(name, unknown) {
		return name
	}
	return resolve(s.dir, name)
}

func (s *shell) empties(file string) {
	const maxEmpties = 64
	if !isKnown(file) || within(file, "/dev", home) || slices.Contains(s.found.Empties, file) {
		return
	}
	if len(s.found.Empties) == maxEmpties {
		s.note(ask("this empties more than %d files", maxEmpties))
		return
	}
	s.found.Empties = append(s.found.Empties, file)
}

var filters = setOf("awk cat cut grep head jq sed sort tac tail tr uniq")

// rewrites notices `sort f > f`, where the shell empties f before sort reads it.
func (s *shell) rewrites(c command, tied streams) {
	if tied.to == "" || tied.appends || !filters[c.name] {
		return
	}
	if tied.from == tied.to || slices.ContainsFunc(c.operands(), func(name string) bool { return s.locate(name) == tied.to }) {
		s.empties(tied.to)
	}
}
