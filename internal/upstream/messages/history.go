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

// A history is the messages of a request. Its first turn is the system text, which may be empty.
type history struct {
	codec.Call
	turns   []turn
	rebuilt bool // some answer is not sent as a client of this API sent it

	ids    map[string]string // of calls, as they are sent, by the latest that had an id
	used   map[string]bool
	hidden []string // what the proxy's own rounds have said since the client last spoke
}

// A turn is one message.
type turn struct {
	role    string
	message rawjson.Value   // the client's own, as it came; if nil, it is made of blocks
	blocks  []rawjson.Value // a string stands for a block of text
	results int             // the first so many blocks, since results must lead
}

func (h *history) read(call codec.Call) error {
	h.Call, h.turns = call, append(make([]turn, 0, len(call.Messages)+1), turn{role: "system"})
	for _, m := range call.Messages {
		native := m.Native(chat.Messages)
		var err error
		switch {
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

// open returns the turn that blocks of a role go into. System text after the
// first message becomes the user's, since few models take it there.
func (h *history) open(role string) *turn {
	switch {
	case (role == "system" || role == "developer") && len(h.turns) == 1:
		role = "system"
	case role != "assistant":
		role = "user"
	}
	if last := &h.turns[len(h.turns)-1]; last.role == role && last.message == nil {
		return last
	}
	h.turns = append(h.turns, turn{role: role})
	return &h.turns[len(h.turns)-1]
}

func (h *history) add(role string, blocks ...rawjson.Value) {
	if len(blocks) == 0 {
		return
	}
	t := h.open(role)
	if role == "tool" {
		t.blocks, t.results = slices.Insert(t.blocks, t.results, blocks...), t.results+len(blocks)
	} else {
		t.blocks = append(t.blocks, blocks...)
	}
}

// instruct adds a paragraph to the system text.
func (h *history) instruct(text string) {
	h.turns[0].blocks = append(h.turns[0].blocks, textBlock(rawjson.Quote(text)))
}

func (h *history) addNative(role string, native chat.Native) {
	for _, item := range native.Items {
		if own := item.Get("role").Text(); own != "" {
			h.turns = append(h.turns, turn{role: own, message: item})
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
	h.add(m.Role, withMark(blocks, m)...)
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
	h.add("tool", withMark([]rawjson.Value{rawjson.Build("type", "tool_result", "tool_use_id", id, "content", content)}, m)...)
	return nil
}

// withMark moves a mark that a chat client put on a message to its last block.
func withMark(blocks []rawjson.Value, m chat.Message) []rawjson.Value {
	if mark := m.Field(cachemark.Field); len(blocks) > 0 && mark.Kind() == rawjson.Map {
		blocks[len(blocks)-1] = blocks[len(blocks)-1].With(cachemark.Field, mark)
	}
	return blocks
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
		blocks = append(blocks, withMark(h.translateAnswer(m), m)...)
	}
	h.add("assistant", h.withoutEcho(blocks, own)...)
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
		blocks = append(blocks, keepMark(textBlocks(rawjson.Quote(part.Text())), part)...)
	}
	for _, call := range m.Calls() {
		blocks = append(blocks, rawjson.Build("type", "tool_use", "id", h.callID(call.ID), "name", call.Name, "input", chat.AsObject(call.Arguments)))
	}
	return blocks
}

// callID returns an id that the API takes. Other vendors' have other characters, or repeat.
func (h *history) callID(id string) string {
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
func (h *history) withoutEcho(blocks []rawjson.Value, own bool) []rawjson.Value {
	if own {
		for _, block := range blocks {
			h.hidden = append(h.hidden, gist(block))
		}
		return blocks
	}
	for len(blocks) > 1 && gist(blocks[0]) != "" && slices.Contains(h.hidden, gist(blocks[0])) {
		blocks = blocks[1:]
	}
	h.hidden = nil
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
	for _, t := range slices.Backward(h.turns) {
		switch blocks := t.content(); {
		case len(blocks) == 0:
		case t.role == "assistant":
			opens = isThinking(blocks[0])
		case t.role == "user" && blocks[0].Get("type").Text() != "tool_result":
			return opens
		}
	}
	return opens
}

// trimPrefill removes the white space that may not end the start of an answer.
func (h *history) trimPrefill() {
	if t := h.turns[len(h.turns)-1]; t.role == "assistant" && t.message == nil {
		if last := &t.blocks[len(t.blocks)-1]; last.Get("text") != nil {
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

func (t *turn) content() []rawjson.Value {
	switch {
	case t.message != nil:
		return blocksOf(t.message.Get("content"))
	case len(t.blocks) > 0 && t.blocks[0].Kind() == rawjson.String:
		return append(textBlocks(t.blocks[0]), t.blocks[1:]...)
	}
	return t.blocks
}

// mark puts a cache mark on the last block, if that can take one.
func (t *turn) mark() {
	blocks := t.content()
	if len(blocks) == 0 || isThinking(blocks[len(blocks)-1]) {
		return
	}
	blocks[len(blocks)-1] = blocks[len(blocks)-1].With(cachemark.Field, cachemark.Mark)
	if t.message != nil {
		t.message = t.message.With("content", rawjson.Array(blocks...))
	} else {
		t.blocks = blocks
	}
}

// appendJSON adds the members system and messages.
func (h *history) appendJSON(dst []byte) []byte {
	if system := h.turns[0]; len(system.blocks) == 1 && system.blocks[0].Kind() == rawjson.String {
		dst = append(rawjson.AppendName(dst, "system"), system.blocks[0]...)
	} else if len(system.blocks) > 0 {
		dst = rawjson.AppendArray(rawjson.AppendName(dst, "system"), system.content())
	}
	dst = append(dst, `,"messages":[`...)
	for _, t := range h.turns[1:] {
		if dst = rawjson.AppendComma(dst); t.message != nil {
			dst = append(dst, t.message...)
			continue
		}
		dst = rawjson.AppendQuote(append(dst, `{"role":`...), t.role)
		dst = append(rawjson.AppendArray(append(dst, `,"content":`...), t.blocks), '}')
	}
	return append(dst, ']')
}
