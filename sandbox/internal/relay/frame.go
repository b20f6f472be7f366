// Package relay connects the proxy to a guest that runs in a pod.
//
// A node writes all output of a container's first process to its logs, so the
// guest cannot use its standard streams there. The proxy executes a relay in a
// second container, which tool code cannot see, and the relay joins its own
// streams to the guest's socket. Before that, it proves that the pod is cut off.
package relay

import (
	"encoding/binary"
	"io"
	"time"
)

const (
	// Folder is shared by the two containers, and read-only to the guest's.
	Folder = "/.toolgate"
	// Ready appears once the guest may start.
	Ready = Folder + "/ready"

	// Isolated is the relay's first line if it reached none of the addresses that
	// it was given. Otherwise that line is Reached and the address.
	Isolated = "isolated"
	Reached  = "reached "

	// Heartbeat is how often the proxy must send a frame, if only an empty one.
	// A relay that misses several ends its pod, since the proxy's machine may be gone.
	Heartbeat = 15 * time.Second
)

// AppendFrame appends what the proxy sends to have data passed on to the guest.
func AppendFrame(frame, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(frame, uint32(len(data))), data...)
}

// unframe passes on the data of each frame, until either side fails.
func unframe(to io.Writer, from io.Reader, heard func()) error {
	buffer := make([]byte, 32<<10)
	for {
		if _, err := io.ReadFull(from, buffer[:4]); err != nil {
			return err
		}
		heard()
		size := int64(binary.BigEndian.Uint32(buffer))
		if _, err := io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, size), buffer); err != nil {
			return err
		}
	}
}
