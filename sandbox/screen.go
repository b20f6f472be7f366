package sandbox

import (
	"encoding/binary"
	"io"

	"toolgate/sandbox/internal/wire"
)

// The parts of yamux's framing that a screen looks at.
const (
	muxHeaderSize   = 12
	muxData         = 0
	muxWindowUpdate = 1
)

// A screen stands between a guest and yamux, and passes only the frames that
// this protocol uses. Yamux trusts its peer further than we can: it starts a
// goroutine for each ping, however many come.
type screen struct {
	io.ReadWriter
	header  [muxHeaderSize]byte
	pending []byte // of the header, checked but not yet passed on
	body    int    // bytes left of the current frame
}

func (s *screen) Read(p []byte) (int, error) {
	if len(s.pending) == 0 && s.body == 0 {
		if err := s.nextFrame(); err != nil {
			return 0, err
		}
	}
	if len(s.pending) > 0 {
		n := copy(p, s.pending)
		s.pending = s.pending[n:]
		return n, nil
	}
	n, err := s.ReadWriter.Read(p[:min(len(p), s.body)])
	s.body -= n
	return n, err
}

func (s *screen) nextFrame() error {
	if _, err := io.ReadFull(s.ReadWriter, s.header[:]); err != nil {
		return err
	}
	kind, length := s.header[1], binary.BigEndian.Uint32(s.header[8:])
	if length > wire.Window || kind != muxData && kind != muxWindowUpdate {
		return wire.ErrMalformed
	}
	if kind == muxData {
		s.body = int(length)
	}
	s.pending = s.header[:]
	return nil
}

// Close waits for nothing and closes nothing. Yamux calls it when the channel
// breaks, but the Sandbox first asks the process why, and then closes it.
func (s *screen) Close() error { return nil }
