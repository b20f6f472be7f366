// Package wire is the protocol between the proxy and the guest.
//
// The guest's standard streams carry one yamux session. Each operation has a
// stream of its own: the proxy sends a [Request] and the guest a [Reply], as
// frames, with file contents following raw. Closing the stream cancels the
// operation. The guest opens streams too, each beginning with a [Callout].
package wire

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// Version changes whenever either side would misread the other.
	Version = 2
	// Workspace is where the files of a session are, inside the sandbox.
	Workspace = "/workspace"
	// Installed is the folder of the workspace that pip installs into.
	Installed = ".local"
	// Packages is a Python environment that all sandboxes share, where there is one.
	Packages = "/opt/toolgate"
	// Skills is where the operator's skills are.
	Skills = "/tmp/skills"

	// MaxFrame bounds one message. It leaves room for MaxText bytes that all need escaping.
	MaxFrame = 16 << 20
	// MaxText bounds the output of a command, a page of a file and the result of a search.
	MaxText = 2 << 20
	// MaxEntries bounds the files, folders and links of a workspace that can be snapshotted.
	MaxEntries = 100_000
	// MaxFileSize keeps the sum of a snapshot's sizes far from overflowing.
	MaxFileSize = 1 << 44
	// MaxPath bounds a path or the target of a link.
	MaxPath = 4095
	// MaxPictureSide is the most pixels that vendors take without scaling, and MaxPictureSize bounds the bytes.
	MaxPictureSide, MaxPictureSize = 1568, 1 << 20
	// Batch is how many entries travel in one frame.
	Batch = 256
	// Window is how much of one stream either side buffers.
	Window = 256 << 10
)

// ErrMalformed reports bytes that are not this protocol.
var ErrMalformed = errors.New("malformed message")

// Write sends a message as a frame: its length in four bytes, then its JSON.
func Write(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > MaxFrame {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(body), MaxFrame)
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body)))
	_, err = w.Write(append(frame, body...))
	return err
}

// Read receives one frame and nothing beyond it. It allocates for the bytes
// that arrive, not for the length that the other side claims.
func Read(r io.Reader, message any) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > MaxFrame {
		return fmt.Errorf("%w: a frame of %d bytes", ErrMalformed, size)
	}
	body, err := io.ReadAll(io.LimitReader(r, size))
	if err != nil {
		return err
	}
	if int64(len(body)) < size {
		return io.ErrUnexpectedEOF
	}
	if json.Unmarshal(body, message) != nil {
		return fmt.Errorf("%w: a frame that is not the JSON expected", ErrMalformed)
	}
	return nil
}

// Name is a file name, which need not be UTF-8 and so travels as base64.
type Name string

// MarshalText implements [encoding.TextMarshaler].
func (n Name) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(n)), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	*n = Name(raw)
	return err
}

// Multiplexing returns the settings of both ends of the session.
func Multiplexing() *yamux.Config {
	return &yamux.Config{
		AcceptBacklog:          64,
		KeepAliveInterval:      time.Hour, // unused, since a broken pipe is noticed, but it must be set
		ConnectionWriteTimeout: 2 * time.Minute,
		StreamCloseTimeout:     2 * time.Minute,
		MaxStreamWindowSize:    Window,
		LogOutput:              io.Discard,
	}
}
