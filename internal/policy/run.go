package policy

import (
	"cmp"
	"path"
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
		s.puzzle("which program this runs")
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
		s.forget(c)
	case "set":
		if _, values := c.split("-o"); len(values) > 0 {
			s.params = append([]string{unknown}, values...)
		}
	case "shift":
		s.params = nil
	}
	return s.output(c)
}

// output returns what a program prints, where that is plain to see.
func (s *shell) output(c command) string {
	switch c.name {
	case ":", "true", "false", "cd":
		return ""
	case "echo":
		options, rest := c.split()
		if options.has("e") {
			return unescape(strings.Join(rest, " ")) + "\n"
		}
		return strings.Join(rest, " ") + "\n"
	case "printf":
		return s.printf(c)
	case "pwd":
		return s.dir
	case "which":
		return first(c.operands())
	case "ls":
		if len(c.operands()) == 0 {
			return "*"
		}
	case "cat":
		return s.cat(c.operands())
	case "tee":
		for _, name := range c.operands() {
			s.files[s.locate(name)] = s.stdin
		}
		return s.stdin
	case "curl", "wget":
		s.download(c)
		return downloaded
	case "base64", "base32", "xxd", "openssl":
		if c.has("dDr", "--decode") {
			return cmp.Or(origin(s.stdin), decoded)
		}
	}
	s.spend(len(s.stdin))
	return cmp.Or(origin(s.stdin), unknown)
}

func (s *shell) printf(c command) string {
	options, rest := c.split("-v")
	if name, ok := options.value("-v", "-v"); ok {
		s.setVar(name, unknown)
	}
	if len(rest) == 0 {
		return unknown
	}
	pieces, values := strings.Split(unescape(rest[0]), "%s"), rest[1:]
	if len(values) != len(pieces)-1 {
		return strings.Join(pieces, "") + strings.Join(values, "\n")
	}
	var output strings.Builder
	for i, value := range values {
		output.WriteString(pieces[i] + value)
	}
	return output.String() + pieces[len(values)]
}

func (s *shell) cat(names []string) string {
	if len(names) == 0 {
		return s.stdin
	}
	var output strings.Builder
	for _, name := range names {
		if content := s.read(name); s.spend(len(content)) {
			output.WriteString(content)
		}
	}
	return output.String()
}

// outputFile returns the file that curl or wget is told to write.
func outputFile(c command) (name string, ok bool) {
	if c.name == "wget" {
		name, ok = c.value("-O", "--output-document")
	} else {
		name, ok = c.value("-o", "--output")
	}
	return name, ok && name != "-"
}

// download marks the files that curl or wget would write.
func (s *shell) download(c command) {
	if name, ok := outputFile(c); ok {
		s.files[s.locate(name)] = downloaded
		return
	}
	if c.name == "wget" || c.has("O", "--remote-name") {
		for _, url := range c.operands() {
			s.files[s.locate(path.Base(url))] = downloaded
		}
	}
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

// forget follows the builtins that give variables new values.
func (s *shell) forget(c command) {
	for _, operand := range c.operands() {
		name, value, ok := strings.Cut(operand, "=")
		if !ok {
			value = cmp.Or(origin(s.stdin), unknown)
		}
		s.setVar(name, value)
	}
}
