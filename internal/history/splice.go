package history

import (
	"slices"

	"toolgate/internal/chat"
)

// A View says who is going to read a history.
type View struct {
	Upstream string
	Model    string
	Tools    bool // the request offers the proxy's tools

	Verbatim bool // for a transcript: nothing is flattened
}

// An Item is a message of a history.
type Item struct {
	chat.Message
	Hidden bool // the client never saw it
}

const notRun = "This call was not run: the conversation went on without it."

// Splice returns the client's messages with the hidden rounds of earlier turns
// put back. Rounds that another upstream or model made, and all if the view has
// no tools, are flattened to text.
//
// A question for the user and the reply to it are left out once their round is
// complete, since its results hold both. With tools, so are those that Waiting
// returns: the caller completes that round. This request's own rounds are never
// part of it.
func (th *Thread) Splice(v View) []Item {
	resumed := map[string]bool{}
	for _, t := range th.placed {
		resumed[t.Resumes] = true
	}
	if t, _ := th.waiting(); t != nil && v.Tools {
		resumed[t.ID] = true
	}

	items := make([]Item, 0, len(th.Messages))
	skipReply := false
	for i := 0; i < len(th.Messages); i++ {
		m, t := th.Messages[i], th.placed[i]
		if t == nil {
			if skipReply && m.Role == "user" {
				skipReply = false
			} else {
				items = append(items, Item{Message: m})
			}
			continue
		}
		remark(items, t.Notice)
		for _, r := range t.Rounds {
			items = v.Append(items, r)
		}
		skipReply = resumed[t.ID]
		if skipReply {
			continue
		}
		if whole := v.rejoin(t.Open, th.Messages[i+1:]); whole != nil {
			items = append(items, whole...)
			i += toolResults(th.Messages[i+1:])
			continue
		}
		items = append(v.Append(items, t.Open.OurHalf()), Item{Message: m})
	}
	remark(items, th.Notice)
	return items
}

// remark adds a notice to the latest message of the user or of a tool.
func remark(items []Item, notice string) {
	for i := len(items) - 1; i >= 0 && notice != ""; i-- {
		if role := items[i].Role; role == "user" || role == "tool" {
			items[i].Message = items[i].WithMoreText("[Notice from the proxy: " + notice + "]")
			return
		}
	}
}

func (v View) replays(upstream, model string) bool {
	return v.Verbatim || v.Tools && v.Upstream == upstream && v.Model == model
}

// Append adds a hidden round to a history, in the form that the view can read.
func (v View) Append(items []Item, r Round) []Item {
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
		if o.result(i) != nil {
			whole = append(whole, Item{o.ResultMessage(i, call.ID), true})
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

// OurHalf is an open round as a complete one of its own, without the client's
// calls. What it still waited for reads as not run.
func (o *Open) OurHalf() Round {
	if o == nil {
		return Round{}
	}
	var calls []chat.Call
	var results []chat.Message
	for i, call := range o.Assistant.Calls() {
		switch {
		case o.result(i) != nil:
			calls, results = append(calls, call), append(results, o.ResultMessage(i, call.ID))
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
