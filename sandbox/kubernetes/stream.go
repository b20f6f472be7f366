package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gorilla/websocket"
	upgrade "k8s.io/client-go/transport/websocket"

	"toolgate/sandbox/internal/launch"
)

// The channels of a stream. Each message begins with the number of one.
const (
	inputChannel = iota
	outputChannel
	errorChannel
	statusChannel
)

// maxMessage, with its header, fits the buffer of client-go's connection.
const maxMessage = 32 << 10

// A stream is the standard streams of a command in a pod. It reads the protocol
// in place, where client-go's executor would put a pipe and a goroutine in each direction.
type stream struct {
	conn      *websocket.Conn
	output    io.Reader // the rest of the current message
	lastWords launch.LastWords
	fault     atomic.Pointer[error] // what ended reading

	writing sync.Mutex
	message []byte
}

// exec starts a command. The context bounds only that.
func (a *api) exec(ctx context.Context, pod, container string, command []string) (*stream, error) {
	query := url.Values{"container": {container}, "command": command, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.pods(pod+"/exec", query).String(), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := upgrade.RoundTripperFor(a.config)
	if err != nil {
		return nil, err
	}
	conn, err := upgrade.Negotiate(transport, holder, request, "v5.channel.k8s.io", "v4.channel.k8s.io")
	if err != nil {
		return nil, err
	}
	return &stream{conn: conn}, nil
}

// Read returns the standard output, and keeps the rest as last words.
func (s *stream) Read(p []byte) (int, error) {
	for {
		if s.output != nil {
			n, err := s.output.Read(p)
			if !errors.Is(err, io.EOF) {
				return n, err
			}
			s.output = nil
			if n > 0 {
				return n, nil
			}
		}
		if err := s.nextMessage(); err != nil {
			s.fault.Store(new(s.lastWords.Explain(err.Error())))
			return 0, err
		}
	}
}

func (s *stream) nextMessage() error {
	_, message, err := s.conn.NextReader()
	if err != nil {
		return err
	}
	var channel [1]byte
	_, _ = io.ReadFull(message, channel[:]) // an empty message says nothing, and a broken one shows in the next read
	switch channel[0] {
	case outputChannel:
		s.output = message
	case errorChannel:
		_, err = io.Copy(&s.lastWords, message)
	case statusChannel:
		var status remark
		if json.NewDecoder(io.LimitReader(message, maxMessage)).Decode(&status) == nil {
			_, _ = io.WriteString(&s.lastWords, status.Message)
			return io.EOF
		}
	}
	return err
}

// send writes to the standard input, in one piece whoever else is sending.
func (s *stream) send(data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	for chunk := range slices.Chunk(data, maxMessage) {
		s.message = append(append(s.message[:0], inputChannel), chunk...)
		if err := s.conn.WriteMessage(websocket.BinaryMessage, s.message); err != nil {
			return err
		}
	}
	return nil
}

// line reads a short line of output, and nothing beyond it.
func (s *stream) line() (string, error) {
	var line [256]byte
	for n := range line {
		if _, err := io.ReadFull(s, line[n:n+1]); err != nil {
			return "", err
		}
		if line[n] == '\n' {
			return string(line[:n]), nil
		}
	}
	return "", errors.New("a line is too long")
}
