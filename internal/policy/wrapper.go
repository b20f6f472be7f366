package policy

import (
	"cmp"
	"slices"
	"strings"
)

// A wrapper is a program that runs the command in its arguments.
type wrapper struct {
	valued   string // its options that take a value
	operands int    // its own operands, before the command
	script   bool   // its -c takes a shell script
}

var wrappers = map[string]wrapper{
	"builtin":  {},
	"busybox":  {},
	"chroot":   {operands: 1},
	"chrt":     {operands: 1},
	"command":  {},
	"doas":     {valued: "-u -C"},
	"exec":     {valued: "-a"},
	"fakeroot": {},
	"flock":    {valued: "-w -E --timeout", operands: 1, script: true},
	"ionice":   {valued: "-c -n --class --classdata"},
	"ltrace":   {valued: "-e -o"},
	"nice":     {valued: "-n --adjustment"},
	"nohup":    {},
	"prlimit":  {},
	"script":   {operands: 1, script: true},
	"setsid":   {},
	"stdbuf":   {valued: "-i -o -e"},
	"strace":   {valued: "-e -o -s -p"},
	"su":       {operands: 1, script: true},
	"sudo":     {valued: "-u -g -C -D -p --user --group"},
	"taskset":  {operands: 1},
	"time":     {valued: "-f -o --format --output"},
	"timeout":  {valued: "-k -s --kill-after --signal", operands: 1},
	"unbuffer": {},
	"unshare":  {},
	"watch":    {valued: "-n --interval"},
}

func (s *shell) unwrap(c command, w wrapper) string {
	options, rest := c.split(strings.Fields(w.valued)...)
	rest = rest[min(w.operands, len(rest)):]
	if code, ok := c.value("-c", "--command"); ok && w.script && (len(rest) == 0 || isOption(rest[0])) {
		return s.childShell(command{"sh", []string{"-c", code}})
	}
	switch {
	case c.name == "command" && options.has("vV"):
		return first(rest)
	case c.name == "watch":
		return s.childShell(command{"sh", []string{"-c", strings.Join(rest, " ")}})
	case len(rest) == 0:
		return unknown
	}
	return s.run(s.environment(rest))
}

func (s *shell) env(c command) string {
	defer s.subshell()()
	options, rest := c.split("-u", "-C", "-S", "--unset", "--chdir", "--split-string")
	if dir, ok := options.value("-C", "--chdir"); ok {
		s.dir = s.locate(dir)
	}
	if line, ok := options.value("-S", "--split-string"); ok {
		return s.evaluate(strings.Join(append([]string{"env", line}, rest...), " "))
	}
	if first(rest) == "-" {
		rest = rest[1:]
	}
	return cmp.Or(s.run(s.environment(rest)), unknown)
}

// environment applies the leading NAME=value words and returns the rest.
func (s *shell) environment(words []string) []string {
	for i, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return words[i:]
		}
		s.setVar(name, value)
	}
	return nil
}

func (s *shell) xargs(c command) string {
	options, words := c.split("-a", "-d", "-E", "-I", "-j", "-L", "-n", "-P", "-s",
		"--arg-file", "--delimiter", "--jobs", "--max-args", "--max-chars", "--max-procs")
	input := strings.TrimSpace(s.stdin)
	if i := slices.Index(words, ":::"); i >= 0 {
		words, input = words[:i], strings.Join(words[i+1:], " ")
	}
	if len(words) == 0 {
		return cmp.Or(origin(input), unknown)
	}
	defer set(&s.stdin, unknown)()
	placeholder, replaces := options.value("-I", "--replace")
	placeholder = cmp.Or(placeholder, "{}")
	if replaces || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, placeholder) }) {
		words = s.fill(words, placeholder, input)
	} else {
		words = slices.Concat(words, strings.Fields(input))
	}
	if c.name == "parallel" {
		return s.script(strings.Join(words, " "))
	}
	return s.run(words)
}

// fill puts a value in the place of each placeholder.
func (s *shell) fill(words []string, placeholder, value string) []string {
	var filled []string
	for _, word := range words {
		if s.spend(len(word) + strings.Count(word, placeholder)*len(value)) {
			filled = append(filled, strings.ReplaceAll(word, placeholder, value))
		}
	}
	return filled
}
