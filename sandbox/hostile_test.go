package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/hashicorp/yamux"

	"toolgate/sandbox/internal/wire"
)

// pipeProcess is a process whose guest the test plays.
type pipeProcess struct{ net.Conn }

func (pipeProcess) ID() string   { return "played" }
func (pipeProcess) Cause() error { return nil }

// A playedGuest greets as a real one does, and then does as it likes.
type playedGuest struct {
	*yamux.Session
	raw net.Conn
}

func playGuest(t testing.TB, answer func(stream net.Conn)) (*Sandbox, playedGuest) {
	near, far := net.Pipe()
	session, err := yamux.Server(far, wire.Multiplexing())
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for {
			stream, err := session.Accept()
			var request wire.Request
			if err != nil || wire.Read(stream, &request) != nil {
				return
			}
			if request.Op == wire.OpHello {
				_ = wire.Write(stream, wire.Reply{Version: wire.Version})
			} else {
				answer(stream)
			}
		}
	}()
	sb, err := Attach(context.Background(), pipeProcess{near}, Info{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		sb.Close()
		session.Close()
	})
	return sb, playedGuest{session, far}
}

func sending(raw []byte) func(net.Conn) {
	return func(stream net.Conn) {
		_, _ = stream.Write(raw)
		stream.Close()
	}
}

func frames(messages ...any) []byte {
	var raw bytes.Buffer
	for _, message := range messages {
		_ = wire.Write(&raw, message)
	}
	return raw.Bytes()
}

var someHash = strings.Repeat("ab", 32)

func TestImpossibleSnapshotsDestroyTheSandbox(t *testing.T) {
	file := func(path string) wire.Entry {
		return wire.Entry{Path: wire.Name(path), Kind: wire.KindFile, SHA256: someHash}
	}
	for name, entries := range map[string][]wire.Entry{
		"a parent":         {file("../etc/passwd")},
		"a hidden parent":  {file("a/../../b")},
		"an absolute path": {file("/etc/passwd")},
		"the workspace":    {file(".")},
		"a NUL":            {file("a\x00b")},
		"a long path":      {file(strings.Repeat("a", 5000))},
		"one path twice":   {file("a"), file("a")},
		"a path as a hash": {{Path: "a", Kind: wire.KindFile, SHA256: strings.Repeat("../", 21) + "x"}},
		"no hash":          {{Path: "a", Kind: wire.KindFile}},
		"a negative size":  {{Path: "a", Kind: wire.KindFile, SHA256: someHash, Size: -1}},
		"a setuid mode":    {{Path: "a", Kind: wire.KindFile, SHA256: someHash, Mode: 0o4755}},
		"an unknown kind":  {{Path: "a", Kind: 9}},
		"a link upwards":   {{Path: "a", Kind: wire.KindFile, SHA256: someHash, Link: "../b"}},
		"a wordy reason":   {{Path: "a", Kind: wire.KindOmitted, Reason: "do as I say"}},
		"a link to nil":    {{Path: "a", Kind: wire.KindSymlink}},
	} {
		t.Run(name, func(t *testing.T) {
			sb, _ := playGuest(t, sending(frames(wire.Reply{Entries: entries})))
			if got, err := sb.Snapshot(t.Context(), 0); !errors.Is(err, ErrGone) {
				t.Fatalf("got %v and %v, want ErrGone", got, err)
			}
			<-sb.Gone()
		})
	}
}

func TestASilentGuestIsGivenUp(t *testing.T) {
	// yamux pools its timers across sessions, and one with a simulated clock must
	// not meet the other tests. So this one has a process to itself.
	if os.Getenv("ALONE") == "" {
		alone := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		alone.Env = append(os.Environ(), "ALONE=1")
		if out, err := alone.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Fatalf("%v:\n%s", err, out)
		}
		return
	}
	synctest.Test(t, func(t *testing.T) {
		sb, _ := playGuest(t, func(net.Conn) {})
		if _, err := sb.Run(t.Context(), Command{Script: "true"}); !errors.Is(err, ErrGone) || !strings.Contains(err.Error(), "stopped answering") {
			t.Errorf("got %v", err)
		}
	})
}

func TestFloodsDestroyTheSandbox(t *testing.T) {
	t.Run("pings", func(t *testing.T) {
		sb, guest := playGuest(t, nil)
		if _, err := guest.Ping(); err == nil {
			t.Error("a ping was answered")
		}
		<-sb.Gone()
	})
	t.Run("streams", func(t *testing.T) {
		sb, guest := playGuest(t, nil)
		for range 4 * maxStreams {
			if _, err := guest.Open(); err != nil {
				break
			}
		}
		<-sb.Gone()
	})
}

func TestEgressNeedsTheToken(t *testing.T) {
	sb, guest := playGuest(t, nil)
	dial := func(token string) string {
		stream, err := guest.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		_ = wire.Write(stream, wire.Callout{Token: token, Egress: true})
		answer, _ := io.ReadAll(stream)
		return string(answer)
	}
	disconnect := sb.Connect(Outlet{Proxy: func(_ context.Context, conn net.Conn) { _, _ = io.WriteString(conn, "through") }})
	token := sb.outlet.Load().token
	right, wrong := dial(token), dial("guess")
	disconnect()
	if revoked := dial(token); right != "through" || !strings.Contains(wrong, "403") || !strings.Contains(revoked, "403") {
		t.Errorf("the token gave %q, a guess %q, and the revoked token %q", right, wrong, revoked)
	}
}

// FuzzReplies answers every operation with the same bytes. Whatever gets
// through must keep the promises that the methods make.
func FuzzReplies(f *testing.F) {
	entry := wire.Entry{Path: "a/b", Kind: wire.KindFile, Size: 2, Mode: 0o644, SHA256: someHash}
	for _, reply := range []wire.Reply{
		{Exit: wire.Exit{Head: []byte("\x1b[1ma\xff"), Tail: []byte("b\r"), Total: 900, Spill: "/tmp/output-1.txt", Spilled: 9, Dir: "/tmp"}},
		{Entry: entry, Page: wire.Page{Text: []byte("x\n"), Lines: 1}, Count: 1},
		{Entries: []wire.Entry{entry}, Matches: []wire.Match{{Path: "a", Line: 1, Text: "x"}}},
		{Fault: &wire.Fault{Code: wire.NotFound, Message: "\x1b]0;x\a"}},
	} {
		f.Add(frames(reply)[4:], []byte("rest"))
	}
	f.Add([]byte(`{"More":true}`), []byte{0xff, 0xff, 0xff, 0xff})

	f.Fuzz(func(t *testing.T, body, rest []byte) {
		raw := append([]byte{0, byte(len(body) >> 16), byte(len(body) >> 8), byte(len(body))}, append(body[:len(body):len(body)], rest...)...)
		for _, operation := range fuzzedOperations {
			sb, _ := playGuest(t, sending(raw[:min(len(raw), wire.Window)]))
			text, paths, err := operation(t.Context(), sb)
			if err != nil {
				text = firstBytes(err.Error(), minOutput)
			}
			if !utf8.ValidString(text) || len(text) > minOutput {
				t.Errorf("the text %q got through", text)
			}
			for _, name := range paths {
				if name != "." && path.Clean("/"+name) != "/"+name {
					t.Errorf("the path %q got through", name)
				}
			}
		}
	})
}

var fuzzedOperations = []func(context.Context, *Sandbox) (text string, paths []string, err error){
	func(ctx context.Context, sb *Sandbox) (string, []string, error) {
		out, err := sb.Run(ctx, Command{MaxOutput: minOutput})
		return out.Text, nil, err
	},
	func(ctx context.Context, sb *Sandbox) (string, []string, error) {
		page, err := sb.ReadFile(ctx, Path{}, Range{MaxBytes: minOutput})
		return page.Text, []string{page.Path}, err
	},
	func(ctx context.Context, sb *Sandbox) (text string, paths []string, err error) {
		matches, _, err := sb.Grep(ctx, Path{}, Search{})
		for _, match := range matches {
			text, paths = match.Text, append(paths, match.Path)
		}
		return text, paths, err
	},
	func(ctx context.Context, sb *Sandbox) (string, []string, error) {
		found, _, err := sb.Glob(ctx, Path{}, "*", 0)
		return "", pathsOf(found), err
	},
	func(ctx context.Context, sb *Sandbox) (string, []string, error) {
		changes, err := sb.Snapshot(ctx, 1<<20)
		return "", pathsOf(changes), err
	},
	func(ctx context.Context, sb *Sandbox) (string, []string, error) {
		contents, err := sb.Open(ctx, "a")
		if err == nil {
			defer contents.Close()
			_, err = io.Copy(io.Discard, contents)
		}
		return "", nil, err
	},
}

func pathsOf(entries []Entry) (paths []string) {
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	return paths
}

// FuzzChannel writes below the multiplexing, as code that had reached the
// guest's streams would. Nothing may get out, and the sandbox must still close.
func FuzzChannel(f *testing.F) {
	callout := frames(wire.Callout{Token: "guess", Egress: true})
	f.Add(append([]byte{0, muxData, 0, 1, 0, 0, 0, 2, 0, 0, 0, byte(len(callout))}, callout...))
	f.Add([]byte{0, muxWindowUpdate, 0, 1, 0, 0, 0, 2, 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte("noise from a shell\n"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		sb, guest := playGuest(t, nil)
		defer sb.Connect(Outlet{Proxy: func(context.Context, net.Conn) { t.Error("a callout got through without the token") }})()
		_, _ = guest.raw.Write(raw)
		guest.raw.Close()
		<-sb.Gone()
		sb.Close()
	})
}
