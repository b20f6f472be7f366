package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"toolgate/internal/store"
	"toolgate/sandbox"
)

// liar is a guest that reports whatever it likes, past the checks of a real Sandbox.
type liar struct {
	reports      []sandbox.Entry
	serves       string
	acknowledged []sandbox.Entry
}

func (l *liar) Snapshot(context.Context, int64) ([]sandbox.Entry, error) { return l.reports, nil }

func (l *liar) Acknowledge(_ context.Context, entries []sandbox.Entry) error {
	l.acknowledged = entries
	return nil
}

func (l *liar) Open(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(l.serves)), nil
}

func (l *liar) Restore(context.Context, []sandbox.Entry, func(sandbox.Entry) (io.ReadCloser, error)) error {
	return nil
}

func file(path, contents string) sandbox.Entry {
	sum := sha256.Sum256([]byte(contents))
	return sandbox.Entry{Path: path, Kind: sandbox.File, Size: int64(len(contents)), SHA256: fmt.Sprintf("%x", sum)}
}

func TestAGuestsPathsNeverNameAHostFile(t *testing.T) {
	root := t.TempDir()
	w, _ := newWorkspace(t, filepath.Join(root, "data"), NewTimeline(time.Now()))
	climber := file("hash", "x")
	climber.SHA256 = "../../../../escaped"
	guest := &liar{serves: "x", reports: []sandbox.Entry{
		file("../../../../escaped", "x"), file(filepath.Join(root, "absolute"), "x"), climber,
		{Path: "link", Kind: sandbox.Symlink, Target: root}, file("link/through", "x"),
	}}
	must(w.Save(t.Context(), guest, Round))

	ours := regexp.MustCompile(`^data/blobs/family/s/files/([0-9a-f]{64}\.\w+|\w+\.tree)$`)
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && (!entry.Type().IsRegular() || !ours.MatchString(name)) {
			t.Errorf("the save made %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestContentsThatBelieTheirHashAreLeftForNextTime(t *testing.T) {
	w, _ := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	guest := &liar{serves: "true and growing", reports: []sandbox.Entry{
		file("appended", "true"), file("rewritten", "fake"), file("truncated", strings.Repeat("long", 9)),
	}}
	saved := must(w.Save(t.Context(), guest, Round))
	if got := saved.Changes.Paths(); len(got) != 1 || got[0] != "appended" || len(guest.acknowledged) != 1 {
		t.Errorf("saved %v and acknowledged %v, want only the file whose start is as reported", got, guest.acknowledged)
	}
}

func TestNothingIsAcknowledgedUntilItIsCommitted(t *testing.T) {
	w, _ := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	w.Commit = func(context.Context, Timeline) error { return store.ErrUnavailable }
	guest := &liar{serves: "x", reports: []sandbox.Entry{file("a", "x")}}
	if _, err := w.Save(t.Context(), guest, Round); !errors.Is(err, store.ErrUnavailable) || guest.acknowledged != nil || w.Current().N != 0 {
		t.Errorf("got %v, acknowledged %v, at %s", err, guest.acknowledged, w.Current().ID())
	}
}

func TestANewerManifestIsRefused(t *testing.T) {
	w, blobs := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	if err := blobs.Put(t.Context(), w.Archive.manifestName("s/x"), strings.NewReader(`{"v":2}`), 7); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Archive.Tree(t.Context(), Checkpoint{Manifest: "s/x"}); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedManifestIsAnError(t *testing.T) {
	w, blobs := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	for _, text := range []string{"", `{"v":1,"entries":1}` + "\na\x00", `{"v":1,"outside":1}` + "\na\x00b\x00"} {
		if err := blobs.Put(t.Context(), w.Archive.manifestName("s/x"), strings.NewReader(text), int64(len(text))); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Archive.Tree(t.Context(), Checkpoint{Manifest: "s/x"}); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
