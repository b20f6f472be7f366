package messages

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

// A translation turns a request's messages into the inner form. Each keeps what
// it came from: a whole message, or its blocks where one became several.
type translation struct {
	source   *chat.Source
	messages []chat.Message
	count    int             // of the client's messages so far
	blocks   int             // likewise
	defined  []rawjson.Value // tools that messages have brought
	scratch  []block         // is used again for each message
}

func (t *translation) fault(format string, args ...any) error {
	param := fmt.Sprintf("messages[%d]", t.count)
	return chat.Invalid(param, "%s%s.", param, fmt.Sprintf(format, args...))
}

func (t *translation) scanMessage(s *rawjson.Scanner) error {
	if len(t.messages) >= chat.MaxMessages {
		return chat.TooMany("messages", chat.MaxMessages, "messages and results")
	}
	if s.Peek() != rawjson.Map {
		return t.fault(" must be an object")
	}
	var role, content rawjson.Value
	blocks, plain := t.scratch[:0], true
	raw, err := s.Object(func(name []byte) (err error) {
		switch key := string(name); {
		case key == "role" && role == nil:
			role, err = s.Skip()
		case key == "content" && content == nil:
			content, blocks, err = t.scanContent(s, blocks)
		case strings.EqualFold(key, "role") || strings.EqualFold(key, "content"):
			return t.fault(".%s occurs twice, or not in lower case; send it once", key)
		default:
			_, err = s.Skip()
			plain = false
		}
		return err
	})
	if err != nil {
		return err
	}
	switch name := string(role.Escaped()); {
	case name == "system":
		t.addReminder(raw, blocks)
	case name != "user" && name != "assistant":
		return t.fault(`.role must be "user", "assistant" or "system"`)
	case content.Kind() == rawjson.None:
		return t.fault(".content is required")
	case plain && content.Kind() == rawjson.String:
		t.messages = append(t.messages, chat.PlainMessage(chat.Messages, raw, name, content))
	case name == "user":
		err = t.addUser(raw, blocks)
	default:
		err = t.addAssistant(raw, blocks)
	}
	t.count, t.scratch = t.count+1, blocks
	return err
}

func (t *translation) add(m chat.Message, items ...rawjson.Value) {
	t.messages = append(t.messages, m.WithNative(chat.Messages, items...))
}

// isForeign reports whether a call's id has characters that Anthropic refuses.
// Another vendor made that call, so it and its result must be translated for Claude too.
func isForeign(id rawjson.Value) bool { return bytes.ContainsFunc(id.Escaped(), chat.OddInName) }

// addSystem puts the request's system text first.
func (t *translation) addSystem(system rawjson.Value) error {
	if system.Empty() {
		return nil
	}
	blocks, err := t.readContent(system)
	if err != nil || slices.ContainsFunc(blocks, func(b block) bool { return b.kind != "text" }) {
		return chat.Invalid("system", "system must be a string, or an array of text blocks.")
	}
	items := []rawjson.Value{system}
	if system.Kind() == rawjson.List {
		items = rawBlocks(blocks)
	}
	// Claude Code leads with a line for Anthropic's billing. It varies, and so would spoil another server's cache.
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return begins(b.text, "x-anthropic-billing-header:") })
	t.messages = slices.Insert(t.messages, 0, chat.NewMessage("system", t.content(blocks)).WithNative(chat.Messages, items...))
	return nil
}

// addUser makes a message of each result, and one of the rest.
func (t *translation) addUser(raw rawjson.Value, blocks []block) error {
	rest := blocks[:0]
	for _, b := range blocks {
		if b.kind != "tool_result" {
			rest = append(rest, b)
		} else if err := t.addResult(b); err != nil {
			return err
		}
	}
	switch {
	case len(rest) == len(blocks):
		t.add(chat.NewMessage("user", t.content(rest)), raw)
	case len(rest) > 0:
		t.add(chat.NewMessage("user", t.content(rest)), rawBlocks(rest)...)
	}
	return nil
}

func (t *translation) addResult(b block) error {
	if b.id.Text() == "" {
		return t.fault(" has a tool_result without a tool_use_id")
	}
	blocks, err := t.readContent(b.content)
	if err != nil {
		return err
	}
	if b.status.Text() == "running" {
		t.source.Need("tool_result that is still running")
	}
	if b.failed.True() || b.status.Text() == "failed" {
		blocks = slices.Insert(blocks, 0, block{kind: "text", text: rawjson.Quote("Error:")})
	}
	m := chat.NewMessage("tool", t.content(blocks), rawjson.Member{Name: "tool_call_id", Value: b.id})
	if isForeign(b.id) {
		t.add(m)
	} else {
		t.add(m, b.raw)
	}
	return nil
}

// addReminder adds a system message to the message before it: few chat
// templates take one in the middle, and many want the roles to alternate.
func (t *translation) addReminder(raw rawjson.Value, blocks []block) {
	content := t.content(blocks)
	if len(t.messages) == 0 || t.messages[len(t.messages)-1].Role == "assistant" {
		t.add(chat.NewMessage("user", content), raw)
		return
	}
	last := &t.messages[len(t.messages)-1]
	items := last.Native(chat.Messages).Items
	if items != nil {
		items = append(slices.Clip(items), raw)
	}
	if !content.Empty() {
		*last = last.WithMoreText("<system-reminder>\n" + content.Text() + "\n</system-reminder>")
	}
	*last = last.WithNative(chat.Messages, items...)
}

// addAssistant leaves out of the native form the blocks that the proxy made, which Anthropic would refuse.
func (t *translation) addAssistant(raw rawjson.Value, blocks []block) error {
	var texts, thoughts, calls, kept []rawjson.Value
	var signatures rawjson.Value
	for _, b := range blocks {
		switch {
		case b.kind == "thinking" && b.signature.Text() == ownSignature:
			thoughts = append(thoughts, b.text)
			continue
		case b.kind == "redacted_thinking" && front.IsSealed(b.signature):
			signatures = front.Unseal(b.signature)
			continue
		case begins(b.id, hostedPrefix):
			continue
		case b.kind == "text":
			texts = append(texts, b.text)
		case b.kind == "tool_use":
			if b.id.Text() == "" || b.name.Text() == "" || b.input.Kind() != rawjson.Map {
				return t.fault(" has a tool_use without an id, a name, or an object as its input")
			}
			calls = append(calls, chat.Call{ID: b.id.Text(), Name: b.name.Text(), Arguments: string(b.input)}.Function())
		case b.kind == "thinking" || b.kind == "redacted_thinking":
		case strings.HasSuffix(b.kind, "_tool_use") || strings.HasSuffix(b.kind, "_tool_result"):
			t.source.Hint("block of type " + b.kind)
		default:
			t.source.Need("block of type " + b.kind)
		}
		kept = append(kept, b.raw)
	}
	content := rawjson.Join(texts, "")
	if content.Empty() && calls != nil {
		content = nil
	}
	m := chat.NewMessage("assistant", content, rawjson.Member{Name: "tool_calls", Value: rawjson.Array(calls...).Or(nil)},
		rawjson.Member{Name: "reasoning_content", Value: rawjson.Join(thoughts, "").Or(nil)})
	if signatures != nil {
		m = front.WithSignatures(m, signatures)
	}
	switch {
	case slices.ContainsFunc(blocks, func(b block) bool { return b.kind == "tool_use" && isForeign(b.id) }):
		kept = nil
	case len(kept) == len(blocks):
		kept = append(kept[:0], raw)
	}
	t.add(m, kept...)
	return nil
}
