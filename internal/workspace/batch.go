package workspace

import (
	"context"
	"errors"
	"maps"

	"toolgate/sandbox"
)

// A batch is one save: what a guest has reported, with its contents stored.
type batch struct {
	*Workspace
	guest    Guest
	out      *writer
	base     Tree            // what the guest measures against
	changes  Tree            // as they can be recorded
	replaced map[string]bool // blobs whose contents are to be stored again
}

func (w *Workspace) newBatch(ctx context.Context, guest Guest, base Tree) *batch {
	return &batch{Workspace: w, guest: guest, out: w.newWriter(ctx), base: base, replaced: map[string]bool{}}
}

// gather reads the changes. If a file moves meanwhile, it reads them again with
// the sandbox's processes suspended, and gets what a power cut would have left.
func (b *batch) gather(ctx context.Context) error {
	if err := b.read(ctx); err != nil || len(b.changes.omissions()[sandbox.Busy]) == 0 {
		return err
	}
	thaw, err := b.guest.Freeze(ctx)
	if err != nil {
		return err
	}
	defer thaw()
	return b.read(ctx)
}

// replace has the next gather store again all that is in the given blobs.
func (b *batch) replace(ctx context.Context, blobs map[string]bool) error {
	maps.Copy(b.replaced, blobs)
	b.out.knowOnly(b.replaced, b.base, b.changes)
	forgotten, seen := Tree{}, twins{}
	for name, e := range b.base {
		first := seen.add(name, e)
		if forgotten[first].Kind != "" || first == "" && e.isIn(blobs) {
			forgotten[name] = Entry{Kind: Unsaved, Omitted: lost}
		}
	}
	return b.guest.Acknowledge(ctx, forgotten.forGuest())
}

func (b *batch) read(ctx context.Context) error {
	reported := Tree{}
	failed := map[string]sandbox.Reason{} // by hash
	var large []string
	note := func(e Entry, err error) error {
		switch {
		case errors.Is(err, ErrNoRoom):
			failed[e.SHA256] = NoRoom
		case ctx.Err() != nil || errors.Is(err, sandbox.ErrGone):
			return err
		}
		return nil
	}
	err := b.scan(ctx, b.guest, len(b.base) == 0, func(name string, e Entry, contents []byte) error {
		if b.out.files == nil {
			b.out.knowOnly(nil, b.base)
		}
		reported[name] = e
		switch {
		case !e.hasContents() || e.Link != "" || b.out.files[e.SHA256] != nil:
		case e.Size > smallFile:
			large = append(large, name)
		default:
			return note(e, b.out.addSmall(ctx, contents))
		}
		return nil
	})
	for _, name := range large {
		if e := reported[name]; err == nil && b.out.files[e.SHA256] == nil {
			err = note(e, b.copyOut(ctx, name, e))
		}
	}
	if err == nil {
		err = b.out.flush(ctx)
	}
	if err != nil {
		return err
	}
	for name, e := range reported {
		reported[name] = b.resolve(name, e, failed[e.SHA256])
	}
	b.changes = reported
	return nil
}

func (b *batch) copyOut(ctx context.Context, name string, e Entry) error {
	r, err := b.guest.Open(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = b.out.addLarge(ctx, r, e.Size) // what was appended since is left for next time
	return err
}

// resolve gives a reported file its place in the archive. One that has none,
// because there was no room or what was read had another hash, is marked as left
// out, and keeps its last saved version if that is of any use.
func (b *batch) resolve(name string, e Entry, failure sandbox.Reason) Entry {
	switch file := b.out.files[e.SHA256]; {
	case !e.hasContents():
	case file != nil:
		e.Size, e.stored = file.size, file.stored
	case failure != "":
		e = Entry{Kind: Unsaved, Omitted: failure}
	default:
		e = Entry{Kind: Unsaved, Omitted: sandbox.Busy}
	}
	if e.Omitted == "" || b.Mount || e.Omitted == sandbox.Special {
		return e
	}
	if old := b.base[name]; old.Kind == File && !old.isIn(b.replaced) {
		old.Omitted = e.Omitted
		return old
	}
	return e
}

func (b *batch) replaceMissing(ctx context.Context) error {
	missing, err := b.Archive.missing(ctx, b.base)
	if err != nil || len(missing) == 0 {
		return err
	}
	return b.replace(ctx, missing)
}
