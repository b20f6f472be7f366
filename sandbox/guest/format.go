//go:build linux

package guest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"toolgate/sandbox/internal/charset"
	"toolgate/sandbox/internal/wire"
)

// maxSniffed bounds the search for the first byte beyond ASCII.
const maxSniffed = 64 << 20

var errBinary = errors.New("it is not text")

// A format is how a text file is stored. Readers get its text as UTF-8 in lines,
// and writers put that back in the same format.
type format struct {
	charset.Charset
	ending string // of most lines
}

// formatOf examines the start of a file and, if that is all ASCII, the first part that is not.
func formatOf(file io.ReaderAt) (format, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	n, err := file.ReadAt(buffer[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return format{}, err
	}
	c, isText := charset.Detect(wholeLines(buffer[:n], len(buffer)))
	if !isText {
		return format{}, errBinary
	}
	f := format{c, usualEnding(c.Decode(buffer[:n]))}
	if c != charset.UTF8 {
		return f, nil
	}
	for at := 0; n == len(buffer) && at < maxSniffed && isASCII(buffer[:n/2]); {
		at += n / 2 // the parts overlap, so that what is found comes with the rest of its word
		n, _ = file.ReadAt(buffer[:], int64(at))
		if sample := wholeLines(buffer[:n], len(buffer)); !isASCII(sample) {
			later, _ := charset.Detect(append([]byte{'\n'}, sample...))
			f.Charset = later
		}
	}
	return f, nil
}

// wholeLines drops the end of a sample that filled its buffer, which may be half a character.
func wholeLines(sample []byte, capacity int) []byte {
	if end := bytes.LastIndexAny(sample, "\r\n"); len(sample) == capacity && end > capacity/2 {
		return sample[:end]
	}
	return sample
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

func usualEnding(text []byte) string {
	crlf := bytes.Count(text, []byte("\r\n"))
	cr, lf := bytes.Count(text, []byte("\r"))-crlf, bytes.Count(text, []byte("\n"))-crlf
	switch {
	case cr > lf+crlf:
		return "\r"
	case crlf > lf:
		return "\r\n"
	}
	return "\n"
}

// decode returns a file's text, in which each line ends in LF or CRLF.
func (f format) decode(file io.Reader) io.Reader {
	_, _ = io.CopyN(io.Discard, file, int64(len(f.BOM))) // a failure shows again at the next read
	if f.Name != charset.UTF8.Name {
		file = transform.NewReader(file, f.Code.NewDecoder())
	}
	if f.ending == "\r" {
		file = loneCRs{bufio.NewReader(file)}
	}
	return file
}

func (f format) wire() wire.Format {
	return wire.Format{Encoding: f.Name, BOM: f.BOM != "", Ending: f.ending}
}

// loneCRs turns each CR that no LF follows into LF.
type loneCRs struct{ *bufio.Reader }

func (r loneCRs) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	following, _ := r.Peek(1)
	for i := range p[:n] {
		next := p[i+1 : n]
		if len(next) == 0 {
			next = following
		}
		if p[i] == '\r' && !bytes.HasPrefix(next, []byte("\n")) {
			p[i] = '\n'
		}
	}
	return n, err
}
