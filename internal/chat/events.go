package chat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"toolgate/internal/rawjson"
)

const (
	// MaxAnswerSize limits one event, one unstreamed body, and all that is kept of a stream.
	MaxAnswerSize = 64 << 20

	readBufferSize = 4 << 10
)

var (
	// ErrMalformed says that an upstream's answer makes no sense, or is beyond a limit.
	ErrMalformed = errors.New("unreadable answer")

	errTooLarge = fmt.Errorf("%w: it is larger than %d MiB", ErrMalformed, MaxAnswerSize>>20)
	errDone     = errors.New("[DONE]")
)

var readBuffers = sync.Pool{New: func() any { return new([readBufferSize]byte) }}

// ReadEvents calls handle with each JSON object in an upstream's response, be it
// a stream of events or one document: what comes is not always what was asked
// for, nor what Content-Type says. An object lasts only during the call, and
// is UTF-8 with no line break. The result tells whether the end was marked, by
// [DONE] or by the end of the document.
func ReadEvents(r io.Reader, handle func(rawjson.Value) error) (ended bool, err error) {
	buffer := readBuffers.Get().(*[readBufferSize]byte)
	defer readBuffers.Put(buffer)
	defer clear(buffer[:]) // so that keeping an object by mistake shows at once, and never another caller's
	e := eventReader{source: r, handle: handle, buffer: buffer[:0]}
	if first := e.firstByte(); first == '{' || first == '[' {
		err = e.readDocument()
		return err == nil, err
	}
	if err = e.readStream(); errors.Is(err, errDone) {
		return true, nil
	}
	return false, err
}

type eventReader struct {
	source io.Reader
	handle func(rawjson.Value) error

	buffer  []byte
	start   int   // of the unread part of buffer
	err     error // what source last returned
	afterCR bool

	data    []byte // of an event that one line did not complete
	failure bool   // the event is named "error"
}

// fill reads more and reports whether it could. It lets go of a buffer that a large event grew.
func (e *eventReader) fill() bool {
	if e.err != nil {
		return false
	}
	unread := e.buffer[e.start:]
	switch {
	case len(unread) >= MaxAnswerSize:
		e.err = errTooLarge
		return false
	case len(unread) == cap(e.buffer):
		e.buffer = append(make([]byte, 0, 2*len(unread)), unread...)
	case cap(e.buffer) > readBufferSize && e.start > 0 && len(unread) < readBufferSize:
		e.buffer = append(make([]byte, 0, readBufferSize), unread...)
	case e.start > 0:
		e.buffer = append(e.buffer[:0], unread...)
	}
	var n int
	n, e.err = e.source.Read(e.buffer[len(e.buffer):cap(e.buffer)])
	e.buffer, e.start = e.buffer[:len(e.buffer)+n], 0
	return true
}

// firstByte skips white space and a byte order mark.
func (e *eventReader) firstByte() byte {
	for e.start < len(e.buffer) || e.fill() {
		for ; e.start < len(e.buffer); e.start++ {
			if c := e.buffer[e.start]; c > ' ' && c < 0x80 {
				return c
			}
		}
	}
	return 0
}

func (e *eventReader) readDocument() error {
	for e.fill() {
	}
	if !errors.Is(e.err, io.EOF) {
		return e.err
	}
	document, err := rawjson.Parse(e.buffer[e.start:])
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if bytes.IndexByte(document, '\n') >= 0 || bytes.IndexByte(document, '\r') >= 0 {
		for i, c := range document {
			if c == '\n' || c == '\r' {
				document[i] = ' '
			}
		}
	}
	return e.dispatch(document)
}

func (e *eventReader) readStream() error {
	for {
		line, more := e.nextLine()
		if !more && !errors.Is(e.err, io.EOF) {
			return e.err
		}
		if err := e.readLine(line); err != nil {
			return err
		}
		if !more {
			if err := e.endEvent(); !errors.Is(err, ErrMalformed) {
				return err
			}
			return io.ErrUnexpectedEOF
		}
	}
}

// nextLine returns a line that ends in LF, CRLF or CR, or else all that is left.
func (e *eventReader) nextLine() (line []byte, more bool) {
	for searched := 0; ; {
		if e.afterCR && e.start < len(e.buffer) {
			e.afterCR = false
			if e.buffer[e.start] == '\n' {
				e.start++
			}
		}
		unread := e.buffer[e.start:]
		if i := lineEnd(unread[searched:]); i >= 0 {
			end := searched + i
			e.start, e.afterCR = e.start+end+1, unread[end] == '\r'
			return unread[:end], true
		}
		searched = len(unread)
		if !e.fill() {
			return unread, false
		}
	}
}

func lineEnd(data []byte) int {
	before, _, found := bytes.Cut(data, []byte{'\n'})
	if i := bytes.IndexByte(before, '\r'); i >= 0 || !found {
		return i
	}
	return len(before)
}

func (e *eventReader) readLine(line []byte) error {
	if len(line) == 0 {
		return e.endEvent()
	}
	if line[0] == '{' { // an error that was written into the stream with no framing
		return e.addData(line)
	}
	field, value, _ := bytes.Cut(line, []byte{':'})
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "event":
		e.failure = string(value) == "error"
	case "error":
		e.failure = true
		return e.addData(value)
	case "data":
		return e.addData(value)
	}
	return nil
}

// addData dispatches a line that is whole in itself at once, since some servers leave out the blank line.
func (e *eventReader) addData(line []byte) error {
	if e.data == nil {
		if string(line) == "[DONE]" {
			return errDone
		}
		if value, err := rawjson.Parse(line); err == nil {
			return e.dispatch(value)
		}
	}
	e.data = append(append(e.data, line...), ' ')
	if len(e.data) > MaxAnswerSize {
		return errTooLarge
	}
	return nil
}

func (e *eventReader) endEvent() error {
	data := bytes.TrimSpace(e.data)
	defer func() { e.data, e.failure = nil, false }()
	if len(data) == 0 {
		return nil
	}
	value, err := rawjson.Parse(data)
	switch {
	case err == nil:
		return e.dispatch(value)
	case e.failure:
		return e.dispatch(rawjson.Quote(string(data)))
	case data[0] == '{':
		return fmt.Errorf("%w: in an event, %w", ErrMalformed, err)
	}
	return nil // a keep-alive in plain words
}

func (e *eventReader) dispatch(value rawjson.Value) error {
	if !utf8.Valid(value) {
		value = bytes.ToValidUTF8(value, []byte("\ufffd"))
	}
	if e.failure && value.Get("error").Empty() {
		return e.handle(rawjson.Build("error", value))
	}
	if value.Kind() == rawjson.Map {
		return e.handle(value)
	}
	for item := range value.Items() {
		if item.Kind() != rawjson.Map {
			continue
		}
		if err := e.handle(item); err != nil {
			return err
		}
	}
	return nil
}
