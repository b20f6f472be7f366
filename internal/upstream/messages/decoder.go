package messages

import (
	"bytes"
	"fmt"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const (
	maxBlocks = 16384
	maxFields = 256 // of the message, and of a block
)

// A decoder reads a message, or the events that make one.
type decoder struct {
	assembler  *chat.Assembler
	relays     bool // the client speaks this API, so it gets the events
	holdsCalls bool // but not those of calls, since some may be the proxy's

	envelope rawjson.Object // the message but for its content
	blocks   []*block
}

// A block is one of the content, while it arrives.
type block struct {
	index  int
	kind   string
	fields rawjson.Object
	input  []byte // escaped, because a piece may end inside a character
}

// Add implements codec.Decoder.
func (d *decoder) Add(event rawjson.Value) error {
	var kind, index, delta rawjson.Value
	for name, value := range event.Members() {
		switch string(name) {
		case "type":
			kind = value
		case "index":
			index = value
		case "delta":
			delta = value
		case "error":
			if !value.Empty() {
				return &chat.ReportedError{Body: bytes.Clone(event)}
			}
		}
	}
	out := d.assembler.NewDelta()
	var err error
	b := d.find(index)
	switch string(kind.Escaped()) {
	case "message":
		return d.addMessage(event)
	case "message_start":
		err = d.note(event.Get("message").Object())
	case "content_block_start":
		b, err = d.open(index.Int(), event.Get("content_block"), out)
	case "content_block_delta":
		if b == nil {
			return fmt.Errorf("%w: it continues a block that it never started", chat.ErrMalformed)
		}
		b.add(delta, out)
		err = d.assembler.Keep(len(delta))
	case "message_delta":
		err = d.end(event, delta)
	}
	if err != nil {
		return err
	}
	if d.relays && (b == nil || b.kind != "tool_use" || !d.holdsCalls) {
		out.Event, out.Shown = chat.Verbatim{API: chat.Messages, JSON: event}, b != nil
	}
	return d.assembler.AddDelta(out)
}

func (d *decoder) find(index rawjson.Value) *block {
	if index == nil {
		return nil
	}
	n := index.Int()
	for _, b := range slices.Backward(d.blocks) {
		if b.index == n {
			return b
		}
	}
	return nil
}

// note takes in fields of the message.
func (d *decoder) note(fields rawjson.Object) error {
	size := 0
	for _, field := range fields {
		switch {
		case field.Name == "usage":
			d.assembler.AddUsage(withAllIterations(field.Value))
		case field.Name == "content" || field.Name == "toolgate" || len(d.envelope) == maxFields:
			continue
		default:
			d.envelope.Set(field.Name, bytes.Clone(field.Value))
		}
		size += len(field.Name) + len(field.Value)
	}
	d.assembler.Begin(d.envelope.Get("id"), d.envelope.Get("model"), nil)
	return d.assembler.Keep(size)
}

// withAllIterations returns usage with what the vendor's own further calls took,
// such as one that compacts the history. It bills them, but lists them apart.
func withAllIterations(usage rawjson.Value) rawjson.Value {
	iterations := usage.Get("iterations")
	if iterations.Empty() {
		return usage
	}
	fields := usage.Object()
	for _, name := range [...]string{"input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"} {
		total := 0
		for iteration := range iterations.Items() {
			total += iteration.Get(name).Int()
		}
		if total > fields.Get(name).Int() {
			fields.Set(name, rawjson.Int(total))
		}
	}
	return fields.Value()
}

func (d *decoder) addMessage(message rawjson.Value) error {
	fields := message.Object()
	if err := d.note(fields); err != nil {
		return err
	}
	for raw := range fields.Get("content").Items() {
		out := d.assembler.NewDelta()
		if _, err := d.open(len(d.blocks), raw, out); err != nil {
			return err
		}
		if err := d.assembler.AddDelta(out); err != nil {
			return err
		}
	}
	return d.finish()
}

func (d *decoder) open(index int, raw rawjson.Value, out *chat.Delta) (*block, error) {
	if len(d.blocks) == maxBlocks {
		return nil, fmt.Errorf("%w: it has more than %d blocks", chat.ErrMalformed, maxBlocks)
	}
	b := &block{index: index}
	for name, value := range raw.Members() {
		if len(b.fields) < maxFields {
			b.fields.Set(string(name), bytes.Clone(value))
		}
	}
	b.kind, d.blocks = b.fields.Get("type").Text(), append(d.blocks, b)
	switch b.kind {
	case "text":
		out.Content = b.fields.Get("text").Text()
	case "thinking":
		out.Reasoning = b.fields.Get("thinking").Text()
	}
	return b, d.assembler.Keep(len(raw))
}

// add joins the strings of a delta to the block's of the same name, whatever its type.
func (b *block) add(delta rawjson.Value, out *chat.Delta) {
	for name, value := range delta.Members() {
		switch string(name) {
		case "type":
		case "partial_json":
			b.input = append(b.input, value.Escaped()...)
		case "citation":
			b.extend("citations", rawjson.Array(value))
		case "signature":
			b.fields.Set("signature", bytes.Clone(value))
		case "text":
			out.Content = value.Text()
			b.extend("text", value)
		case "thinking":
			out.Reasoning = value.Text()
			b.extend("thinking", value)
		default:
			if value.Kind() == rawjson.String && len(b.fields) < maxFields {
				b.extend(string(name), value)
			}
		}
	}
}

// extend appends to a string or a list.
func (b *block) extend(name string, more rawjson.Value) {
	switch before := b.fields.Get(name); {
	case before.Empty() || before.Kind() != more.Kind():
		b.fields.Set(name, bytes.Clone(more))
	case more.Kind() == rawjson.List:
		b.fields.Set(name, append(append(before[:len(before)-1], ','), more[1:]...))
	case more.Kind() == rawjson.String:
		b.fields.Set(name, append(before[:len(before)-1], more[1:]...))
	}
}

func (d *decoder) end(event, delta rawjson.Value) error {
	beside := event.Object()
	beside.Delete("type", "delta")
	if err := d.note(append(beside, delta.Object()...)); err != nil || delta.Get("stop_reason").Empty() || d.assembler.Finished() {
		return err
	}
	return d.finish()
}

// finish hands over the calls, of which only the stop reason tells whether they may run.
func (d *decoder) finish() error {
	reason := d.envelope.Get("stop_reason").Or(rawjson.Quote("end_turn")).Text()
	for i, b := range d.blocks {
		arguments := b.finishInput()
		if b.kind != "tool_use" || reason == "refusal" || reason == "schema_enforcement_failed" {
			continue
		}
		// The API closes input that was cut short, and so it would look whole.
		if i == len(d.blocks)-1 && (reason == "max_tokens" || reason == "model_context_window_exceeded") {
			arguments = bytes.TrimSuffix(arguments, []byte("}"))
		}
		function := rawjson.Build("name", b.fields.Get("name"), "arguments", string(arguments))
		if err := d.assembler.AddCall(rawjson.Build("id", b.fields.Get("id"), "function", function)); err != nil {
			return err
		}
	}
	d.assembler.Finish(reason)
	return nil
}

// finishInput returns the input as the model wrote it, and puts it into the block if it is an object.
func (b *block) finishInput() []byte {
	written := bytes.TrimSpace(rawjson.Unescape(nil, b.input))
	if len(written) == 0 {
		return b.fields.Get("input")
	}
	if input, _ := rawjson.Parse(written); input.Kind() == rawjson.Map {
		b.fields.Set("input", input)
	}
	return written
}

// Reply implements codec.Decoder.
func (d *decoder) Reply() *chat.Reply {
	reply := d.assembler.Reply()
	var items []rawjson.Value
	for _, b := range d.blocks {
		// Models do write blank text, and the API refuses to have it back.
		if b.kind != "text" || !blank(b.fields.Get("text")) || len(reply.Calls) == 0 {
			items = append(items, b.fields.Value())
		}
	}
	reply.Message = reply.Message.WithNative(chat.Messages, items...)
	reply.Envelope = chat.Verbatim{API: chat.Messages, JSON: d.envelope.Value()}
	return reply
}
