//go:build linux

package guest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/sandbox/internal/wire"
)

const (
	maxCounted = 64 << 20 // bytes of a file whose lines are counted to the end
	cutRoom    = 64       // for the note at the end of a line that is cut
)

func (w *workspace) read(ctx context.Context, file wire.File) (reply wire.Reply, err error) {
	name, err := w.resolve(file)
	if err != nil {
		return reply, err
	}
	f, entry, err := w.open(name)
	if err != nil {
		return reply, err
	}
	defer f.Close()
	reply.Entry = entry
	var text io.Reader
	if entry.Kind == wire.KindDir {
		text, err = listing(f, name, file.Deny)
	} else {
		text, reply.Format, err = w.textOf(ctx, f, name)
	}
	if errors.Is(err, errBinary) {
		reply.Page.Binary = true
		return reply, nil
	}
	if err == nil {
		reply.Page, err = page(text, file, entry.Size <= maxCounted)
	}
	return reply, explain(name, err)
}

// textOf returns what a person would read in a text file or a document.
func (w *workspace) textOf(ctx context.Context, file *os.File, name string) (io.Reader, wire.Format, error) {
	if kind := documentKind(file, name); kind != "" {
		text, err := w.documents.text(ctx, file, name, kind)
		return bytes.NewReader(text), wire.Format{}, err
	}
	f, err := formatOf(file)
	if err != nil {
		return nil, wire.Format{}, err
	}
	return f.decode(cancellable{ctx, file}), f.wire(), nil
}

func listing(dir *os.File, name string, deny []string) (io.Reader, error) {
	entries, err := dir.ReadDir(wire.MaxEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var lines []string
	for _, entry := range entries {
		switch {
		case denied(deny, below(name, entry.Name())):
		case entry.IsDir():
			lines = append(lines, entry.Name()+"/\n")
		default:
			lines = append(lines, entry.Name()+"\n")
		}
	}
	slices.Sort(lines)
	return strings.NewReader(strings.Join(lines, "")), nil
}

// page returns the lines asked for, or as many as fit. It cuts only a line that
// would not fit a page of its own.
func page(text io.Reader, file wire.File, count bool) (p wire.Page, err error) {
	end := &lastByte{Reader: text}
	r, room := bufio.NewReaderSize(end, 64<<10), file.MaxBytes-cutRoom
	var line []byte
	for number := 1; ; number++ {
		skip, length := 0, 0
		if number == file.Offset {
			skip = file.Column
		}
		line, length, err = nextLine(r, line[:0], skip, room)
		if errors.Is(err, io.EOF) {
			p.Total = number - 1
			p.Unended = p.Lines > 0 && p.Next == 0 && end.last != '\n'
			return p, nil
		}
		if err != nil {
			return p, err
		}
		if number < file.Offset || p.Next != 0 {
			continue
		}
		shown := validText(line)
		whole := length <= skip+len(line) && len(shown) <= room
		if p.Lines > 0 && (p.Lines == file.Limit || p.Column > 0 || !whole || len(p.Text)+len(shown) >= file.MaxBytes) {
			p.Next = number
			if !count {
				return p, nil
			}
			continue
		}
		if !whole {
			line = startOf(line, room)
			shown = fmt.Appendf(validText(line), " [... cut: this line has %d bytes]", length)
			p.Column = skip + len(line)
		}
		p.Text = append(append(p.Text, shown...), '\n')
		p.Lines++
		p.Damaged = p.Damaged || !utf8.Valid(line)
	}
}

func validText(raw []byte) []byte { return bytes.ToValidUTF8(raw, []byte("\ufffd")) }

// startOf returns whole characters of a line that take at most room bytes when shown.
func startOf(line []byte, room int) []byte {
	end := len(line) - 1
	if len(validText(line[:end])) > room+utf8.UTFMax {
		end = room / len("\ufffd")
	}
	for least := end - utf8.UTFMax; end > least && !utf8.RuneStart(line[end]); {
		end--
	}
	return line[:end]
}

// nextLine appends at most keep bytes of the next line to dst, without the first
// skip and without its ending, and returns the length of the whole line.
func nextLine(r *bufio.Reader, dst []byte, skip, keep int) (line []byte, length int, err error) {
	for more := true; more; {
		var part []byte
		if part, more, err = r.ReadLine(); err != nil {
			if length > 0 && errors.Is(err, io.EOF) {
				break
			}
			return nil, 0, err
		}
		wanted := part[min(max(skip-length, 0), len(part)):]
		dst = append(dst, wanted[:min(len(wanted), keep-len(dst))]...)
		length += len(part)
	}
	return dst, length, nil
}

// lastByte remembers the last byte that was read.
type lastByte struct {
	io.Reader
	last byte
}

func (l *lastByte) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if n > 0 {
		l.last = p[n-1]
	}
	return n, err
}

// below joins a folder's relative path and a name.
func below(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}
