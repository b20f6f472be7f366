package policy

import (
	"cmp"
	"path"
	"strings"
)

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
