package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

// editLarge inserts a line in the middle of a file of text, and returns the bytes that its checkpoint stores.
func (b *bench) editLarge() int64 {
	before := b.blobs.bytes.Load()
	b.round(`sed -i "$(( $(wc -l < large) / 2 ))i one more line" large`)
	return b.blobs.bytes.Load() - before
}

func TestAnEditOfALargeFileStoresLittle(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`seq 3000000 > large`)
	if stored := b.editLarge(); stored > 3*maxChunk {
		t.Errorf("a line in 22 MB stored %d bytes", stored)
	}
	want := b.run(`cksum large`)
	b.restart()
	b.wantOutput(`cksum large`, strings.TrimSpace(want))
}

func TestPacksThatAreMostlyOutOfUseDoNotFillTheQuota(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.Quota = 3000
	for i := range 5 {
		saved := b.round(fmt.Sprintf(`echo %[1]d > kept%[1]d; head -c 2000 /dev/urandom > rewritten`, i))
		if saved.Notice != "" || b.timeline.Stored > b.Quota || saved.Collect != (i > 0) {
			t.Fatalf("round %d: %+v, with %d bytes stored", i, saved, b.timeline.Stored)
		}
	}
	b.restart()
	b.wantOutput(`cat kept*`, "0 1 2 3 4")
}

// neededBytes is the size of all the blobs that a workspace's checkpoints refer to.
func neededBytes(w *Workspace) (size int64) {
	for name := range must(w.Archive.References(context.Background(), w.timeline)) {
		size += must(w.Archive.Blobs.Stat(context.Background(), name)).Size
	}
	return size
}

func TestManifestsCountAgainstTheQuota(t *testing.T) {
	w, _ := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	w.Quota = 20_000
	for n := range 40 { // a byte of contents, and a manifest of long names
		w = New(w.timeline, w.Options)
		must(put(w, strings.Repeat("n", 250)+fmt.Sprint(n), "x", 0))
		if needed := neededBytes(w); needed > w.Quota {
			t.Fatalf("the checkpoints %s take %d bytes", ids(w.timeline), needed)
		}
	}
	w.Quota = 2
	must(put(w, "last", "y", 0))
	if files := len(must(w.Tree(t.Context()))); files != 41 {
		t.Errorf("with room for the contents alone, %d files were saved", files)
	}
}

// moving is a sandbox whose large files change whenever they are read.
type moving struct{ *sandbox.Sandbox }

func (moving) Open(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(strings.Repeat("x", packSize))), nil
}

func TestRepackingBesideABusyFileHarmsNoOther(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.Quota = 500 << 10
	b.round(`echo kept > kept; for f in a b; do head -c 200K /dev/urandom > $f; done`)
	want := b.run(`rm b; head -c 200K /dev/urandom > a; head -c 260K /dev/urandom > busy; cksum a kept`)
	must(b.Save(t.Context(), moving{b.sb}, Round))
	b.restart()
	if got := b.run(`cksum a kept || true`); got != want {
		t.Errorf("the files came back as %q, want %q", got, want)
	}
}

func TestHardLinksDoNotMultiplyAFilesChunks(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`truncate -s 16M a; echo end >> a; mkdir 0; for i in $(seq 20); do ln a 0/$i; done; for i in $(seq 20); do cp -al 0 $i; done`)
	if size := must(b.blobs.Stat(t.Context(), b.Archive.manifestName(b.Current().Manifest))).Size; size > 100_000 {
		t.Errorf("the manifest of 421 names of one file has %d bytes", size)
	}
	for id := range must(b.Tree(t.Context())).blobs() {
		if !must(b.Archive.References(t.Context(), b.timeline))[b.Archive.name(id)] {
			t.Errorf("%s would be collected", id)
		}
	}
	b.restart()
	b.round(`rm -r *`)
	b.rollback("")
	b.wantOutput(`stat -c '%h %s' a; tail -c 4 20/20`, "421 16777220 end")
}

func TestALongTimelineStaysShortInItsRecord(t *testing.T) {
	w, _ := newWorkspace(t, t.TempDir(), NewTimeline(time.Now()))
	for n := 1; n <= 80; n++ {
		must(put(w, "f", fmt.Sprint(n), 0))
		if n == 5 {
			w.timeline = w.timeline.Pin(1)
		}
	}
	whole := must(w.Archive.Unfold(t.Context(), w.timeline))
	if all := whole.Checkpoints; len(w.timeline.Checkpoints) > foldAt || len(all) != 51 || all[0].N != 5 || all[1].N != 31 {
		t.Errorf("the record has %s, of %s", ids(w.timeline), ids(whole))
	}
	if needed := must(w.Archive.References(t.Context(), w.timeline)); len(needed) != 2*51+1 {
		t.Errorf("%d blobs are needed, want a manifest and a pack for each checkpoint, and the list", len(needed))
	}
}

func TestASeedIsSharedButNotWhatItAloneHad(t *testing.T) {
	t.Parallel()
	b := newBench(t, sandboxenv.Folder(t))
	b.round(`head -c 1M /dev/urandom > large; echo neighbour > neighbour; echo secret > secret`)
	first := b.Current()
	b.run(`rm secret`)
	for _, kept := range []bool{true, false} {
		b.Session, b.timeline = fmt.Sprint("kept-", kept), Timeline{}
		b.Seed = func(context.Context) (*Seed, error) {
			return &Seed{first, func(context.Context) (bool, error) { return kept, nil }}, nil
		}
		saved := b.restart()
		if want := map[bool]int64{true: 10, false: 1<<20 + 10}[kept]; saved.Bytes != want || saved.Changed != 2 || b.timeline.Stored != 1<<20+10+b.current.manifests.total() {
			t.Errorf("with the seed kept %v, stored %d bytes of %d for %v", kept, saved.Bytes, b.timeline.Stored, saved.Changes.Paths())
		}
		for name := range must(b.Archive.References(t.Context(), b.timeline)) {
			if data := must(io.ReadAll(must(b.blobs.Get(t.Context(), name)))); strings.Contains(string(data), "secret") {
				t.Errorf("the new session needs %s, which has the secret", name)
			}
		}
	}
}

func put(w *Workspace, name, contents string, capacity int64) (*Saved, error) {
	return w.Put(context.Background(), name, strings.NewReader(contents), int64(len(contents)), capacity)
}

func TestPutNeedsASandboxOnlyForOddCases(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`mkdir dir; ln -s dir link; echo 1 | tee run locked; chmod 755 run; chmod 444 locked; ln run twin`)
	for _, name := range []string{"dir", "link", "link/f", "run/f", "locked", strings.Repeat("n", 256)} {
		if _, err := put(b.Workspace, name, "x", 0); !errors.Is(err, ErrNeedsSandbox) {
			t.Errorf("%.20s: got %v", name, err)
		}
	}
	if _, err := put(b.Workspace, "big", strings.Repeat("a", 1<<20), 1<<20); !errors.Is(err, ErrNeedsSandbox) {
		t.Errorf("a file that may not fit: got %v", err)
	}
	must(put(b.Workspace, "dir/new/large", strings.Repeat("a", 1<<20), 2<<20))
	must(put(b.Workspace, "run", "2\n", 2<<20))
	b.restart()
	b.wantOutput(`wc -c < dir/new/large; cat run twin; stat -c %a run`, "1048576 2 1 755")
}

func TestManySmallFilesTakeFewBlobs(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`head -c 3000000 /dev/urandom | split -a 3 -b 1000`)
	b.restart()
	if puts, gets := b.blobs.puts.Load(), b.blobs.gets.Load(); puts != 4 || gets != 4 {
		t.Errorf("3,000 files took %d writes and %d reads, want three packs and a manifest", puts, gets)
	}
	b.wantOutput(`cat * | wc -c`, "3000000")
}

// BenchmarkAgainstTar saves and restores 50,000 files of 1 KB, and has tar do the
// same in the same sandbox, to and from a file in memory.
func BenchmarkAgainstTar(b *testing.B) {
	var save, restore, create, extract time.Duration
	timed := func(total *time.Duration, work func()) {
		began := time.Now()
		work()
		*total += time.Since(began)
	}
	for b.Loop() {
		w := newBench(b, "")
		w.run(`for d in $(seq 500); do mkdir $d; head -c 100000 /dev/urandom | (cd $d; split -b 1000); done`)
		timed(&create, func() { w.run(`tar cf /tmp/all.tar .`) })
		w.run(`rm -r *`)
		timed(&extract, func() { w.run(`tar xf /tmp/all.tar`) })
		timed(&save, func() { must(w.Save(b.Context(), w.sb, Round)) })
		empty := sandboxenv.Acquire(b, w.pool, sandbox.Claim{Session: "empty"})
		timed(&restore, func() { must(New(w.timeline, w.Options).Fill(b.Context(), empty)) })
		check(w.pool.Close())
	}
	b.ReportMetric(save.Seconds()/float64(b.N), "save-s")
	b.ReportMetric(restore.Seconds()/float64(b.N), "restore-s")
	b.ReportMetric(save.Seconds()/create.Seconds(), "save/tar")
	b.ReportMetric(restore.Seconds()/extract.Seconds(), "restore/tar")
}

// BenchmarkEditOfALargeFile inserts a line into 200 MB of text.
func BenchmarkEditOfALargeFile(b *testing.B) {
	w := newBench(b, sandboxenv.Folder(b))
	w.round(`seq 24000000 > large`)
	var most int64
	for b.Loop() {
		most = max(most, w.editLarge())
	}
	b.ReportMetric(float64(most)/1e6, "most-stored-MB")
}
