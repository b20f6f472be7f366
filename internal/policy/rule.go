package policy

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// A commandRule is an operator's rule: a program and some of its arguments, each a glob.
type commandRule struct {
	text string
	command
}

func parseCommandRule(text string) (commandRule, error) {
	words := strings.Fields(text)
	malformed := func(word string) bool { _, err := path.Match(word, ""); return err != nil }
	if len(words) == 0 || slices.ContainsFunc(words, malformed) || strings.ContainsAny(text, `|;&"'`) {
		return commandRule{}, errors.New(`name one program and perhaps some arguments, unquoted, such as "terraform destroy"`)
	}
	return commandRule{text, newCommand(words)}, nil
}

// catches matches generously, for rules that restrict: the rule's options may
// be anywhere, and other arguments may come between its words.
func (r commandRule) catches(c command) bool {
	if !matchWord(r.name, c.name) {
		return false
	}
	rest := c.args
	for _, want := range r.args {
		if isOption(want) {
			if !hasOption(c, want) {
				return false
			}
			continue
		}
		i := slices.IndexFunc(rest, func(arg string) bool { return matchWord(want, arg) })
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}

func hasOption(c command, want string) bool {
	if slices.ContainsFunc(c.args, func(arg string) bool { return matchWord(want, arg) || matchWord(want+"=*", arg) }) {
		return true
	}
	return want[1] != '-' && !strings.ContainsFunc(want[1:], func(letter rune) bool { return !c.has(string(letter)) })
}

// begins matches narrowly, for rules that permit: the command starts with exactly the rule's words.
func (r commandRule) begins(c command) bool {
	return matchWord(r.name, c.name) && len(c.args) >= len(r.args) && slices.EqualFunc(r.args, c.args[:len(r.args)], matchWord)
}

// matchWord is path.Match with a * that also matches slashes.
func matchWord(pattern, word string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(word, "/", "\x00"))
	return matched
}

// lifts reports whether allow_commands exempts a command from the preset.
func (p *Policy) lifts(c command) bool {
	return slices.ContainsFunc(p.lifted, func(r commandRule) bool { return r.begins(c) })
}

func (s *shell) operatorRules(c command) {
	for _, rule := range s.policy.denied {
		if rule.catches(c) {
			s.note(deny("the operator's rule %q forbids it", rule.text))
		}
	}
	for _, rule := range s.policy.confirmed {
		if rule.catches(c) {
			s.note(ask("the operator's rule %q asks for confirmation", rule.text))
		}
	}
}
