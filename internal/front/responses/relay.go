package responses

import (
	"bytes"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// A relay passes the items and events of an upstream of this API on to the
// client, as one round of a longer response: it numbers them anew, and leaves
// out the calls that the proxy answers.
//
// Whose a call is, and that the attempt stands, is known only at the round's end.
// So from the first call on, the relay waits for that.
type relay struct {
	*output

	event   rawjson.Object // the latest, for its memory
	pending []openItem
	passed  int  // of the round's items, in the order in which they were done
	waiting bool // for the round's end
	spoke   bool // the round's words came outside any item, and are in a draft

	// reasoning is done, but is told so only once its follower is known.
	reasoning      rawjson.Object
	reasoningIndex int
}

// An openItem is one that the client has been told of, by what the upstream calls it.
type openItem struct {
	theirIndex, id string
	index          int
	place          rawjson.Object // by which our events refer to it

	// The run may change a message's words on their way, as when it mends a link.
	said     []byte
	reworded bool
}

// pass takes in a delta that has an event.
func (r *relay) pass(d *chat.Delta, raw rawjson.Value) {
	r.event = raw.Reopen(r.event)
	event, kind := r.event, r.event.Get("type").Text()
	switch {
	case kind == "response.created": // also that of a second attempt
		r.reset()
	case r.waiting, kind == "response.in_progress", kind == "response.queued", !plainName(kind):
	case kind == "response.output_item.added":
		r.begin(event)
	case kind == "response.output_item.done":
		r.finish(event)
	default:
		r.forward(d, kind, event)
	}
}

func plainName(kind string) bool {
	return !strings.ContainsFunc(kind, func(c rune) bool { return c <= ' ' || c == '"' || c == '\\' || c > '~' })
}

func (r *relay) begin(event rawjson.Object) {
	it := rawjson.Value(bytes.Clone(event.Get("item"))).Object()
	_, r.waiting = item.ReadCall(it)
	if r.waiting {
		return
	}
	r.release(true)
	r.endDraft(completed)
	id := it.Get("id").Text()
	index := r.open(r.identify(it).Value())
	r.pending = append(r.pending, openItem{theirIndex: string(event.Get("output_index")), id: id, index: index, place: r.place(index)})
}

// find returns the open item that has an id or an index of the upstream's, or -1. Without either it is the last.
func (r *relay) find(id, theirIndex rawjson.Value) int {
	for i, open := range slices.Backward(r.pending) {
		if theirIndex != nil && open.theirIndex == string(theirIndex) || theirIndex == nil && (id == nil || open.id == string(id.Escaped())) {
			return i
		}
	}
	return -1
}

func (r *relay) finish(event rawjson.Object) {
	it := rawjson.Value(bytes.Clone(event.Get("item"))).Object()
	_, r.waiting = item.ReadCall(it)
	if !r.waiting && it != nil {
		r.complete(it, r.find(it.Get("id"), event.Get("output_index")))
		r.passed++
	}
}

// complete tells of an item that is done, and was open at that place or not at all.
func (r *relay) complete(it rawjson.Object, at int) {
	r.release(true)
	kind := item.Type(it)
	switch {
	case at < 0 && r.spoke && kind == item.Message:
		return
	case at < 0 && kind != item.Reasoning:
		r.add(it)
		return
	}
	index := -1
	if at >= 0 {
		index = r.pending[at].index
		it.Set("id", r.items[index].Get("id"))
		if open := r.pending[at]; open.reworded {
			it.Set("content", rawjson.Array(textPart.part(rawjson.Quote(string(open.said)))))
		}
		r.pending = slices.Delete(r.pending, at, at+1)
	}
	if kind == item.Reasoning {
		r.reasoning, r.reasoningIndex = it, index
	} else {
		r.closeRelayed(index, withDefaults(it))
	}
}

// release tells of the reasoning that waits. The vendor would refuse it back
// without its follower, so if the client does not get that, it gets only the summary.
func (r *relay) release(followed bool) {
	it := r.reasoning
	if it == nil {
		return
	}
	r.reasoning = nil
	if !followed {
		it.Delete("encrypted_content")
	}
	switch {
	case r.reasoningIndex >= 0:
		r.close(r.reasoningIndex, withDefaults(it).Value())
	case followed || !it.Get("summary").Empty():
		r.add(it)
	}
}

// forward passes on an event of any other type, known or not.
func (r *relay) forward(d *chat.Delta, kind string, event rawjson.Object) {
	id, theirIndex := event.Get("item_id"), event.Get("output_index")
	at := r.find(id, theirIndex)
	switch ofItem := id != nil || theirIndex != nil || !d.Empty(); {
	case ofItem && at < 0:
		r.spoke = r.spoke || d.Content != "" || d.Refusal != ""
		r.say(d)
		return
	case ofItem:
		for _, member := range r.pending[at].place {
			event.Set(member.Name, member.Value)
		}
		fillEvent(&event, kind)
		r.pending[at].reword(&event, kind, d.Content)
	}
	r.relayEvent(kind, event)
}

// reword makes an event about a message's text agree with content, which is what the run says of it.
func (o *openItem) reword(event *rawjson.Object, kind, content string) {
	switch {
	case kind == "response.output_text.delta":
		theirs := event.Get("delta")
		if len(o.said) == 0 && !strings.HasPrefix(theirs.Text(), "\n") {
			content = strings.TrimLeft(content, "\n") // an item needs no break before it
		}
		o.said = append(o.said, content...)
		if content != theirs.Text() {
			o.reworded = true
			event.Set("delta", rawjson.Quote(content))
		}
	case o.reworded && kind == "response.output_text.done":
		event.Set("text", rawjson.Quote(string(o.said)))
	case o.reworded && kind == "response.content_part.done":
		event.Set("part", textPart.part(rawjson.Quote(string(o.said))))
	}
}

// fillEvent adds what the SDKs require of an event about a part, and some servers leave out.
func fillEvent(event *rawjson.Object, kind string) {
	subject, _, _ := strings.Cut(strings.TrimPrefix(kind, "response."), ".")
	switch subject {
	case "reasoning_summary_text", "reasoning_summary_part":
		fill(event, "summary_index", zero)
	case "output_text":
		fill(event, "logprobs", emptyList)
		fallthrough
	case "refusal", "reasoning_text", "content_part":
		fill(event, "content_index", zero)
	}
	if part := event.Get("part"); part != nil {
		event.Set("part", fullPart(part))
	}
}

// endRound tells of those of a round's items that have not passed yet. Of its calls, only the listed ones are the client's.
func (r *relay) endRound(items []rawjson.Value, calls []chat.Call) {
	for _, raw := range items[min(r.passed, len(items)):] {
		it := raw.Object()
		switch call, isCall := item.ReadCall(it); {
		case !isCall:
			r.complete(it, r.find(it.Get("id"), nil))
		case slices.ContainsFunc(calls, func(c chat.Call) bool { return c.ID == call.ID }):
			r.complete(it, -1)
		default:
			r.release(false)
		}
	}
	r.reset()
}

// reset closes what an attempt has left open, and makes ready for the next.
func (r *relay) reset() {
	r.release(false)
	for _, open := range r.pending {
		r.abandon(open.index)
	}
	*r = relay{output: r.output}
}
