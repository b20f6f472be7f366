package policy

import (
	"path"
	"slices"
	"strings"
)

// A command is a program's name, without its folder, and its expanded arguments.
type command struct {
	name string
	args []string
}

func newCommand(words []string) command { return command{path.Base(words[0]), words[1:]} }

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// has reports whether an option is given: one of the letters, alone or in a
// cluster, or one of the long names, which may be abbreviated.
func (c command) has(letters string, long ...string) bool {
	for _, arg := range c.args {
		name, _, _ := strings.Cut(arg, "=")
		switch {
		case arg == "--":
			return false
		case strings.HasPrefix(arg, "--"):
			if slices.ContainsFunc(long, func(full string) bool { return strings.HasPrefix(full, name) }) {
				return true
			}
		case isOption(arg) && strings.ContainsAny(arg[1:], letters):
			return true
		}
	}
	return false
}

// operands returns the arguments that are neither options nor the values of the options in valued.
func (c command) operands(valued ...string) []string {
	var operands []string
	for i := 0; i < len(c.args); i++ {
		switch arg := c.args[i]; {
		case arg == "--":
			return append(operands, c.args[i+1:]...)
		case takesValue(arg, valued):
			i++
		case !isOption(arg):
			operands = append(operands, arg)
		}
	}
	return operands
}

// split parts the leading options from the arguments that follow them.
func (c command) split(valued ...string) (options command, rest []string) {
	i := 0
	for ; i < len(c.args) && isOption(c.args[i]); i++ {
		if c.args[i] == "--" {
			return command{c.name, c.args[:i]}, c.args[i+1:]
		}
		if takesValue(c.args[i], valued) && i+1 < len(c.args) {
			i++
		}
	}
	return command{c.name, c.args[:i]}, c.args[i:]
}

// takesValue reports whether the next argument belongs to arg: it is one of the
// valued options, or a cluster in which only the last letter is.
func takesValue(arg string, valued []string) bool {
	if !isOption(arg) || arg[1] == '-' {
		return slices.Contains(valued, arg)
	}
	for i := 1; i < len(arg); i++ {
		if slices.ContainsFunc(valued, func(option string) bool { return len(option) == 2 && option[1] == arg[i] }) {
			return i == len(arg)-1
		}
	}
	return false
}

// value returns an option's value, in any of the forms -o x, -ao x, -ox, --option x and --option=x.
func (c command) value(short, long string) (string, bool) {
	for i, arg := range c.args {
		if takesValue(arg, []string{short, long}) && i+1 < len(c.args) {
			return c.args[i+1], true
		}
		for _, prefix := range []string{short, long + "="} {
			if value, ok := strings.CutPrefix(arg, prefix); ok && value != "" {
				return value, true
			}
		}
	}
	return "", false
}

// setting returns the value of a NAME=value argument, as dd takes them.
func (c command) setting(name string) string {
	for _, arg := range slices.Backward(c.args) {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}

func setOf(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

func first(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}
