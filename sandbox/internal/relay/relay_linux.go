package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// socket is abstract, and so belongs to the pod's network under every runtime.
const socket = "@toolgate"

// Run is the relay. It returns when the guest or the proxy has gone.
func Run(addresses []string) error {
	runtime.GOMAXPROCS(1)
	reached, err := awaitIsolation(addresses, policyTimeout)
	if err != nil {
		return fmt.Errorf("trying the network: %w", err)
	}
	if reached != "" {
		_, err := fmt.Println(Reached + reached)
		return err
	}
	guest, err := acceptGuest()
	if err != nil {
		return fmt.Errorf("waiting for the guest: %w", err)
	}
	defer guest.Close()
	// In non-blocking mode, waiting holds up no other goroutine.
	if err := errors.Join(unix.SetNonblock(0, true), unix.SetNonblock(1, true)); err != nil {
		return err
	}
	in, out := os.NewFile(0, "input"), os.NewFile(1, "output")
	if _, err := fmt.Fprintln(out, Isolated); err != nil {
		return err
	}
	return join(guest, in, out)
}

// acceptGuest takes one connection, which is made before any tool code runs.
func acceptGuest() (net.Conn, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := errors.Join(os.WriteFile(Ready, nil, 0o444), listener.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		return nil, err
	}
	return listener.Accept()
}

var errSilence = errors.New("the proxy has fallen silent")

// join copies both ways until either side ends, or the proxy's heartbeats stop.
func join(guest io.ReadWriter, in io.Reader, out io.Writer) error {
	const patience = 4 * Heartbeat
	ended := make(chan error, 2)
	silence := time.NewTimer(patience)
	go func() { ended <- unframe(guest, bufio.NewReader(in), func() { silence.Reset(patience) }) }()
	go func() {
		_, err := io.Copy(struct{ io.Writer }{out}, struct{ io.Reader }{guest})
		ended <- err
	}()
	select {
	case <-silence.C:
		return errSilence
	case <-ended:
		return nil
	}
}

// Join prepares this process to be the guest of a pod. It makes the relay's
// socket the standard input and output, and drops the variables that a kubelet
// sets even where service links are off.
func Join() error {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "KUBERNETES_") {
			_ = os.Unsetenv(name) // fails only for a name that is not set
		}
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: socket}); err != nil {
		return fmt.Errorf("reaching the relay: %w", err)
	}
	return errors.Join(unix.Dup3(fd, 0, 0), unix.Dup3(fd, 1, 0))
}
