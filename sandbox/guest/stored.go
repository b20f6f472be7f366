//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A storedText is the first 16 MiB of a text file, as UTF-8 with its own line ends.
type storedText struct {
	format
	text  string
	exact bool // encoding the text gives the very same bytes
}

func load(file *os.File, name string) (storedText, error) {
	if documentKind(file, name) != "" {
		return storedText{}, errDocument
	}
	f, err := formatOf(file)
	if errors.Is(err, errBinary) {
		return storedText{}, errors.New("it is binary; change it with code")
	}
	raw, readErr := io.ReadAll(io.LimitReader(file, maxEdited))
	if err, failed := errors.AsType[*fs.PathError](cmp.Or(err, readErr)); failed {
		return storedText{}, err.Err
	}
	text := string(f.Decode(raw))
	again, err := f.Encode(text)
	return storedText{f, text, err == nil && again == string(raw)}, nil
}

func (w *workspace) store(name, text string, f format) error {
	raw, err := f.Encode(text)
	if err != nil {
		return fmt.Errorf("%s is unchanged: it is in %s, which lacks a character of the new text; convert it to UTF-8 first, with iconv", name, f.Name)
	}
	return explain(name, w.overwrite(name, strings.NewReader(raw), int64(len(raw))))
}

// spelling returns old as the file has it, whose accents and line ends look the same but may not be.
func (s storedText) spelling(old string) string {
	forms := []string{old}
	if s.ending == "\r" {
		forms = append(forms, withEnding(old, "\r"))
	}
	plain := withLF(s.text)
	for _, form := range forms {
		for _, form := range []string{form, norm.NFD.String(form), norm.NFC.String(form)} {
			if strings.Contains(plain, withLF(form)) {
				return form
			}
		}
	}
	return old
}

// withItsEndings ends each line of text as the same line of the file ends, or
// else the one that it takes the place of. A line that the writer ended in CRLF stays so.
func (s storedText) withItsEndings(text string) string {
	if !strings.Contains(s.text, "\r") {
		return text
	}
	var endings []string
	places := map[string][]int{}
	for rest := s.text; rest != ""; {
		var line, ending string
		line, ending, rest = s.cutLine(rest)
		places[line] = append(places[line], len(endings))
		endings = append(endings, cmp.Or(ending, s.ending))
	}
	var result strings.Builder
	for place := 0; text != ""; place++ {
		var line, ending string
		line, ending, text = s.cutLine(text)
		if unused := places[line]; len(unused) > 0 {
			place, places[line] = unused[0], unused[1:]
		}
		// Python's csv module ends lines in CR CR LF on Windows, and a reader is shown one CR of those.
		if own := endings[min(place, len(endings)-1)]; ending == "\n" || ending != "" && own == "\r"+ending {
			ending = own
		}
		result.WriteString(line + ending)
	}
	return result.String()
}

func (f format) cutLine(text string) (line, ending, rest string) {
	end := strings.IndexAny(text, "\n"+strings.TrimSuffix(f.ending, "\r\n"))
	if end < 0 {
		return text, "", ""
	}
	line, rest = strings.TrimRight(text[:end], "\r"), text[end+1:]
	if text[end] == '\r' {
		rest = strings.TrimPrefix(rest, "\n")
	}
	return line, text[len(line) : len(text)-len(rest)], rest
}

func withEnding(text, ending string) string { return strings.ReplaceAll(withLF(text), "\n", ending) }
