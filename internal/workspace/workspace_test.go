package workspace

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

// bench is a workspace in real sandboxes.
type bench struct {
	testing.TB
	*Workspace
	pool    *sandbox.Pool
	blobs   *countedBlobs
	mount   string
	dataDir string
	sb      *sandbox.Sandbox
	starts  int
}

type countedBlobs struct {
	blob.Store
	puts, bytes, gets atomic.Int64
}

func (c *countedBlobs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	c.gets.Add(1)
	return c.Store.Get(ctx, name)
}

func (c *countedBlobs) Put(ctx context.Context, name string, r io.Reader, size int64) error {
	c.puts.Add(1)
	c.bytes.Add(size)
	return c.Store.Put(ctx, name, r, size)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorkspace(t testing.TB, dataDir string, timeline Timeline) (*Workspace, *countedBlobs) {
	blobs := &countedBlobs{Store: must(blob.Open(t.Context(), "", dataDir))}
	return New(timeline, Options{
		Archive: Archive{blobs, "family/"}, Session: "s", Quota: 1 << 30, Mount: len(timeline.Checkpoints) == 0, Now: time.Now,
		Commit: func(context.Context, Timeline) error { return nil },
	}), blobs
}

func newBench(t testing.TB, mount string) *bench {
	b := &bench{TB: t, pool: sandboxenv.Pool(t, sandbox.Options{}), mount: mount}
	timeline := NewTimeline(time.Now())
	if mount != "" {
		timeline = Timeline{}
	}
	b.dataDir = t.TempDir()
	b.Workspace, b.blobs = newWorkspace(t, b.dataDir, timeline)
	b.restart()
	return b
}

// restart forgets all but the timeline, as a move to another replica does.
func (b *bench) restart() *Saved {
	b.Helper()
	b.pool.Discard(fmt.Sprint(b.starts))
	b.starts++
	sb, _, err := b.pool.Acquire(b.Context(), sandbox.Claim{Session: fmt.Sprint(b.starts), Mount: b.mount})
	if err != nil {
		b.Fatal(err)
	}
	b.sb, b.Workspace = sb, New(b.timeline, b.Options)
	// These tests remove files, so first see that the host's are out of reach.
	b.run(fmt.Sprintf(`test "$PWD" = /workspace && ! test -e %q`, b.TempDir()))
	return must(b.Fill(b.Context(), sb))
}

func (b *bench) run(script string) string {
	b.Helper()
	out, err := b.sb.Run(b.Context(), sandbox.Command{Script: script, Fresh: true, MaxOutput: 1 << 20, Timeout: time.Minute})
	if err != nil || out.ExitStatus != 0 {
		b.Fatalf("%.80s: %v, %+v", script, err, out)
	}
	return out.Text
}

func (b *bench) round(script string) *Saved {
	b.Helper()
	b.run(script)
	return must(b.Save(b.Context(), b.sb, Round))
}

func (b *bench) rollback(id string) Rewind { return must(b.Rollback(b.Context(), b.sb, id)) }

func (b *bench) wantFiles(want string) {
	b.Helper()
	if got := strings.Join(strings.Fields(b.run(`grep -r '' . | sort`)), " "); got != want {
		b.Errorf("the files are %q, want %q", got, want)
	}
}

//go:embed testdata/trees.py
var trees string

func (b *bench) python(arg any) string {
	return b.run(fmt.Sprintf("python3 -S - %v <<'END'\n%s\nEND", arg, trees))
}

// The oracle is Python's own view of the files, which shares no code with the guest.
func TestRandomTreesComeBackExactly(t *testing.T) {
	testenv.Need(t, "python3")
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			b, rng := newBench(t, ""), rand.New(rand.NewPCG(seed, 1))
			seen := map[string]string{b.Current().ID(): b.python("list")}
			for step := range 20 {
				want := seen[b.Current().ID()]
				switch rng.IntN(5) {
				case 0:
					b.restart()
				case 1:
					all := must(b.Archive.Unfold(t.Context(), b.timeline)).Checkpoints
					id := all[rng.IntN(len(all))].ID()
					want = seen[id]
					b.rollback(id)
				default:
					want = b.python(rng.Uint32())
					must(b.Save(t.Context(), b.sb, Round))
				}
				seen[b.Current().ID()] = want
				if got := b.python("list"); got != want {
					t.Fatalf("step %d: the workspace is\n%s\nwant\n%s", step, got, want)
				}
				if saved := must(b.Save(t.Context(), b.sb, Round)); saved != nil {
					t.Fatalf("step %d: nothing changed, yet %v was saved", step, saved.Changes)
				}
			}
		})
	}
}

func TestRandomTreesUnderStrainComeBackOrAreNamed(t *testing.T) {
	testenv.Need(t, "python3")
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			b, rng := newBench(t, ""), rand.New(rand.NewPCG(seed, 2))
			for range 8 {
				b.python(rng.Uint32())
			}
			b.Quota = 200_000 << rng.IntN(5)
			b.run(`mkfifo pipe; (while :; do seq $RANDOM > rewritten; echo $RANDOM >> appended; done) >/dev/null 2>&1 &`)
			must(b.Save(t.Context(), b.sb, Round))
			must(b.SaveLast(t.Context(), b.sb))

			named := Tree{}
			for _, paths := range must(b.Tree(t.Context())).omissions() {
				for _, name := range paths {
					named[name] = Entry{}
				}
			}
			allElse := func() string {
				check(b.sb.Restore(t.Context(), named.forGuest(), nil))
				return b.python("list")
			}
			want := allElse()
			b.wantSaid(b.restart(), "pipe (a socket")
			if got := allElse(); got != want {
				t.Errorf("without %q, the workspace is\n%s\nwant\n%s", named.Paths(), got, want)
			}
		})
	}
}

func TestOnlyNewContentsAreStored(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`for i in $(seq 200); do echo $i > f$i; done`)
	puts, bytes := b.blobs.puts.Load(), b.blobs.bytes.Load()
	saved := b.round(`echo changed > f7; cp f7 twin; mv f8 moved; chmod 600 f9`)
	if saved.Bytes != 8 || b.blobs.puts.Load()-puts != 2 || b.blobs.bytes.Load()-bytes > 1024 {
		t.Errorf("stored %d bytes of contents, in all %d blobs of %d bytes; want one file and a short manifest",
			saved.Bytes, b.blobs.puts.Load()-puts, b.blobs.bytes.Load()-bytes)
	}
	b.restart()
	if got := b.run(`cat f7 twin moved f200; ls | wc -l`); got != "changed\nchanged\n8\n200\n201\n" {
		t.Errorf("restored %q", got)
	}
}

func TestBareRollbackUndoesTheLastRoundOrRollback(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	if _, err := b.Rollback(t.Context(), b.sb, ""); !errors.Is(err, ErrNoCheckpoint) {
		t.Fatalf("with nothing to undo: %v", err)
	}
	b.round(`echo 1 > a`)
	b.round(`echo 2 > a; mkdir uploads; echo 2 > uploads/made`)
	b.run(`echo 3 > uploads/sent`)
	must(b.Save(t.Context(), b.sb, Upload))

	b.rollback("")
	b.wantFiles("./a:1 ./uploads/sent:3")
	b.rollback("")
	b.wantFiles("./a:2 ./uploads/made:2 ./uploads/sent:3")

	b.run(`echo unsaved > a`)
	rewind := b.rollback("c0")
	b.wantFiles("")
	b.rollback(rewind.Undo)
	b.wantFiles("./a:unsaved ./uploads/made:2 ./uploads/sent:3")

	if _, err := b.Rollback(t.Context(), b.sb, "c99"); !errors.Is(err, ErrNoCheckpoint) || !strings.Contains(err.Error(), "c1 (round)") {
		t.Errorf("an unknown checkpoint should list the known ones: %v", err)
	}
}

func TestRollbackOnAMountSparesWhatOthersChanged(t *testing.T) {
	t.Parallel()
	folder := sandboxenv.Folder(t)
	b := newBench(t, folder)
	before := b.round(`echo 1 | tee ours theirs`)
	b.round(`echo 2 | tee ours theirs; mkdir new; echo 2 > new/ours`)
	for _, name := range []string{"theirs", "new/theirs"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("3\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	b.restart()
	b.wantFiles("./new/ours:2 ./new/theirs:3 ./ours:2 ./theirs:3")

	rewind := b.rollback(before.ID())
	b.wantFiles("./new/theirs:3 ./ours:1 ./theirs:3")
	if !slices.Equal(rewind.Changed, []string{"new/ours", "ours"}) || !slices.Equal(rewind.Refused, []string{"new/theirs", "theirs"}) {
		t.Errorf("the rollback says %s", rewind)
	}
}

func TestQuotaDropsOldCheckpointsAndThenLeavesFilesOut(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.Quota = 2500
	for range 4 {
		b.round(`head -c 1000 /dev/urandom > f`)
	}
	if got := ids(b.timeline); got != "c0 c3 c4" || b.timeline.Stored != neededBytes(b.Workspace) {
		t.Errorf("kept %s in %d bytes, want c0 c3 c4 in %d", got, b.timeline.Stored, neededBytes(b.Workspace))
	}
	saved := b.round(`head -c 2000 /dev/urandom > g; echo small > h; truncate -s 1T sparse`)
	if saved.Bytes != 6 || !strings.Contains(saved.Notice, "g, sparse (the workspace is over sessions.quota)") {
		t.Fatalf("stored %d bytes and said %q", saved.Bytes, saved.Notice)
	}
	if saved := b.round(`rm f sparse`); len(saved.Changes) != 3 || saved.Bytes != 2000 || saved.Notice != "" {
		t.Errorf("back within the quota, saved %v", saved.Changes)
	}
}

func ids(t Timeline) string {
	var all []string
	for _, c := range t.Checkpoints {
		all = append(all, c.ID())
	}
	return strings.Join(all, " ")
}

func TestSymlinksNeverReachTheHost(t *testing.T) {
	t.Parallel()
	host := sandboxenv.Folder(t)
	secret := filepath.Join(host, "secret")
	if err := os.WriteFile(secret, []byte("host"), 0o666); err != nil {
		t.Fatal(err)
	}
	b := newBench(t, sandboxenv.Folder(t))
	plain := b.round(`mkdir dir; echo guest | tee file dir/secret`)
	links := b.round(fmt.Sprintf(`rm -r dir file; ln -s %q dir; ln -s %q file`, host, secret))
	if links.Bytes != 0 || links.Changes["file"].Target != secret {
		t.Errorf("links were not saved as links: %+v", links)
	}
	b.rollback(plain.ID())
	b.wantFiles("./dir/secret:guest ./file:guest")
	if got := must(os.ReadFile(secret)); string(got) != "host" {
		t.Errorf("the host's file now holds %q", got)
	}
}

// BenchmarkCheckpoint saves one changed file among 10,000. "cold" is a request's
// first checkpoint, which also reads the manifest.
func BenchmarkCheckpoint(b *testing.B) {
	w := newBench(b, "")
	w.round(`for d in $(seq 100); do mkdir $d; for f in $(seq 100); do echo "$d $f" > $d/$f; done; done`)
	for _, name := range []string{"cold", "warm"} {
		b.Run(name, func(b *testing.B) {
			puts, bytes := w.blobs.puts.Load(), w.blobs.bytes.Load()
			for b.Loop() {
				b.StopTimer()
				w.run(`head -c 1000 /dev/urandom > 50/50`)
				if name == "cold" {
					w.Workspace = New(w.timeline, w.Options)
				}
				b.StartTimer()
				if saved := must(w.Save(b.Context(), w.sb, Round)); saved.Changed != 1 || saved.Bytes != 1000 {
					b.Fatalf("saved %+v, want that file alone", saved)
				}
			}
			b.ReportMetric(float64(w.blobs.puts.Load()-puts)/float64(b.N), "blobs/op")
			b.ReportMetric(float64(w.blobs.bytes.Load()-bytes)/float64(b.N), "stored-B/op")
		})
	}
}
