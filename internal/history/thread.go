// Package history puts back what a plain client cannot send: the tool rounds
// that it never saw.
//
// A conversation is a tree of turns. Each turn is stored under a fingerprint of
// all that the client saw up to its answer, so the messages of a later request
// lead back to it, and a regenerate or an edit leads to a branch. This package
// does no I/O; package session stores the turns.
package history

import (
	"maps"
	"slices"

	"toolgate/internal/chat"
)

// A Thread is one path through the tree: a request's messages, and the stored
// turns that their answers belong to.
type Thread struct {
	// Messages are what Splice passes on. They may be replaced by others that
	// stand for them one by one; fingerprints stay those of what was sent.
	Messages []chat.Message
	// Notice is what the model must learn before it answers. Splice adds it to the
	// last message, and does so again in later turns.
	Notice string

	key, user string
	sent      []chat.Message
	answers   []prefix
	placed    map[int]*Turn // by the place of their answer among the messages
}

// NewThread fingerprints messages, which must not change afterwards. Threads of
// different keys or end users never share a fingerprint.
func NewThread(key, user string, messages []chat.Message) *Thread {
	return &Thread{Messages: messages, key: key, user: user, sent: messages, answers: prefixes(key, user, messages)}
}

// NewChatThread is NewThread for an app that rewrites the system message and what
// surrounds the user's words from turn to turn. Its fingerprints leave those out.
func NewChatThread(key, user string, messages []chat.Message) *Thread {
	plain := slices.Clone(messages)
	for i, m := range plain {
		switch m.Role {
		case "user":
			plain[i] = chat.User(m.Words())
		case "system", "developer":
			plain[i] = chat.Message{}
		}
	}
	th := NewThread(key, user+"\x00chat", plain)
	th.Messages = messages
	return th
}

// Fingerprints returns one for each answer, oldest first.
func (th *Thread) Fingerprints() []string {
	all := make([]string, len(th.answers))
	for i, p := range th.answers {
		all[i] = p.fingerprint
	}
	return all
}

// Place finds each turn's answer among the messages by its fingerprint. Where
// the turns are known to belong to this conversation, byAnswer also finds them
// by the answer alone, latest to latest, so earlier messages may have changed.
func (th *Thread) Place(turns []Turn, byAnswer bool) {
	th.placed = map[int]*Turn{}
	left := make([]*Turn, len(turns))
	for i := range left {
		left[len(left)-1-i] = &turns[i]
	}
	match := func(end int, same func(*Turn) bool) {
		if i := slices.IndexFunc(left, same); i >= 0 {
			th.placed[end] = left[i]
			left = slices.Delete(left, i, i+1)
		}
	}
	for _, p := range th.answers {
		match(p.end, func(t *Turn) bool { return t.Fingerprint == p.fingerprint })
	}
	for _, p := range slices.Backward(th.answers) {
		if byAnswer && th.placed[p.end] == nil && len(left) > 0 {
			answer := answerPrint(th.sent[p.end])
			match(p.end, func(t *Turn) bool { return t.Answer == answer })
		}
	}
}

// Waiting returns a copy of the round that the previous turn stopped in for an
// approval or a question, with the user's reply, or nil. The caller completes it.
func (th *Thread) Waiting() (*Open, chat.Message) {
	t, reply := th.waiting()
	if t == nil {
		return nil, reply
	}
	open := *t.Open
	open.Results, open.Pictures, open.Calls = slices.Clone(open.Results), maps.Clone(open.Pictures), slices.Clone(open.Calls)
	return &open, reply
}

func (th *Thread) waiting() (t *Turn, reply chat.Message) {
	if len(th.placed) == 0 {
		return nil, reply
	}
	last := lastAnswer(th.Messages)
	t = th.placed[last]
	if t == nil || t.Open == nil || t.Open.Kind == Client {
		return nil, reply
	}
	replies := 0
	for _, m := range th.Messages[last+1:] {
		if m.Role == "user" {
			reply = m
			replies++
		}
	}
	if replies != 1 {
		return nil, chat.Message{}
	}
	return t, reply
}

// LatestTurn returns the id of the last turn that is placed, or "".
func (th *Thread) LatestTurn() string {
	if len(th.placed) == 0 {
		return ""
	}
	return th.placed[slices.Max(slices.Collect(maps.Keys(th.placed)))].ID
}

// News returns a copy of the messages that follow the latest turn that is
// placed, or else the latest answer.
func (th *Thread) News() []chat.Message {
	known := -1
	for end := range th.placed {
		known = max(known, end)
	}
	if known < 0 {
		known = lastAnswer(th.Messages)
	}
	return slices.Clone(th.Messages[known+1:])
}

// Next returns the turn that follows the thread. answer must be exactly what the client sees.
func (th *Thread) Next(id string, rounds []Round, open *Open, answer chat.Message) Turn {
	t := Turn{ID: id, Fingerprint: fingerprint(th.key, th.user, th.sent, answer), Answer: answerPrint(answer), Rounds: rounds, Open: open, Notice: th.Notice}
	if waited, _ := th.waiting(); waited != nil && (len(rounds) > 0 || open != nil) {
		t.Resumes = waited.ID
	}
	return t
}
