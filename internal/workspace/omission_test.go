package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func (b *bench) wantSaid(saved *Saved, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if saved == nil || !strings.Contains(saved.Notice, part) {
			b.Fatalf("got %+v, want a notice with %q", saved, part)
		}
	}
}

func (b *bench) wantOutput(script, want string) {
	b.Helper()
	if got := strings.Join(strings.Fields(b.run(script)), " "); got != want {
		b.Errorf("%s gave %q, want %q", script, got, want)
	}
}

// The writer keeps each pair of files equal, except between two of its writes.
const busyWriter = `
import os
pairs = [[os.open(f"{size}{side}", os.O_CREAT | os.O_RDWR) for side in "ab"] for size in ("small", "large")]
for f in pairs[1]: os.pwrite(f, os.urandom(4 << 20), 0)
for n in range(1, 10**9):
    for pair in pairs:
        for f in pair: os.pwrite(f, b"%09d\n" % n, 0)
    if n == 1: open("/tmp/started", "w").close()
`

func TestFilesThatAreBeingWrittenAreSavedAsOfOneMoment(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	b := newBench(t, "")
	for _, save := range []func() (*Saved, error){
		func() (*Saved, error) { return b.Save(t.Context(), b.sb, Round) },
		func() (*Saved, error) { return b.SaveLast(t.Context(), b.sb) },
	} {
		b.run("python3 -S -c '" + busyWriter + "' >/dev/null 2>&1 & until test -e /tmp/started -a -s smallb; do sleep 0.01; done")
		if saved := must(save()); saved.Notice != "" || b.restart() != nil {
			t.Fatalf("not all was saved: %s", saved.Notice)
		}
		b.wantOutput(`n=$(head -qn1 small? large? | sort -n); echo $(( 10#$(tail -n1 <<<"$n") - 10#$(head -n1 <<<"$n") <= 1 )) $(cat large? | wc -c); rm *`, "1 8388608")
	}
}

func TestWhatFitsByHardLinksAndHolesFitsAgain(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`mkdir a; yes | head -c 30M > a/f; for i in $(seq 9); do cp -al a copy$i; done; truncate -s 260M holes; echo end >> holes`)
	if repair := b.restart(); repair != nil {
		t.Fatal(repair.Notice)
	}
	b.wantOutput(`stat -c %h copy9/f; tail -c 4 holes; du -sm . | cut -f1`, "10 end 31")
}

func TestWhatIsLeftOutIsSaidAgainWhenItIsLost(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.Quota = 1000
	b.round(`echo old > grows; echo kept > kept`)
	saved := b.round(`yes | head -c 2000 | tee grows > 'new
line'; mkfifo pipe; mkdir deep; cd deep; for i in $(seq 17); do d=$(printf %0250d $i); mkdir $d; cd $d; done`)
	b.wantSaid(saved, "not saved", `grows, "new\nline" (the workspace is over sessions.quota)`, "pipe (a socket", "longer than 4,095 bytes")
	if again := b.round(`:`); again != nil {
		t.Errorf("with no change, saved %v", again.Changes)
	}
	b.wantSaid(b.restart(), "could not be restored", "grows", "pipe")
	b.wantOutput(`cat grows kept; ls`, "old kept deep grows kept")
	if again := b.restart(); again != nil {
		t.Errorf("it was said twice: %s", again.Notice)
	}
}

func TestAFolderOfTooManyFilesIsLeftOut(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	saved := b.round(`mkdir -p app/modules/0; echo kept > app/main; cd app/modules; (cd 0; touch $(seq 1000)); for i in $(seq 100); do cp -al 0 $i; done`)
	b.wantSaid(saved, ": app/modules (the workspace has over 100,000")
	if rewind := b.rollback(""); !strings.Contains(rewind.Notice, "cannot be brought back: app/modules") {
		t.Errorf("the rollback says %s", rewind)
	}
	b.wantOutput(`ls`, "")
}

func TestFilesBeyondTheRoomWaitForIt(t *testing.T) {
	t.Parallel()
	b, room := newBench(t, ""), int64(100)
	b.Room = func(context.Context) int64 { return room }
	b.wantSaid(b.round(`echo small > small; head -c 1M /dev/urandom > large; head -c 200 /dev/urandom > medium`), "large, medium (the storage")
	room = 2 << 20
	if saved := b.round(`:`); saved.Bytes != 1<<20+200 || saved.Notice != "" {
		t.Errorf("stored %d bytes and said %q", saved.Bytes, saved.Notice)
	}
}

func (b *bench) blobFile(e Entry) string {
	return filepath.Join(b.dataDir, "blobs", b.Archive.name(slices.Collect(e.chunks)[0].blob))
}

func check(err error) { must(0, err) }

func TestDamageCostsOnlyWhatIsDamagedOnce(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	tree := b.round(`echo 1 > flipped; echo 2 > neighbour; head -c 1M /dev/urandom > missing; ln missing twin`).Changes
	check(os.WriteFile(b.blobFile(tree["flipped"]), []byte("X\n2\n"), 0o600))
	check(os.Remove(b.blobFile(tree["missing"])))
	if _, err := b.Archive.Open(t.Context(), tree["flipped"]); !errors.Is(err, ErrLost) {
		t.Errorf("opening a damaged file gave %v", err)
	}
	b.wantSaid(b.restart(), "flipped, missing, twin (its saved copy is missing or damaged)")
	b.wantFiles("./neighbour:2")
	if again := b.restart(); again != nil {
		t.Errorf("it was said twice: %s", again.Notice)
	}

	b.round(`echo newer | tee flipped neighbour`)
	if rewind := b.rollback("c1"); !strings.Contains(rewind.Notice, "not put back: flipped, missing, twin") {
		t.Errorf("the rollback says %s", rewind)
	}
	b.wantFiles("./flipped:newer ./neighbour:2")
}

func TestALostCheckpointFallsBackOnAnOlderOne(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`echo 1 > f`)
	last := b.round(`echo 2 > f`)
	check(b.blobs.Delete(t.Context(), b.Archive.manifestName(last.Manifest)))
	b.wantSaid(b.restart(), "those of checkpoint c1")
	b.wantFiles("./f:1")
	if _, err := b.Rollback(t.Context(), b.sb, "c2"); !errors.Is(err, ErrNoCheckpoint) {
		t.Errorf("a rollback to it gave %v", err)
	}
	if needed, err := b.Archive.References(t.Context(), b.timeline); !errors.Is(err, ErrLost) || len(needed) != 4 {
		t.Errorf("the checkpoints need %v, %v", needed, err)
	}

	check(os.RemoveAll(filepath.Join(b.dataDir, "blobs")))
	b.wantSaid(b.restart(), "starts empty")
	b.round(`echo 3 > f`)
}

func TestALiveSandboxMakesUpForLostBlobs(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	tree := b.round(`echo 1 > a`).Changes
	check(os.Remove(b.blobFile(tree["a"])))
	must(b.SaveLast(t.Context(), b.sb))
	b.restart()
	b.wantFiles("./a:1")

	check(os.RemoveAll(filepath.Join(b.dataDir, "blobs")))
	b.Workspace = New(b.timeline, b.Options)
	b.wantSaid(b.round(`echo 2 > b`), "saved again")
	b.restart()
	b.wantFiles("./a:1 ./b:2")
}

func TestWhatANewSandboxHasNoRoomForIsNamed(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.round(`yes | head -c 3M > a; echo kept > b`)
	small := sandboxenv.Limits
	small.Workspace = 2 << 20
	b.pool = sandboxenv.PoolOn(t, sandboxenv.Native(t, small), sandbox.Options{})
	b.wantSaid(b.restart(), "a (it does not fit")
	b.wantFiles("./b:kept")
}

func TestRollbackOnAMountLeavesAloneWhatIsNotSaved(t *testing.T) {
	t.Parallel()
	b := newBench(t, sandboxenv.Folder(t))
	b.Quota = 10_000
	before := b.round(`printf 'secret\nbuild/\noutputs' > .gitignore; mkdir secret outputs; echo 1 | tee secret/key source outputs/o`)
	b.wantSaid(before, "rollback won't touch them: secret (git ignores it).")
	b.wantSaid(b.round(`echo build/ > .gitignore; mkdir -p new/build; echo 2 | tee source new/source new/build/o; yes '' | head -c 20000 > huge`), "huge", "new/build")

	b.wantSaid(&Saved{Notice: b.rollback(before.ID()).Notice}, "secret/key", "huge", "new/build")
	b.run(`rm huge .gitignore`)
	b.wantFiles("./new/build/o:2 ./outputs/o:1 ./secret/key:1 ./source:1")
}

func TestAMountLeavesOutJustWhatGitIgnores(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	b := newBench(t, sandboxenv.Folder(t))
	b.round(`git init -q .; echo excluded >> .git/info/exclude
printf '%s\n' '# note' '*.o' '!keep.o' /top 'dir/' 'a/*.c' '**/any/x' 'in/**' '!in/x' '{b,c}' 'sp ' 'q\ ' '\#h' '[0-9]?' logs index 'a/**/z' $'crlf\r' > .gitignore
for d in . a a/b a/b/any in any sub sub/dir; do mkdir -p $d; (cd $d; touch f.o keep.o top f.c x z b.c '{b,c}' c sp 'q ' q '#h' 1a 1ab excluded crlf); done
touch a/dir; printf '!f.o\n/x\n' > sub/.gitignore`)
	var saved []string
	for name, e := range must(b.Tree(t.Context())) {
		if inGit := strings.HasPrefix(name, ".git/"); inGit && e.Omitted != "" {
			t.Errorf("%s is left out", name)
		} else if !inGit && e.Kind == File {
			saved = append(saved, name)
		}
	}
	want := strings.Split(strings.TrimSuffix(b.run(`git -c safe.directory='*' ls-files --others --exclude-standard`), "\n"), "\n")
	if slices.Sort(saved); !slices.Equal(saved, want) {
		t.Errorf("saved\n%q\nand git has\n%q", saved, want)
	}
}
