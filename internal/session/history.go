package session

import (
	"slices"

	"toolgate/internal/chat"
)

// A View says who is going to read a history.
type View struct {
	Upstream string
	Model    string
	Tools    bool // the request offers the proxy's tools

	verbatim bool // for the transcript: nothing is flattened
}

// An Item is a message of a history.
type Item struct {
	chat.Message
	Hidden bool // the client never saw it
}

const notRun = "This call was not run: the conversation went on without it."

// History returns the client's messages with the hidden rounds of earlier turns
// spliced in and file parts rewritten. Rounds that another upstream or model
// made, and all if the view has no tools, are flattened to text.
//
// A question for the user and the reply to it are left out once their round is
// complete, since its results hold both. With tools, so are those that Waiting
// returns: the caller completes that round. This request's own rounds are never
// part of it.
func (c *Conversation) History(v View) []Item {
	resumed := map[string]bool{}
	for _, t := range c.placed {
		resumed[t.Resumes] = true
	}
	if t, _ := c.waiting(); t != nil && v.Tools {
		resumed[t.ID] = true
	}

	items := make([]Item, 0, len(c.messages))
	skipReply := false
	for i := 0; i < len(c.messages); i++ {
		m, t := c.messages[i], c.placed[i]
		if t == nil {
			if skipReply && m.Role == "user" {
				skipReply = false
			} else {
				items = append(items, Item{Message: m})
			}
			continue
		}
		for _, r := range t.Rounds {
			items = v.appendHidden(items, r)
		}
		if skipReply = resumed[t.ID]; skipReply {
			continue
		}
		if whole := v.rejoin(t.Open, c.messages[i+1:]); whole != nil {
			items = append(items, whole...)
			i += toolResults(c.messages[i+1:])
			continue
		}
		items = append(v.appendHidden(items, t.Open.ourHalf()), Item{Message: m})
	}
	return items
}

// Waiting returns the round that the previous turn stopped in for an approval or
// a question, with the user's reply, or nil. The caller completes the round and
// hands it to SaveRound, or to Finish if it is still open.
func (c *Conversation) Waiting() (*Open, chat.Message) {
	t, reply := c.waiting()
	if t == nil {
		return nil, reply
	}
	open := *t.Open
	open.Results, open.Calls = slices.Clone(open.Results), slices.Clone(open.Calls)
	return &open, reply
}

func (c *Conversation) waiting() (t *turn, reply chat.Message) {
	if len(c.placed) == 0 {
		return nil, reply
	}
	last := lastAnswer(c.messages)
	if t = c.placed[last]; t == nil || t.Open == nil || t.Open.Kind == Client {
		return nil, reply
	}
	replies := 0
	for _, m := range c.messages[last+1:] {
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

func (v View) replays(upstream, model string) bool {
	return v.verbatim || v.Tools && v.Upstream == upstream && v.Model == model
}

func (v View) appendHidden(items []Item, r Round) []Item {
	messages := r.Messages
	if len(messages) > 0 && !v.replays(r.Upstream, r.Model) {
		messages = chat.Flatten(messages)
	}
	for _, m := range messages {
		items = append(items, Item{m, true})
	}
	return items
}

// rejoin puts a round that called both kinds of tools together again, from the
// client's results at the start of rest. It returns nil if it cannot.
func (v View) rejoin(o *Open, rest []chat.Message) []Item {
	if o == nil || o.Kind != Client || !v.replays(o.Upstream, o.Model) {
		return nil
	}
	theirs := slices.Clone(rest[:toolResults(rest)])
	whole := []Item{{Message: o.Assistant}}
	for i, call := range o.Assistant.Calls() {
		if result := o.result(i); result != nil {
			whole = append(whole, Item{chat.ToolResult(call.ID, *result), true})
			continue
		}
		at := slices.IndexFunc(theirs, func(m chat.Message) bool { return m.CallID() == call.ID })
		if at < 0 {
			return nil
		}
		whole = append(whole, Item{Message: theirs[at]})
		theirs = slices.Delete(theirs, at, at+1)
	}
	if len(theirs) > 0 {
		return nil
	}
	return whole
}

func toolResults(messages []chat.Message) (n int) {
	for n < len(messages) && messages[n].Role == "tool" {
		n++
	}
	return n
}

// ourHalf is an open round as a complete one of its own, without the client's
// calls. What it still waited for reads as not run.
func (o *Open) ourHalf() Round {
	if o == nil {
		return Round{}
	}
	var calls []chat.Call
	var results []chat.Message
	for i, call := range o.Assistant.Calls() {
		switch result := o.result(i); {
		case result != nil:
			calls, results = append(calls, call), append(results, chat.ToolResult(call.ID, *result))
		case o.Kind != Client:
			calls, results = append(calls, call), append(results, chat.ToolResult(call.ID, notRun))
		}
	}
	if len(calls) == 0 {
		return Round{}
	}
	messages := append([]chat.Message{o.Assistant.WithText("").WithCalls(calls)}, results...)
	return Round{Upstream: o.Upstream, Model: o.Model, Messages: messages, Calls: o.Calls}
}
