package run

import (
	"slices"
	"strings"
	"unicode"

	"toolgate/internal/chat"
)

// worksOnFiles reports whether a client's tool is, by its name, a shell or writes files.
func worksOnFiles(tool chat.Tool) bool {
	words := wordsOf(tool.Name)
	has := func(these ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(these, word) })
	}
	ends := func(these ...string) bool { return len(words) > 0 && slices.Contains(these, words[len(words)-1]) }
	switch {
	case has("bash", "shell", "zsh", "powershell"):
		return true
	case len(words) == 1:
		return has("sh", "cmd", "terminal", "exec", "write", "edit", "multiedit", "patch")
	case has("run", "exec", "execute"):
		return ends("command", "commands", "cmd", "terminal", "exec")
	case has("apply"):
		return has("patch", "diff")
	case has("write", "edit", "create", "replace", "append", "insert", "save", "multi"):
		return has("file", "files", "editor", "str") || ends("edit")
	}
	return false
}

// wordsOf splits a name in any of the usual styles, such as write_file, writeFile or fs.write-file.
func wordsOf(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
