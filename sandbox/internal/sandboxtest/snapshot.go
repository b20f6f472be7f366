package sandboxtest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
)

// A tree is a workspace as the proxy would store it.
type tree map[string]sandbox.Entry

// blobs holds contents by their hash.
type blobs map[string][]byte

func (s blobs) open(e sandbox.Entry) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s[e.SHA256])), nil
}

// checkpoint folds a snapshot into t and the store, and returns the paths that changed.
func (b box) checkpoint(t tree, store blobs) string {
	b.Helper()
	changes, err := b.Snapshot(b.Context(), 0)
	b.must(err)
	var paths []string
	for _, e := range changes {
		paths = append(paths, e.Path)
		t[e.Path] = e
		switch e.Kind {
		case sandbox.Removed:
			delete(t, e.Path)
		case sandbox.File:
			r, err := b.Open(b.Context(), e.Path)
			b.must(err)
			store[e.SHA256], err = io.ReadAll(r)
			b.must(errors.Join(err, r.Close()))
			b.equal(fmt.Sprintf("%x", sha256.Sum256(store[e.SHA256])), e.SHA256)
		}
	}
	b.must(b.Acknowledge(b.Context(), changes))
	return strings.Join(paths, " ")
}

// changesTo lists what turns t into another tree.
func (t tree) changesTo(other tree) (changes []sandbox.Entry) {
	for path := range t {
		if _, kept := other[path]; !kept {
			changes = append(changes, sandbox.Entry{Path: path, Kind: sandbox.Removed})
		}
	}
	for path, e := range other {
		if t[path] != e {
			changes = append(changes, e)
		}
	}
	return changes
}

// randomTree draws from few names, so that two trees clash at many paths.
func randomTree(random *rand.Rand, store blobs) tree {
	t := tree{}
	var fill func(prefix string, depth int)
	fill = func(prefix string, depth int) {
		for _, name := range []string{"a", "a.b", "line\nbreak", "\xff"} {
			e := sandbox.Entry{Path: prefix + name}
			switch random.IntN(4 + depth) {
			case 0, 1:
				e.Kind, e.Mode = sandbox.Dir, pick[fs.FileMode](random, 0o755, 0o700, 0o555, 0o300, 0)
				fill(e.Path+"/", depth+2)
			case 2:
				contents := bytes.Repeat([]byte{byte(random.IntN(256))}, pick(random, 0, 1, 1, 70_000))
				e.Kind, e.Mode = sandbox.File, pick[fs.FileMode](random, 0o644, 0o755, 0o400, 0)
				e.Size, e.SHA256 = int64(len(contents)), fmt.Sprintf("%x", sha256.Sum256(contents))
				store[e.SHA256] = contents
			case 3:
				e.Kind, e.Target = sandbox.Symlink, pick(random, "/tmp/outside", "..", "a", "/workspace/a.b")
			default:
				continue
			}
			t[e.Path] = e
		}
	}
	fill("", 0)
	return t
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

var snapshotRows = map[string]func(box){
	"a wiped workspace comes back byte for byte": func(b box) {
		b.proveIsolation()
		b.sh(`mkdir -p a/empty many; head -c 700000 /dev/urandom >a/data; echo 'echo hi' >run; chmod 751 run; ln -s a/data link; touch many/{1..300}`)
		const describe = `find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs cat | sha256sum`
		before, saved, store := b.sh(describe), tree{}, blobs{}
		b.checkpoint(saved, store)

		b.py(`import os; os.system("rm -rf /workspace/*")`)
		wiped := maps.Clone(saved)
		b.checkpoint(wiped, store)
		b.equal(fmt.Sprint(wiped), "map[]")
		b.must(b.Restore(b.Context(), wiped.changesTo(saved), store.open))
		b.equal(b.sh(describe), before)
		b.equal(b.checkpoint(saved, store), "")
	},

	"any tree can be restored over any other": func(b box) {
		b.sh("mkdir /tmp/outside")
		random, store, current := rand.New(rand.NewPCG(1, 2)), blobs{}, tree{}
		for round := range 5 + b.scaled(40) {
			next := randomTree(random, store)
			b.must(b.Restore(b.Context(), current.changesTo(next), store.open))
			b.equal(b.checkpoint(tree{}, store), "")

			b.must(b.Acknowledge(b.Context(), next.changesTo(nil))) // so that all is reported anew
			current = tree{}
			b.checkpoint(current, blobs{})
			if !maps.Equal(current, next) {
				b.Fatalf("round %d: the workspace still needs %v", round, current.changesTo(next))
			}
		}
		b.equal(b.sh("find /tmp/outside -mindepth 1"), "")
	},

	"a restore replaces a link that is in its way": func(b box) {
		saved, store := tree{}, blobs{}
		b.sh("mkdir /tmp/outside dir; echo kept | tee dir/gone /tmp/outside/gone >dir/file")
		b.checkpoint(saved, store)
		b.sh("rm -r dir; ln -s /tmp/outside dir")
		b.must(b.Restore(b.Context(), []sandbox.Entry{saved["dir/file"], {Path: "dir/gone", Kind: sandbox.Removed}}, store.open))
		b.equal(b.sh("echo /tmp/outside/*; cat dir/file"), "/tmp/outside/gone\nkept")
	},

	"a snapshot has what changed, however quickly": func(b box) {
		t, store := tree{}, blobs{}
		b.sh("mkdir dir; touch dir/a dir/b; mkfifo fifo")
		b.equal(b.checkpoint(t, store), "dir dir/a dir/b")
		b.py("import os\nf = os.open('dir/a', os.O_WRONLY)")
		for i := range 5 + b.scaled(50) {
			b.py(fmt.Sprintf("os.pwrite(f, b'%02d', 0); os.utime(f, (0, 0))", i))
			b.equal(b.checkpoint(t, store), "dir/a")
		}
		b.sh("touch dir/a; chmod 600 dir/b")
		b.equal(b.checkpoint(t, store), "dir/b")

		b.sh("rm -r dir")
		unacknowledged, err := b.Snapshot(b.Context(), 0)
		b.must(err)
		b.must(b.Acknowledge(b.Context(), slices.Delete(unacknowledged, 0, 1)))
		b.equal(b.checkpoint(t, store), "dir")
	},

	"a workspace over the quota is refused before it is read": func(b box) {
		b.sh("truncate -s 1T sparse")
		if _, err := b.Snapshot(b.Context(), 1<<30); !errors.Is(err, sandbox.ErrTooLarge) {
			b.Errorf("got %v, want ErrTooLarge", err)
		}
	},

	"a scan carries small files, knows hard links and names what it leaves out": func(b box) {
		b.sh("echo small >a; ln a b; head -c 2000 /dev/zero >large; truncate -s 1T huge; mkfifo pipe")
		var got []string
		b.must(b.Scan(b.Context(), sandbox.ScanOptions{Quota: 1 << 20, Inline: 1000}, func(e sandbox.Entry, contents []byte) error {
			got = append(got, fmt.Sprintf("%s=%s%s%s", e.Path, contents, e.Link, e.Reason))
			return nil
		}))
		b.equal(strings.Join(got, " "), "a=small\n b=a huge=quota large= pipe=special")

		b.must(b.AcknowledgeScan(b.Context(), []sandbox.Entry{{Path: "large", Kind: sandbox.Omitted, Reason: sandbox.Busy}}))
		got = nil
		b.must(b.Scan(b.Context(), sandbox.ScanOptions{Quota: 1 << 20}, func(e sandbox.Entry, _ []byte) error {
			got = append(got, e.Path)
			return nil
		}))
		b.equal(strings.Join(got, " "), "large")
	},

	"a restore makes hard links and holes, and goes on past a failure": func(b box) {
		store := blobs{"": make([]byte, 8<<20)}
		file := sandbox.Entry{Path: "holes", Kind: sandbox.File, Mode: 0o666, Size: 8 << 20, SHA256: strings.Repeat("0", 64)}
		twin, impossible := file, file
		twin.Path, twin.Link, impossible.Path = "twin", file.Path, strings.Repeat("a", 300)
		err := b.Restore(b.Context(), []sandbox.Entry{file, twin, impossible}, func(sandbox.Entry) (io.ReadCloser, error) { return store.open(sandbox.Entry{}) })
		if partial, ok := errors.AsType[*sandbox.RestoreError](err); !ok || !slices.Equal(partial.Paths, []string{impossible.Path}) {
			b.Errorf("got %v", err)
		}
		b.equal(b.sh("find twin -printf '%n %m %s'"), "2 666 8388608")
		if !b.onGVisor() { // which reports no holes
			b.equal(b.sh("find twin -printf %b"), "0")
		}
	},

	"processes can be frozen, and stopped after a grace": func(b box) {
		b.sh(`(trap 'echo flushed >last; exit' TERM; while :; do echo >>log; done) & until test -s log; do :; done`)
		size := func() int64 {
			e, err := b.Stat(b.Context(), sandbox.Path{Name: "log"})
			b.must(err)
			return e.Size
		}
		thaw, err := b.Freeze(b.Context())
		b.must(err)
		frozen := size()
		b.sh("for i in {1..2000}; do :; done")
		b.equal(fmt.Sprint(size()), fmt.Sprint(frozen))
		thaw()
		testenv.Eventually(b, "the writer to go on", func() bool { return size() > frozen })

		b.must(b.Stop(b.Context(), time.Minute))
		b.equal(b.sh("cat last; trap '' TERM; setsid sleep 999 &"), "flushed")
		b.must(b.Stop(b.Context(), time.Millisecond))
		b.equal(b.sleepers(), "")
	},

	"an abandoned download spoils nothing": func(b box) {
		b.sh("head -c 5M /dev/zero >big")
		for range 8 {
			r, err := b.Open(b.Context(), "big")
			b.must(err)
			b.must(r.Close())
		}
		b.equal(b.checkpoint(tree{}, blobs{}), "big")
	},
}
