package messages

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/cachemark"
	"toolgate/internal/upstream/codec"
)

// A history is the messages of a request. The first is the system text, which may be empty.
type history struct {
	codec.Call
	messages []message
	rebuilt  bool // some answer is not sent as a client of this API sent it

	ids    map[string]string // of calls, as they are sent, by the latest that had an id
	used   map[string]bool
	hidden []string // what the proxy's own rounds have said since the client last spoke
}

// A message is one in this API's form.
type message struct {
	role    string
	raw     rawjson.Value   // the client's own, as it came; if nil, it is made of blocks
	plain   rawjson.Value   // raw's content, if raw has nothing but that string, and so no marks
	blocks  []rawjson.Value // a string stands for a block of text
	results int             // the first so many blocks, since results must lead
}

func (h *history) read(call codec.Call) error {
	h.Call, h.messages = call, append(make([]message, 0, len(call.Messages)+1), message{role: "system"})
	for _, m := range call.Messages {
		native := m.Native(chat.Messages)
		var err error
		switch {
		case native.Items != nil && m.IsPlain() && h.hidden == nil:
			h.messages = append(h.messages, message{role: m.Role, raw: m.Raw, plain: m.Content()})
		case m.Role == "assistant":
			h.addAnswer(m, native)
		case native.Items != nil:
			h.addNative(m.Role, native)
		case m.Role == "tool":
			err = h.addResult(m)
		default:
			err = h.addWords(m)
		}
		if err != nil {
			return err
		}
	}
	h.trimPrefill()
	return nil
}

// open returns the message that blocks of a role go into. System text after the
// first message becomes the user's, since few models take it there.
func (h *history) open(role string) *message {
	switch {
	case (role == "system" || role == "developer") && len(h.messages) == 1:
		role = "system"
	case role != "assistant":
		role = "user"
	}
	if last := &h.messages[len(h.messages)-1]; last.role == role && last.raw == nil {
		return last
	}
	h.messages = append(h.messages, message{role: role})
	return &h.messages[len(h.messages)-1]
}

func (h *history) add(role string, blocks ...rawjson.Value) {
	if len(blocks) == 0 {
		return
	}
	m := h.open(role)
	if role == "tool" {
		m.blocks, m.results = slices.Insert(m.blocks, m.results, blocks...), m.results+len(blocks)
	} else {
		m.blocks = append(m.blocks, blocks...)
	}
}

// instruct adds a paragraph to the system text.
func (h *history) instruct(text string) {
	h.messages[0].blocks = append(h.messages[0].blocks, textBlock(rawjson.Quote(text)))
}

func (h *history) addNative(role string, native chat.Native) {
	for _, item := range native.Items {
		if own := item.Get("role").Text(); own != "" {
			h.messages = append(h.messages, message{role: own, raw: item})
		} else {
			h.add(role, item)
		}
	}
	if native.More == "" {
		return
	}
	if role == "tool" {
		role = "user"
	}
	h.add(role, textBlock(rawjson.Quote(native.More)))
}

func (h *history) addWords(m chat.Message) error {
	blocks, err := contentBlocks(h.Model, m)
	if len(blocks) == 0 && m.Role == "user" {
		blocks = textBlocks(rawjson.Quote("(empty)")) // the API takes no empty message
	}
	h.add(m.Role, withMark(blocks, m.Raw)...)
	return err
}

func (h *history) addResult(m chat.Message) error {
	content := m.Content().Or(nil)
	if content.Kind() == rawjson.List {
		blocks, err := contentBlocks(h.Model, m)
		if err != nil {
			return err
		}
		content = rawjson.Array(blocks...).Or(nil)
	}
	id := m.CallID()
	if sent, changed := h.ids[id]; changed {
		id = sent
	}
	h.add("tool", withMark([]rawjson.Value{rawjson.Build("type", "tool_result", "tool_use_id", id, "content", content)}, m.Raw)...)
	return nil
}

func (h *history) addAnswer(m chat.Message, native chat.Native) {
	intact := native.Items != nil && !native.Edited
	own := h.callsOwnTools(m)
	if intact && !own && h.hidden == nil {
		h.addNative("assistant", native)
		return
	}
	h.rebuilt = true
	var blocks []rawjson.Value
	for _, item := range native.Items {
		if item.Get("role") != nil {
			blocks = append(blocks, blocksOf(item.Get("content"))...)
		} else {
			blocks = append(blocks, item)
		}
	}
	if intact {
		blocks = append(blocks, textBlocks(rawjson.Quote(native.More))...)
	} else {
		blocks = slices.DeleteFunc(blocks, func(b rawjson.Value) bool {
			return b.Get("type").Text() == "text" || b.Get("type").Text() == "tool_use"
		})
		blocks = append(blocks, withMark(h.translateAnswer(m), m.Raw)...)
	}
	if own {
		for _, block := range blocks {
			h.hidden = append(h.hidden, gist(block))
		}
	} else {
		blocks, h.hidden = withoutEcho(blocks, h.hidden), nil
	}
	h.add("assistant", blocks...)
}

func (h *history) callsOwnTools(m chat.Message) bool {
	return h.OwnTools > 0 && slices.ContainsFunc(m.Calls(), func(call chat.Call) bool {
		return slices.ContainsFunc(h.Tools[len(h.Tools)-h.OwnTools:], func(tool chat.Tool) bool { return tool.Name == call.Name })
	})
}

func (h *history) translateAnswer(m chat.Message) []rawjson.Value {
	var blocks []rawjson.Value
	if m.Content().Kind() == rawjson.String {
		blocks = textBlocks(m.Content())
	}
	for _, part := range m.Parts() {
		blocks = append(blocks, withMark(textBlocks(rawjson.Quote(part.Text())), part.Raw)...)
	}
	for _, call := range m.Calls() {
		blocks = append(blocks, rawjson.Build("type", "tool_use", "id", h.assignID(call.ID), "name", call.Name, "input", chat.AsObject(call.Arguments)))
	}
	return blocks
}

// assignID gives a call an id that the API takes. Other vendors' have other characters, or repeat.
func (h *history) assignID(id string) string {
	if h.ids == nil {
		h.ids, h.used = map[string]string{}, map[string]bool{}
	}
	sent := id
	if id == "" || h.used[id] || strings.ContainsFunc(id, chat.OddInName) {
		sent = "toolu_" + opaque(id+strconv.Itoa(len(h.used)))
	}
	h.ids[id], h.used[sent] = sent, true
	return sent
}

// opaque returns a name for text that tells nothing of it.
func opaque(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// withoutEcho leaves out of a streamed answer what it repeats of the proxy's own
// rounds, which precede it. Thinking is valid only in the place where it arose.
func withoutEcho(blocks []rawjson.Value, hidden []string) []rawjson.Value {
	for len(blocks) > 1 && gist(blocks[0]) != "" && slices.Contains(hidden, gist(blocks[0])) {
		blocks = blocks[1:]
	}
	return blocks
}

func gist(block rawjson.Value) string {
	return strings.TrimSpace(block.Get("signature").Or(block.Get("data")).Or(block.Get("text")).Text())
}

func isThinking(block rawjson.Value) bool {
	return strings.HasSuffix(block.Get("type").Text(), "thinking")
}

// opensWithThinking reports whether the model's turn has not begun, or began with
// thinking. A budget for thinking is refused otherwise.
func (h *history) opensWithThinking() bool {
	opens := true
	for _, m := range slices.Backward(h.messages) {
		switch blocks := m.content(); {
		case len(blocks) == 0:
		case m.role == "assistant":
			opens = isThinking(blocks[0])
		case m.role == "user" && blocks[0].Get("type").Text() != "tool_result":
			return opens
		}
	}
	return opens
}

// trimPrefill removes the white space that may not end the start of an answer.
func (h *history) trimPrefill() {
	if m := h.messages[len(h.messages)-1]; m.role == "assistant" && m.raw == nil {
		if last := &m.blocks[len(m.blocks)-1]; last.Get("text") != nil {
			*last = last.With("text", rawjson.Quote(strings.TrimRight(last.Get("text").Text(), " \t\r\n")))
		}
	}
}

func blocksOf(content rawjson.Value) []rawjson.Value {
	if content.Kind() == rawjson.String {
		return textBlocks(content)
	}
	return slices.Collect(content.Items())
}

func (m *message) content() []rawjson.Value {
	switch {
	case m.raw != nil:
		return blocksOf(m.raw.Get("content"))
	case len(m.blocks) > 0 && m.blocks[0].Kind() == rawjson.String:
		return append(textBlocks(m.blocks[0]), m.blocks[1:]...)
	}
	return m.blocks
}

// mark puts a cache mark on the last block, if that can take one.
func (m *message) mark() {
	if m.plain != nil && !blank(m.plain) {
		m.raw, m.blocks = nil, []rawjson.Value{rawjson.Build("type", "text", "text", m.plain, cachemark.Field, cachemark.Mark)}
		return
	}
	blocks := m.content()
	if len(blocks) == 0 || isThinking(blocks[len(blocks)-1]) {
		return
	}
	blocks[len(blocks)-1] = blocks[len(blocks)-1].With(cachemark.Field, cachemark.Mark)
	if m.raw != nil {
		m.raw = m.raw.With("content", rawjson.Array(blocks...))
	} else {
		m.blocks = blocks
	}
}

// appendJSON adds the members system and messages.
func (h *history) appendJSON(dst []byte) []byte {
	if system := h.messages[0]; len(system.blocks) == 1 && system.blocks[0].Kind() == rawjson.String {
		dst = append(rawjson.AppendName(dst, "system"), system.blocks[0]...)
	} else if len(system.blocks) > 0 {
		dst = rawjson.AppendArray(rawjson.AppendName(dst, "system"), system.content())
	}
	dst = append(dst, `,"messages":[`...)
	for _, m := range h.messages[1:] {
		dst = rawjson.AppendComma(dst)
		if m.raw != nil {
			dst = append(dst, m.raw...)
			continue
		}
		dst = rawjson.AppendQuote(append(dst, `{"role":`...), m.role)
		dst = append(rawjson.AppendArray(append(dst, `,"content":`...), m.blocks), '}')
	}
	return append(dst, ']')
}
