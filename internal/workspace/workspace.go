package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"strings"
	"time"
)

// Options describe one session's workspace.
type Options struct {
	Archive Archive
	Session string // the folder in the archive that this session writes to
	Quota   int64
	Mount   bool // the files are a host folder's, which others may change too
	Now     func() time.Time
	// Commit makes a timeline the session's. Until it has succeeded, nothing
	// relies on the blobs that were written for it.
	Commit func(context.Context, Timeline) error
	// Room, if set, says how many more bytes may be stored. Files beyond that are left out.
	Room func(context.Context) int64
	// Seed, if set, finds what the first checkpoint of a mount can build on, or nil.
	Seed func(context.Context) (*Seed, error)
}

// A Workspace keeps a timeline in step with a sandbox, whose guest measures
// changes against the current checkpoint. It has one rule: what a checkpoint
// holds can be restored, and what it leaves out is named.
//
// After any error but ErrQuota and ErrNoCheckpoint the two may disagree, and the
// sandbox must be given up. A Workspace is not safe for concurrent use.
type Workspace struct {
	Options
	timeline Timeline
	current  *state // read on first use
	lost     bool   // the current checkpoint could not be read, and counts as empty
}

// New returns the workspace whose checkpoints so far are t. It reads nothing.
func New(t Timeline, o Options) *Workspace { return &Workspace{Options: o, timeline: t} }

// Current returns the newest checkpoint.
func (w *Workspace) Current() Checkpoint { return w.timeline.Current() }

// Tree returns the current checkpoint's tree, which must not be changed.
func (w *Workspace) Tree(ctx context.Context) (Tree, error) {
	if w.current == nil {
		s, err := w.Archive.load(ctx, w.timeline.Current().Manifest, nil)
		if errors.Is(err, ErrLost) {
			s, w.lost = &state{}, true
		} else if err != nil {
			return nil, err
		}
		w.current = s
	}
	return w.current.tree, nil
}

// A draft is the next checkpoint, whose contents are stored and whose manifest is not.
type draft struct {
	Saved
	state    state
	manifest io.Reader
}

func (d *draft) manifestSize() int64 { return d.state.manifests[d.Manifest] }

func (w *Workspace) draft(origin string, tree Tree, cause Cause) *draft {
	changes := w.current.tree.ChangesTo(tree)
	c := Checkpoint{N: w.timeline.Current().N + 1, At: w.Now().UnixMilli(), Cause: cause, Changed: len(changes), Manifest: origin}
	d := &draft{Saved: Saved{Checkpoint: c, Changes: changes}, state: *w.current}
	d.state.tree = tree
	if cause == Outside {
		d.state.outside = make(map[string]int, len(w.current.outside)+len(changes))
		maps.Copy(d.state.outside, w.current.outside)
		for name := range changes {
			d.state.outside[name] = c.N
		}
	}
	d.manifest = d.state.encode(origin)
	return d
}

// add stores a draft, and commits it as the end of t.
func (w *Workspace) add(ctx context.Context, t Timeline, d *draft) (*Saved, error) {
	if err := w.Archive.Blobs.Put(ctx, w.Archive.manifestName(d.Manifest), d.manifest, d.manifestSize()); err != nil {
		return nil, err
	}
	if err := w.setTimeline(ctx, d.Manifest, t.add(d.Checkpoint)); err != nil {
		return nil, err
	}
	w.current, w.lost = new(d.state), false
	return new(d.Saved), nil
}

// record commits a checkpoint that has no new contents. It makes no older one
// give way, so that it can always be undone; the next save makes the room.
func (w *Workspace) record(ctx context.Context, tree Tree, cause Cause) (*Saved, error) {
	t, d := w.timeline, w.draft(w.newOrigin(), tree, cause)
	t.Stored += d.manifestSize()
	return w.add(ctx, t, d)
}

func (w *Workspace) setTimeline(ctx context.Context, origin string, t Timeline) error {
	t, err := w.Archive.fold(ctx, origin, t)
	if err == nil {
		err = w.Commit(ctx, t)
	}
	if err == nil {
		w.timeline = t
	}
	return err
}

func (w *Workspace) newOrigin() string { return w.Session + "/" + strings.ToLower(rand.Text()[:13]) }
