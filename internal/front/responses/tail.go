package responses

import (
	"slices"

	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// A tail is the end of an upstream's message, held until it is clear whether the
// proxy has words to add. Those must go into that same message, since
// frameworks take the last one alone for the answer.
type tail struct {
	events []rawjson.Value // that close its part
	item   rawjson.Object  // once that is done
	index  int
}

// onlyText returns the one part of a message that has nothing but text, or nil.
func onlyText(it rawjson.Object) rawjson.Value {
	parts := slices.Collect(it.Get("content").Items())
	if item.Type(it) != item.Message || len(parts) != 1 || parts[0].Get("type").Text() != textPart.kind {
		return nil
	}
	return parts[0]
}

// relayEvent sends an upstream's event under the next sequence number, or holds it if it ends a part.
func (o *output) relayEvent(kind string, event rawjson.Object) {
	if kind == "response.output_text.done" || kind == "response.content_part.done" {
		o.tail.events = append(o.tail.events, event.Value())
		return
	}
	o.sendTail()
	o.events.relay(kind, event)
}

// closeRelayed closes an upstream's item, or holds it if words could be added to it.
func (o *output) closeRelayed(index int, it rawjson.Object) {
	if o.tail.item != nil {
		o.sendTail()
	}
	o.tail.item, o.tail.index = it, index
	if onlyText(it) == nil {
		o.sendTail()
	}
}

// sendTail sends what is held, as it came.
func (o *output) sendTail() {
	held := o.tail
	o.tail = tail{}
	for _, event := range held.events {
		o.events.relay(event.Get("type").Text(), event.Object())
	}
	if held.item != nil {
		o.close(held.index, held.item.Value())
	}
}

// reopenTail makes the held message the draft, if there is one.
func (o *output) reopenTail() {
	held := o.tail
	if held.item == nil || o.draft != nil {
		return
	}
	o.tail, o.items[held.index] = tail{}, held.item.Value()
	part := onlyText(held.item)
	o.newDraft(textPart, held.index)
	o.draft.text.WriteString(part.Get("text").Text())
	o.draft.annotations = slices.Collect(part.Get("annotations").Items())
	o.draft.announced = len(o.draft.annotations)
}
