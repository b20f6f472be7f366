package repl

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const maxInputLine = 1 << 20

// An input reads messages: from a terminal with line editing and history, and
// from anything else one to a line.
type input struct {
	file   *os.File
	editor *term.Terminal
	lines  *bufio.Scanner
}

func newInput(in, echo *os.File) *input {
	if capable(in) && capable(echo) {
		return &input{file: in, editor: term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{in, echo}, "")}
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxInputLine)
	return &input{file: in, lines: lines}
}

func (in *input) typed() bool { return term.IsTerminal(int(in.file.Fd())) }

// next returns a message, or io.EOF. Pasted lines, and those that end in a
// backslash, are joined to the next.
func (in *input) next() (string, error) {
	if in.editor == nil {
		if in.lines.Scan() {
			return in.lines.Text(), nil
		}
		return "", cmp.Or(in.lines.Err(), io.EOF)
	}

	fd := int(in.file.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, cooked) //nolint:errcheck // it fails only if the terminal has gone
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = in.editor.SetSize(width, height)
	}
	in.editor.SetBracketedPasteMode(true)
	defer in.editor.SetBracketedPasteMode(false)

	var message strings.Builder
	in.editor.SetPrompt("> ")
	for {
		line, err := in.editor.ReadLine()
		switch start, continued := strings.CutSuffix(line, `\`); {
		case errors.Is(err, term.ErrPasteIndicator):
			message.WriteString(line + "\n")
		case err != nil:
			return "", err
		case continued:
			message.WriteString(start + "\n")
		default:
			return message.String() + line, nil
		}
		in.editor.SetPrompt("  ")
	}
}
