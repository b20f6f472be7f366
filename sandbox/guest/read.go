//go:build linux

package guest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf16"

	"toolgate/sandbox/internal/wire"
)

const (
	maxLine    = 4000     // bytes of a line that are shown
	maxCounted = 64 << 20 // bytes of a file whose lines are counted to the end
	maxUTF16   = 8 << 20  // bytes that are decoded
	sniffSize  = 8 << 10
)

var utf8Mark = []byte("\ufeff")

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
	var text *bufio.Reader
	if entry.Kind == wire.KindDir {
		text, err = listing(f, name, file.Deny)
	} else {
		text, err = asText(bufio.NewReaderSize(cancellable{ctx, f}, 64<<10))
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

func listing(dir *os.File, name string, deny []string) (*bufio.Reader, error) {
	entries, err := dir.ReadDir(wire.MaxEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var lines []string
	for _, entry := range entries {
		switch {
		case denied(deny, below(name, entry.Name())):
		case entry.IsDir():
			lines = append(lines, entry.Name()+"/")
		default:
			lines = append(lines, entry.Name())
		}
	}
	slices.Sort(lines)
	return bufio.NewReader(strings.NewReader(strings.Join(lines, "\n"))), nil
}

var errBinary = errors.New("it is not text")

// asText returns a file's text without its byte order mark, and UTF-16 as UTF-8.
func asText(r *bufio.Reader) (*bufio.Reader, error) {
	start, _ := r.Peek(sniffSize)
	switch {
	case bytes.HasPrefix(start, utf8Mark):
		_, err := r.Discard(len(utf8Mark))
		return r, err
	case bytes.HasPrefix(start, []byte{0xff, 0xfe}):
		return fromUTF16(r, binary.LittleEndian)
	case bytes.HasPrefix(start, []byte{0xfe, 0xff}):
		return fromUTF16(r, binary.BigEndian)
	case bytes.IndexByte(start, 0) >= 0:
		return nil, errBinary
	}
	return r, nil
}

func fromUTF16(r io.Reader, order binary.ByteOrder) (*bufio.Reader, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxUTF16+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxUTF16 {
		return nil, errors.New("the file is UTF-16 and over 8 MiB; convert it with iconv first")
	}
	units := make([]uint16, 0, len(raw)/2)
	for raw = raw[2:]; len(raw) >= 2; raw = raw[2:] {
		units = append(units, order.Uint16(raw))
	}
	return bufio.NewReaderSize(strings.NewReader(string(utf16.Decode(units))), 64<<10), nil
}

// page returns the lines asked for, or as many as fit.
func page(r *bufio.Reader, file wire.File, count bool) (p wire.Page, err error) {
	keep := min(maxLine, file.MaxBytes/4) // so that one line always fits, invalid bytes and all
	var line []byte
	for number := 1; ; number++ {
		var length int
		line, length, err = nextLine(r, line[:0], keep)
		if errors.Is(err, io.EOF) {
			p.Total = number - 1
			return p, nil
		}
		if err != nil {
			return p, err
		}
		if number < file.Offset || p.Next != 0 {
			continue
		}
		shown := bytes.ToValidUTF8(line, []byte("\ufffd"))
		if length > len(line) {
			shown = fmt.Appendf(shown, " [... cut: this line has %d bytes]", length)
		}
		if p.Lines < file.Limit && len(p.Text)+len(shown) < file.MaxBytes {
			p.Text = append(append(p.Text, shown...), '\n')
			p.Lines++
		} else if p.Next = number; !count {
			return p, nil
		}
	}
}

// nextLine appends at most keep bytes of the next line to dst, without its
// ending, and returns the length of the whole line.
func nextLine(r *bufio.Reader, dst []byte, keep int) (line []byte, length int, err error) {
	for more := true; more; {
		var part []byte
		if part, more, err = r.ReadLine(); err != nil {
			if length > 0 && errors.Is(err, io.EOF) {
				break
			}
			return nil, 0, err
		}
		dst = append(dst, part[:min(len(part), keep-len(dst))]...)
		length += len(part)
	}
	return dst, length, nil
}

// below joins a folder's relative path and a name.
func below(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}
