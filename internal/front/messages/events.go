package messages

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// events makes one message's events out of all the rounds of a run. An upstream's
// own pass through, numbered anew; any other text becomes blocks of the proxy's.
type events struct {
	id, model string
	thinks    bool

	started bool
	start   rawjson.Value // the upstream's message_start. It waits for a block, since until then the call may be made again.
	end     rawjson.Value // the upstream's latest message_delta

	next    int         // the index of the next block
	own     string      // the type of the proxy's block that is open, if any
	relayed map[int]int // the indexes of the upstream's open blocks, by its own
	called  []string    // the ids of the calls that have been sent
}

func appendEvent(dst []byte, kind string, event rawjson.Value) []byte {
	if bytes.IndexByte(event, '\n') >= 0 { // an upstream indents its JSON, and a line break would end the data
		event = bytes.Join(bytes.FieldsFunc(event, func(r rune) bool { return r == '\n' || r == '\r' }), nil)
	}
	dst = append(append(append(dst, "event: "...), kind...), "\ndata: "...)
	return append(append(dst, event...), "\n\n"...)
}

func appendBuilt(dst []byte, kind string, pairs ...any) []byte {
	return appendEvent(dst, kind, rawjson.Build(append([]any{"type", kind}, pairs...)...))
}

func (e *events) appendStart(dst []byte) []byte {
	switch {
	case e.started:
	case e.start != nil:
		dst = appendEvent(dst, "message_start", e.start)
	default:
		message := append(envelope(e.id, e.model), rawjson.Member{Name: "content", Value: rawjson.Array()}, rawjson.Member{Name: "usage", Value: usage(chat.Usage{}, nil)})
		dst = appendBuilt(dst, "message_start", "message", message.Value())
	}
	e.started, e.start = true, nil
	return dst
}

func (e *events) appendPing(dst []byte) []byte { return appendBuilt(e.appendStart(dst), "ping") }

func (e *events) appendDelta(dst []byte, d *chat.Delta) []byte {
	if event := d.Event.Of(chat.Messages); event != nil {
		return e.appendRelayed(dst, event, d.Content)
	}
	if e.thinks {
		dst = e.appendOwn(dst, "thinking", d.Reasoning)
	}
	return e.appendOwn(dst, "text", d.Content+d.Refusal)
}

// appendOwn continues the proxy's open block, or opens one.
func (e *events) appendOwn(dst []byte, kind, text string) []byte {
	if text == "" {
		return dst
	}
	if e.own != kind {
		dst = e.appendOpening(dst, ownBlock(kind, ""))
		e.own = kind
	}
	dst = append(dst, "event: content_block_delta\ndata: "+`{"type":"content_block_delta","index":`...)
	dst = append(append(strconv.AppendInt(dst, int64(e.next-1), 10), `,"delta":{"type":"`...), kind...)
	dst = append(append(append(dst, `_delta","`...), kind...), `":`...)
	return append(rawjson.AppendQuote(dst, text), "}}\n\n"...)
}

// appendOpening closes what is open, and starts the next block.
func (e *events) appendOpening(dst []byte, block rawjson.Value) []byte {
	dst = e.appendClosing(dst)
	e.next++
	return appendBuilt(dst, "content_block_start", "index", e.next-1, "content_block", block)
}

// appendClosing stops every block that is open. The upstream's are when a run was stopped within them.
func (e *events) appendClosing(dst []byte) []byte {
	dst = e.appendOwnStop(e.appendStart(dst))
	for _, index := range slices.Sorted(maps.Values(e.relayed)) {
		dst = appendStop(dst, index)
	}
	clear(e.relayed)
	return dst
}

func (e *events) appendOwnStop(dst []byte) []byte {
	if e.own == "thinking" {
		dst = appendPiece(dst, e.next-1, rawjson.Build("type", "signature_delta", "signature", ownSignature))
	}
	if e.own != "" {
		dst = appendStop(dst, e.next-1)
	}
	e.own = ""
	return dst
}

func appendPiece(dst []byte, index int, delta rawjson.Value) []byte {
	return appendBuilt(dst, "content_block_delta", "index", index, "delta", delta)
}

func appendStop(dst []byte, index int) []byte {
	return appendBuilt(dst, "content_block_stop", "index", index)
}

func (e *events) appendBlocks(dst []byte, blocks []rawjson.Value) []byte {
	for _, block := range blocks {
		dst = e.appendBlock(dst, block)
	}
	return dst
}

// appendBlock sends a whole block. Clients read a call's input from its deltas alone.
func (e *events) appendBlock(dst []byte, block rawjson.Value) []byte {
	input := block.Get("input")
	if input == nil {
		return appendStop(e.appendOpening(dst, block), e.next-1)
	}
	if slices.Contains(e.called, block.Get("id").Text()) {
		return dst
	}
	dst = e.appendOpening(dst, block.With("input", rawjson.Build()))
	return appendStop(appendPiece(dst, e.next-1, rawjson.Build("type", "input_json_delta", "partial_json", string(input))), e.next-1)
}

// appendRelayed passes on an upstream's event, whose text the run gives as content.
func (e *events) appendRelayed(dst []byte, event rawjson.Value, content string) []byte {
	var name, delta rawjson.Value
	theirs := -1
	for member, value := range event.Members() {
		switch string(member) {
		case "type":
			name = value
		case "index":
			theirs = value.Int()
		case "delta":
			delta = value
		}
	}
	kind := string(name.Escaped())
	switch kind {
	case "message_start":
		e.start = bytes.Clone(event)
		return dst
	case "message_delta":
		e.end = bytes.Clone(event)
		return dst
	case "message_stop", "ping", "":
		return dst
	case "content_block_start":
		dst = e.appendOwnStop(e.appendStart(dst))
		e.noteRelayed(theirs, event.Get("content_block"))
	}
	switch ours, open := e.relayed[theirs]; {
	case !open && strings.HasPrefix(kind, "content_block_"): // a block of the proxy's has closed it
		return e.appendOwn(dst, "text", content)
	case open && ours != theirs:
		event = event.With("index", rawjson.Int(ours))
	}
	if kind == "content_block_stop" {
		delete(e.relayed, theirs)
	}
	// The run may change the text, as by a blank line between rounds, and knows a conversation again by the outcome.
	if text := delta.Get("text"); text != nil && text.Text() != content {
		event = event.With("delta", delta.With("text", rawjson.Quote(content)))
	}
	return appendEvent(e.appendStart(dst), kind, event)
}

// noteRelayed gives a block of the upstream's the next index.
func (e *events) noteRelayed(index int, block rawjson.Value) {
	if e.relayed == nil {
		e.relayed = map[int]int{}
	}
	e.relayed[index] = e.next
	e.next++
	if block.Get("type").Text() == "tool_use" {
		e.called = append(e.called, block.Get("id").Text())
	}
}

// appendEnd ends the message with these fields of it.
func (e *events) appendEnd(dst []byte, message rawjson.Object) []byte {
	end, delta := e.end.Or(rawjson.Build("type", "message_delta")).Object(), e.end.Get("delta").Object()
	for _, name := range [...]string{"stop_reason", "stop_sequence", "stop_details", "container"} {
		delta.Set(name, message.Get(name))
	}
	end.Set("delta", delta.Value())
	end.Set("usage", message.Get("usage"))
	end.Set("toolgate", message.Get("toolgate"))
	return appendBuilt(appendEvent(e.appendClosing(dst), "message_delta", end.Value()), "message_stop")
}
