package policy

import (
	"cmp"
	"strings"
)

// run judges one command and all that it starts.
func (s *shell) run(words []string) string {
	defer set(&s.depth, s.depth+1)()
	work := 0
	for _, word := range words {
		work += 1 + len(word)
	}
	if len(words) == 0 || !s.spend(work) {
		return ""
	}
	c := newCommand(words)
	if !isKnown(c.name) || isGlob(c.name) {
		s.noteUnclear("which program this runs")
		s.note(obscure(c.name))
	}
	s.operatorRules(c)
	if !s.policy.lifts(c) {
		s.note(s.preset(c))
	}
	s.note(s.alwaysConfirm(c))
	if strings.Contains(words[0], "/") {
		s.runFile(words[0], words)
	}
	return s.follow(c)
}

func isGlob(word string) bool { return strings.ContainsAny(word, "*?[") && word != "[" }

// obscure asks about code that nobody has had the chance to read.
func obscure(code string) Verdict {
	switch origin(code) {
	case downloaded:
		return ask("this runs code straight from the network")
	case decoded:
		return ask("this runs code that an encoding hides")
	}
	return allowed
}

var (
	shells       = setOf("sh bash dash ash ksh mksh zsh fish rbash")
	interpreters = setOf("python perl ruby node php lua")
)

// follow works out what a command runs, changes in the shell, and prints.
func (s *shell) follow(c command) string {
	if w, ok := wrappers[c.name]; ok {
		return s.unwrap(c, w)
	}
	switch {
	case shells[c.name]:
		return s.childShell(c)
	case interpreters[strings.TrimRight(c.name, "0123456789.")]:
		s.interpreter(c)
	}
	switch c.name {
	case "env":
		return s.env(c)
	case "xargs", "parallel":
		return s.xargs(c)
	case "find":
		return s.find(c)
	case "eval":
		return s.evaluate(strings.Join(c.args, " "))
	case "source", ".":
		return s.scriptFile(first(c.args))
	case "trap", "alias":
		s.postponed(c)
	case "cd", "pushd", "popd":
		s.changeDir(c)
	case "export", "declare", "read", "readarray", "mapfile", "unset":
		s.reassign(c)
	case "set":
		if _, values := c.split("-o"); len(values) > 0 {
			s.params = append([]string{unknown}, values...)
		}
	case "shift":
		s.params = nil
	}
	return s.output(c)
}

func (s *shell) changeDir(c command) {
	switch target := first(c.operands()); {
	case c.name == "popd" || target == "-":
		s.dir = workspace
	case target == "":
		s.dir = home
	default:
		s.dir = s.locate(target)
	}
}

// reassign follows the builtins that give variables new values.
func (s *shell) reassign(c command) {
	for _, operand := range c.operands() {
		name, value, ok := strings.Cut(operand, "=")
		if !ok {
			value = cmp.Or(origin(s.stdin), unknown)
		}
		s.setVar(name, value)
	}
}
