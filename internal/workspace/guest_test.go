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

func (l *liar) Scan(_ context.Context, _ sandbox.ScanOptions, visit func(sandbox.Entry, []byte) error) error {
	for _, e := range l.reports {
		if err := visit(e, []byte(l.serves)[:min(int(e.Size), len(l.serves))]); err != nil {
			return err
		}
	}
	return nil
}

func (l *liar) AcknowledgeScan(ctx context.Context, _ []sandbox.Entry) error {
	return l.Acknowledge(ctx, l.reports)
}

func (l *liar) Freeze(context.Context) (func(), error)    { return func() {}, nil }
func (l *liar) Stop(context.Context, time.Duration) error { return nil }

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

	ours := regexp.MustCompile(`^data/blobs/family/s/files/\w+\.(\d+|tree)$`)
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

func TestContentsThatBelieTheirHashAreLeftOutAndNamed(t *testing.T) {
	for _, padding := range []string{"", strings.Repeat("large ", smallFile)} {
		w, _ := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
		guest := &liar{serves: padding + "true and growing", reports: []sandbox.Entry{
			file("appended", padding+"true"), file("rewritten", padding+"fake"), file("truncated", padding+strings.Repeat("long", 9)),
		}}
		saved := must(w.Save(t.Context(), guest, Round))
		if got := saved.Changes.saved().Paths(); len(got) != 1 || got[0] != "appended" || !strings.Contains(saved.Notice, "rewritten, truncated (it was being written)") {
			t.Errorf("saved %v and said %q, want only the file whose start is as reported", got, saved.Notice)
		}
		if stored := len(must(storedNames(w))); stored != len(saved.Changes.blobs())+1 {
			t.Errorf("%d blobs are left, for a manifest and %v", stored, saved.Changes.blobs())
		}
	}
}

func storedNames(w *Workspace) (names []string, _ error) {
	for info, err := range w.Archive.Blobs.List(context.Background(), w.Archive.Prefix) {
		if err != nil {
			return nil, err
		}
		names = append(names, info.Name)
	}
	return names, nil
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
	if err := blobs.Put(t.Context(), w.Archive.manifestName("s/x"), strings.NewReader(`{"v":3}`), 7); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Archive.Tree(t.Context(), Checkpoint{Manifest: "s/x"}); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedManifestIsAnError(t *testing.T) {
	w, blobs := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	for _, text := range []string{"", `{"v":1,"entries":1}` + "\na\x00", `{"v":1,"outside":1}` + "\na\x00b\x00", `{"v":2,"crc":1}`} {
		if err := blobs.Put(t.Context(), w.Archive.manifestName("s/x"), strings.NewReader(text), int64(len(text))); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Archive.Tree(t.Context(), Checkpoint{Manifest: "s/x"}); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
