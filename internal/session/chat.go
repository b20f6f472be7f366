package session

import (
	"context"
	"slices"

	"toolgate/internal/history"
	"toolgate/internal/store"
)

// A chat is a conversation that its app names, and in which the user can
// regenerate and edit. Its turns are found by fingerprint and fork like any
// others. Its first session bears its name, which leads to the latest branch.

func latestName(user, chat string) string { return "chat/" + namedSlot(user, chat) }

// appendPointerNames adds the records that lead to a turn, the best last. Within a
// chat, its own turn wins over a look-alike. Any will do for a chat that is a copy of another.
func appendPointerNames(names []string, chat, fingerprint string) []string {
	names = append(names, pointerName(fingerprint))
	if chat != "" {
		names = append(names, pointerName(digest(chat, fingerprint)[:40]))
	}
	return names
}

func (r *record) isOf(chat string) bool { return r.Chat == chat || r.id() == chat }

func (t *Turn) findInChat(ctx context.Context) error {
	req := t.req
	if err := checkName(req.Chat); err != nil {
		return err
	}
	latest, err := t.s.lookUp(ctx, req.Key, req.User, req.Chat)
	if err == nil {
		err = t.findByFingerprint(ctx)
	}
	if err != nil || latest == nil || latest.User != req.User {
		return err
	}
	t.chatExists = true
	if t.found == nil {
		if err := t.findByAnswer(ctx, latest); err != nil {
			return err
		}
	}
	return t.renew(ctx, []string{recordName(namedSlot(req.User, req.Chat)), recordName(t.found.UID), latestName(req.User, req.Chat)})
}

// findByAnswer serves a history that the app has summarised, and a session from
// before chats had fingerprints. With no answer in common, it starts over.
func (t *Turn) findByAnswer(ctx context.Context, r *record) error {
	if err := t.continueFrom(ctx, r, r.Head); err != nil {
		return err
	}
	t.thread.Place(t.parent.Turns, true)
	turn := t.thread.LatestTurn()
	if turn == r.Head {
		return nil
	}
	if err := t.continueFrom(ctx, r, turn); err != nil {
		return err
	}
	if t.parent.lost { // the turn is that of a session which r was forked from
		return t.continueFrom(ctx, r, r.Head)
	}
	if turn == "" {
		t.parent.Checkpoint = r.Origin
	}
	return nil
}

// startChat makes a chat's first session. Of two models that answer side by side, the slower gets a branch.
func (t *Turn) startChat(ctx context.Context, mount *mountLock) (err error) {
	req := t.req
	t.live, err = t.s.open(ctx, req.Caller, t.s.newRecord(req.Caller, req.Chat), mount, t.beginTurn)
	if t.live != nil || err != nil {
		return err
	}
	first, err := t.s.existing(ctx, req.Key, namedSlot(req.User, req.Chat))
	if err != nil {
		return err
	}
	t.mu.Lock()
	t.found, t.chatExists, t.parent.Checkpoint = first, true, first.Origin
	t.mu.Unlock()
	return t.fork(ctx, mount)
}

// markLatest makes the chat's name lead to the session that the turn has claimed.
func (t *Turn) markLatest(ctx context.Context, r *record) error {
	if t.req.Chat == "" {
		return nil
	}
	return t.s.opts.Store.Put(ctx, r.Key, latestName(r.User, r.Chat), encode(pointer{format, history.Ref{Session: r.UID}}), t.s.opts.TTL)
}

// latestBranch returns the session that a chat last worked in, given its first.
func (s *Sessions) latestBranch(ctx context.Context, first *record) (*record, error) {
	name := latestName(first.User, first.Chat)
	values, err := s.opts.Store.Get(ctx, first.Key, name)
	var p pointer
	if err != nil || values[0] == nil || store.Unmarshal(name, values[0], format, &p) != nil || p.Session == first.UID {
		return first, err
	}
	latest, err := s.record(ctx, first.Key, p.Session)
	if latest == nil {
		return first, err
	}
	return latest, nil
}

// deleteBranches deletes the other sessions of r's chat.
func (s *Sessions) deleteBranches(ctx context.Context, r *record) error {
	forks, err := s.forks(ctx, r.Key, r.Family, 0)
	if err != nil {
		return err
	}
	others, err := s.records(ctx, r.Key, slices.Insert(forks, 0, namedSlot(r.User, r.Chat))...)
	for _, other := range others {
		if err == nil && other != nil && other.UID != r.UID && other.User == r.User && other.isOf(r.Chat) {
			err = s.delete(ctx, other)
		}
	}
	if err != nil {
		return err
	}
	return s.opts.Store.Delete(ctx, r.Key, latestName(r.User, r.Chat))
}
