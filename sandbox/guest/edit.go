//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"toolgate/sandbox/internal/wire"
)

const maxEdited = 16 << 20

func (w *workspace) edit(file wire.File) (wire.Reply, error) {
	w.editing.Lock()
	defer w.editing.Unlock()
	name, err := w.resolve(file)
	if err != nil {
		return wire.Reply{}, err
	}
	text, err := w.editable(name)
	if err != nil {
		return wire.Reply{}, err
	}
	edited, count, err := substitute(text, file.Old, file.New, file.All)
	if err != nil {
		return wire.Reply{}, fmt.Errorf("%s is unchanged: %w", name, err)
	}
	return wire.Reply{Count: count}, explain(name, w.overwrite(name, strings.NewReader(edited), int64(len(edited))))
}

func (w *workspace) editable(name string) (string, error) {
	f, entry, err := w.open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if entry.Size > maxEdited {
		return "", &wire.Fault{Code: wire.TooLarge, Message: name + " is over 16 MiB; change it with a command such as sed"}
	}
	var text strings.Builder
	if _, err := io.CopyN(&text, f, entry.Size); err != nil {
		return "", explain(name, err)
	}
	if strings.Contains(text.String()[:min(text.Len(), sniffSize)], "\x00") {
		return "", fmt.Errorf("%s is binary or UTF-16; change it with code", name)
	}
	return text.String(), nil
}

// substitute replaces old in text. Lines match whichever way they end, and new
// lines end as the line does in which the match begins.
func substitute(text, old, replacement string, all bool) (string, int, error) {
	if old == "" {
		return "", 0, errors.New("old_string is empty; give the text to replace")
	}
	if old == replacement {
		return "", 0, errors.New("old_string and new_string are the same")
	}
	plain, wanted := withLF(text), withLF(old)
	count := strings.Count(plain, wanted)
	switch {
	case count == 0:
		return "", 0, errors.New("old_string was not found; read the file and copy the text exactly, with its indentation")
	case count > 1 && !all:
		return "", 0, fmt.Errorf("old_string occurs %d times; include more of the text around it, or set replace_all", count)
	case len(text)+count*(len(replacement)-len(wanted)) > 2*maxEdited:
		return "", 0, errors.New("the result would be over 32 MiB")
	case len(plain) == len(text):
		return strings.ReplaceAll(text, wanted, replacement), count, nil
	}

	withCRLF := strings.ReplaceAll(withLF(replacement), "\n", "\r\n")
	var edited strings.Builder
	for range count {
		before := strings.Index(plain, wanted)
		start := rawLength(text, before)
		edited.WriteString(text[:start])
		if end := strings.IndexByte(text[start:], '\n'); end < 0 || strings.HasSuffix(text[:start+end], "\r") {
			edited.WriteString(withCRLF)
		} else {
			edited.WriteString(replacement)
		}
		text, plain = text[start+rawLength(text[start:], len(wanted)):], plain[before+len(wanted):]
	}
	return edited.String() + text, count, nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// rawLength returns how many bytes of text give the first n bytes of withLF(text).
func rawLength(text string, n int) (length int) {
	for range n {
		if strings.HasPrefix(text[length:], "\r\n") {
			length++
		}
		length++
	}
	return length
}
