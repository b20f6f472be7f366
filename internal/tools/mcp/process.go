package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os/exec"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A process is a server on standard streams. The SDK's own transport for one
// takes any line that is not a message for the end, and many servers print a banner.
type process struct {
	cmd *exec.Cmd
	log *slog.Logger

	io.WriteCloser
	terminate context.CancelFunc
}

func newProcess(command string, args, env []string, stderr *stderrLog) *process {
	ctx, terminate := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, command, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env, stderr, exitTimeout
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return &process{cmd: cmd, log: stderr.log, terminate: terminate}
}

// Connect implements sdk.Transport.
func (p *process) Connect(ctx context.Context) (sdk.Connection, error) {
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.WriteCloser, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxMessage)
	return (&sdk.IOTransport{Reader: io.NopCloser(&messages{lines: lines, log: p.log}), Writer: p, MaxLineLength: maxMessage}).Connect(ctx)
}

// Close ends the process as the protocol asks: by closing its input, then with SIGTERM, then by force.
func (p *process) Close() error {
	_ = p.WriteCloser.Close()
	defer time.AfterFunc(exitTimeout, p.terminate).Stop()
	return p.cmd.Wait()
}

// messages passes on the lines that are JSON-RPC.
type messages struct {
	lines   *bufio.Scanner
	log     *slog.Logger
	pending bytes.Buffer
}

func (m *messages) Read(p []byte) (int, error) {
	for m.pending.Len() == 0 {
		if !m.lines.Scan() {
			return 0, cmp.Or(m.lines.Err(), io.EOF)
		}
		if message := messageIn(m.lines.Bytes()); message != nil {
			m.pending.Write(message)
			m.pending.WriteByte('\n')
		} else {
			m.log.Debug("the MCP server wrote something else than a message to standard output", "text", m.lines.Text())
		}
	}
	return m.pending.Read(p)
}

// isMessage reports whether text is one JSON-RPC message, or a batch of them.
func isMessage(text []byte) bool {
	batch := make([]struct{ JSONRPC json.RawMessage }, 1)
	valid := json.Unmarshal(text, &batch[0]) == nil || json.Unmarshal(text, &batch) == nil
	return valid && len(batch) > 0 && batch[0].JSONRPC != nil
}

// messageIn also finds a message behind a byte order mark, or a banner that has no line end.
func messageIn(line []byte) []byte {
	for _, start := range []int{0, bytes.IndexByte(line, '{')} {
		if text := line[max(start, 0):]; isMessage(text) {
			return text
		}
	}
	return nil
}
