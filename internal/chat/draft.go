package chat

import (
	"cmp"
	"strings"

	"toolgate/internal/rawjson"
)

// A draft is a choice that is still arriving.
type draft struct {
	index    int
	streamed bool // something of it has come as a delta
	finish   string
	written  int

	text, refusal strings.Builder
	halfCharacter []byte  // escaped; the end of the text, when a chunk split a character
	parts         *joined // the content, once it has come as parts
	calls         callDrafts
	messageFields joined
	choiceFields  joined
}

// add takes in a delta, or a whole message, and notes in out what can be shown of it.
func (d *draft) add(delta rawjson.Value, whole bool, out *Delta) error {
	for name, value := range delta.Members() {
		switch string(name) {
		case "role", "index":
			continue
		case "content":
			d.addContent(value, whole, out)
		case "refusal":
			out.Refusal += value.Text()
			d.written += len(value.Escaped())
		case "tool_calls":
			if err := d.calls.add(value, whole); err != nil {
				return err
			}
			d.written += len(value)
		default:
			d.addField(string(name), value, out)
		}
		d.streamed = d.streamed || !whole && !value.Empty()
	}
	if out.Reasoning != "" {
		out.messageFields.Delete(cmp.Or(out.reasoningKey, "reasoning_content"))
	}
	d.text.WriteString(out.Content)
	d.refusal.WriteString(out.Refusal)
	d.written += len(out.Content) + len(out.Reasoning)
	return nil
}

func (d *draft) addContent(content rawjson.Value, whole bool, out *Delta) {
	if content.Empty() {
		return
	}
	if content.Kind() == rawjson.List {
		d.addParts(content, out)
		return
	}
	if d.parts != nil {
		d.parts.add("", rawjson.Array(TextPart(content.Text()).Raw), 0)
	}
	escaped := content.Escaped()
	if whole || d.halfCharacter == nil && rawjson.Whole(escaped) == len(escaped) {
		out.Content += content.Text()
		return
	}
	d.halfCharacter = append(d.halfCharacter, escaped...)
	end := rawjson.Whole(d.halfCharacter)
	out.Content += string(rawjson.Unescape(nil, d.halfCharacter[:end]))
	d.halfCharacter = append([]byte(nil), d.halfCharacter[end:]...)
}

func (d *draft) addParts(parts rawjson.Value, out *Delta) {
	if d.parts == nil {
		d.parts = new(joined)
		if d.text.Len() > 0 {
			d.parts.add("", rawjson.Array(TextPart(d.text.String()).Raw), 0)
		}
	}
	d.parts.add("", parts, 0)
	out.Content += string(appendText(nil, parts, ""))
	out.Reasoning += thinkingIn(parts)
}

func thinkingIn(parts rawjson.Value) string {
	var thinking []byte
	for part := range parts.Items() {
		thinking = appendText(thinking, part.Get("thinking"), "")
	}
	return string(thinking)
}

func (d *draft) addField(name string, value rawjson.Value, out *Delta) {
	d.messageFields.addMember(name, value, 0)
	switch {
	case value.Empty() || len(out.messageFields) == maxFields:
	case (name == "reasoning_content" || name == "reasoning") && out.Reasoning == "" && value.Kind() == rawjson.String:
		out.Reasoning, out.reasoningKey = value.Text(), name
	default:
		out.messageFields.Set(name, value)
		if name == "function_call" || name == "audio" {
			d.written += len(value.Get("arguments").Or(value.Get("transcript")))
		}
	}
}

func (d *draft) choice() Choice {
	c := Choice{
		Text: d.text.String(), Refusal: d.refusal.String(), Calls: d.calls.finish(), Finish: d.finish,
		index: d.index, messageFields: d.messageFields.object(), choiceFields: d.choiceFields.object(),
	}
	if d.parts != nil && c.messageFields.Get("reasoning_content").Empty() {
		if thinking := thinkingIn(d.parts.value()); thinking != "" {
			c.messageFields.Set("reasoning_content", rawjson.Quote(thinking))
		}
	}
	return c
}

// message returns the choice as history, with all that the upstream said under its own keys.
func (d *draft) message(c Choice) Message {
	others := d.messageFields.object()
	if d.parts == nil && c.Refusal == "" && len(others)+len(c.Calls) == 0 {
		return Assistant(c.Text)
	}
	fields := rawjson.Object{{Name: "role", Value: rawjson.Value(`"assistant"`)}}
	if d.parts != nil {
		fields.Set("content", d.parts.value())
	} else {
		fields.Set("content", rawjson.Quote(c.Text))
	}
	if c.Refusal != "" {
		fields.Set("refusal", rawjson.Quote(c.Refusal))
	}
	for _, field := range others {
		switch {
		case field.Value.Kind() == rawjson.None || field.Name == nativeField:
		case field.Name == "audio": // history refers to a sound by its id
			fields.Set("audio", rawjson.Build("id", field.Value.Get("id")))
		default:
			fields.Set(field.Name, field.Value)
		}
	}
	setCalls(&fields, c.Calls)
	return newMessage(fields.Value())
}
