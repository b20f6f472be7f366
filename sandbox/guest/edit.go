//go:build linux

package guest

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"toolgate/sandbox/internal/wire"
)

const maxEdited = 16 << 20

var errDocument = errors.New("it is a document, and its text is only a view of it; change it with code")

func (w *workspace) edit(file wire.File) (wire.Reply, error) {
	w.editing.Lock()
	defer w.editing.Unlock()
	name, err := w.resolve(file)
	if err != nil {
		return wire.Reply{}, err
	}
	opened, entry, err := w.open(name)
	if err != nil {
		return wire.Reply{}, err
	}
	defer opened.Close()
	if entry.Size > maxEdited {
		return wire.Reply{}, &wire.Fault{Code: wire.TooLarge, Message: name + " is over 16 MiB; change it with a command such as sed"}
	}
	stored, err := load(opened, name)
	if err == nil && !stored.exact {
		err = fmt.Errorf("it seems to be %s, but not all of it is; change it with code", stored.Name)
	}
	if err != nil {
		return wire.Reply{}, fmt.Errorf("%s is unchanged: %w", name, err)
	}
	old, replacement := stored.spelling(file.Old), file.New
	if stored.ending == "\r" {
		replacement = withEnding(replacement, "\r")
	}
	edited, count, err := substitute(stored.text, old, replacement, file.All)
	if err != nil {
		return wire.Reply{}, fmt.Errorf("%s is unchanged: %w", name, err)
	}
	return wire.Reply{Count: count}, w.store(name, edited, stored.format)
}

// rewrite writes text in the format of the text file that it replaces, if there
// is one, so that a file which is read and written back differs only where the text does.
func (w *workspace) rewrite(file wire.File) (wire.Reply, error) {
	w.editing.Lock()
	defer w.editing.Unlock()
	name, err := w.resolve(file)
	if err != nil {
		return wire.Reply{}, err
	}
	if strings.Contains(file.New, outputs+"/") { // it may be a program
		w.prepareOutputs(file.New)
	}
	var stored storedText
	opened, _, err := w.open(name)
	if err == nil {
		defer opened.Close()
		stored, err = load(opened, name)
	}
	switch {
	case errors.Is(err, errDocument) && !strings.HasPrefix(file.New, pdfMark):
		return wire.Reply{}, fmt.Errorf("%s is unchanged: %w", name, err)
	case err != nil: // nothing to take after
		return wire.Reply{}, w.write(file, strings.NewReader(file.New))
	case (!stored.exact || !utf8.ValidString(stored.text)) && strings.Contains(file.New, "\ufffd"):
		return wire.Reply{}, fmt.Errorf("%s is unchanged: \ufffd stands for bytes in it that are not %s, which would be lost; use edit_file or code", name, stored.Name)
	}
	text := file.New
	if stored.BOM != "" {
		text = strings.TrimPrefix(text, "\ufeff")
	}
	return wire.Reply{Format: stored.wire()}, w.store(name, stored.withItsEndings(text), stored.format)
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

	withCRLF := withEnding(replacement, "\r\n")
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
