package repl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// The styles, as parameters of the terminal's SGR sequence.
const (
	dim = "2"
	red = "31"
)

// A screen shows answers, and the activity and notes around them. All text
// passes through inert, since a model or a page that it read may have written it.
type screen struct {
	out, status io.Writer
	colour      bool
	last        io.Writer // the one of them that was last written to
	midLine     bool
}

func newScreen(out, status *os.File) *screen {
	return &screen{out: out, status: status, colour: capable(status) && os.Getenv("NO_COLOR") == ""}
}

func capable(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// inert leaves text no way to move the cursor, restyle or retitle the
// terminal, reach its clipboard, or reorder what is shown.
func inert(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// printable makes an error safe for others to print.
func printable(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(inert(err.Error()))
}

// answer drops the blank line between two rounds if activity has parted them already.
func (s *screen) answer(text string) {
	if s.last != s.out {
		text = strings.TrimLeft(text, "\n")
	}
	s.write(s.out, "", text)
}

// activity shows tool calls and reasoning, indented and without blank lines.
func (s *screen) activity(text string) {
	for line := range strings.Lines(text) {
		if s.last != s.status || !s.midLine {
			if strings.TrimSpace(line) == "" {
				continue
			}
			line = "  " + line
		}
		s.write(s.status, dim, line)
	}
}

func (s *screen) note(text string)  { s.write(s.status, dim, text+"\n") }
func (s *screen) failure(err error) { s.write(s.status, red, err.Error()+"\n\n") }

func (s *screen) endLine() {
	if s.midLine {
		fmt.Fprintln(s.last)
		s.midLine = false
	}
}

func (s *screen) write(w io.Writer, style, text string) {
	text = inert(text)
	if text == "" {
		return
	}
	if s.last != w {
		s.endLine()
	}
	s.last, s.midLine = w, !strings.HasSuffix(text, "\n")
	if s.colour && style != "" {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	fmt.Fprint(w, text)
}
