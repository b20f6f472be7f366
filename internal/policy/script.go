package policy

import (
	"cmp"
	"slices"
	"strings"
)

// evaluate walks text that a command hands to a shell.
func (s *shell) evaluate(code string) string {
	s.note(obscure(code))
	if !isKnown(code) {
		s.noteUnclear("the script that this runs")
	}
	return s.script(code)
}

// postponed walks the code that a trap or an alias keeps for later.
func (s *shell) postponed(c command) {
	defer s.subshell()()
	if c.name == "trap" {
		s.evaluate(first(c.operands()))
		return
	}
	for _, definition := range c.operands() {
		_, code, _ := strings.Cut(definition, "=")
		s.evaluate(code)
	}
}

func (s *shell) childShell(c command) string {
	defer s.subshell()()
	c.args = slices.Clone(c.args)
	for i, arg := range c.args {
		if arg == "+o" || arg == "+e" || arg == "+x" || arg == "+u" {
			c.args[i] = "-" + arg[1:]
		}
	}
	options, rest := c.split("-o", "-O", "--rcfile", "--init-file")
	switch {
	case options.has("c") && len(rest) > 0:
		s.params = rest[1:]
		return s.evaluate(rest[0])
	case options.has("n", "--version"):
		return unknown
	case len(rest) == 0 || options.has("s"):
		code := s.stdin
		s.params, s.stdin = nil, unknown
		return s.evaluate(code)
	}
	s.params = rest
	return s.scriptFile(rest[0])
}

// scriptFile walks a script if this command wrote it. One that is already on disk is a program like any other.
func (s *shell) scriptFile(name string) string {
	code := s.read(name)
	if code == unknown && !within(s.locate(name), "/dev") {
		return unknown
	}
	defer set(&s.stdin, unknown)()
	return s.evaluate(code)
}

// runFile walks a program that this command wrote, unless its first line names another language.
func (s *shell) runFile(name string, params []string) {
	code, written := s.files[s.locate(name)]
	if line, _, _ := strings.Cut(code, "\n"); !written || strings.HasPrefix(line, "#!") && !strings.Contains(line, "sh") {
		return
	}
	defer s.subshell()()
	s.params = params
	s.scriptFile(name)
}

// interpreter cannot read other languages, but it can tell where their code comes from.
func (s *shell) interpreter(c command) {
	options, rest := c.split()
	switch {
	case options.has("ceEr"):
		s.note(obscure(first(rest)))
	case !options.has("mV", "--version"):
		s.note(obscure(s.read(cmp.Or(first(rest), "-"))))
	}
}
