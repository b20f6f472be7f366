// Package cachemark decides where a prompt for Claude gets cache marks.
//
// Anthropic caches a prompt only up to a marked block, and looks for an earlier
// entry only within twenty blocks of a mark. A request may have four marks, and
// none that lasts five minutes may come before one that lasts an hour.
package cachemark

import (
	"bytes"
	"slices"

	"toolgate/internal/rawjson"
)

const (
	// Field is the member of a block that marks it.
	Field = "cache_control"

	maxMarks    = 4
	maxMarkSize = 256 // bytes
)

// Mark is the value that the proxy gives to Field. It lasts five minutes from its last use.
var Mark = rawjson.Value(`{"type":"ephemeral"}`)

// A Prompt is what is known of a request's marks. Give it the tools, and then the messages in order.
type Prompt struct {
	// Automatic is the request's own top-level Field, which marks its last block.
	Automatic rawjson.Value

	marks    int
	messages []message
	earliest int // the last message with a mark for an hour
}

type message struct {
	role   string
	marked bool
}

// Tool notes a tool's definition.
func (p *Prompt) Tool(json rawjson.Value) { p.count(json) }

// Message notes a message, given as any pieces of JSON. The system text is one too.
func (p *Prompt) Message(role string, json ...rawjson.Value) {
	before := p.marks
	for _, piece := range json {
		p.count(piece)
	}
	p.messages = append(p.messages, message{role, p.marks > before})
}

// count need not parse, since a quote within a string is escaped. A member of
// that name in a tool's input is counted too, which only costs a mark of ours.
func (p *Prompt) count(json []byte) {
	for {
		before, rest, found := bytes.Cut(json, []byte(`_control"`)) // the search is quicker for a rare first byte
		if !found {
			return
		}
		json = bytes.TrimLeft(rest, ": \t\r\n")
		if !bytes.HasSuffix(before, []byte(`"cache`)) || !bytes.HasPrefix(json, []byte("{")) {
			continue
		}
		p.marks++
		if mark, _, _ := bytes.Cut(json[:min(len(json), maxMarkSize)], []byte("}")); bytes.Contains(mark, []byte(`"1h"`)) {
			p.earliest = len(p.messages)
		}
	}
}

// Places returns the messages whose last block should get Mark. The client's own
// marks come first. Then come the end, which the next call will read; the end of
// the call before, which this one reads however much has been added; and the
// system text, which other conversations share.
func (p *Prompt) Places() []int {
	last, free := len(p.messages)-1, maxMarks-p.marks
	if last < 0 || p.Automatic.Get("ttl").Text() == "1h" {
		return nil
	}
	if p.Automatic.Kind() == rawjson.Map {
		p.messages[last].marked = true
		free--
	}
	answer := last
	for answer >= 0 && p.messages[answer].role != "assistant" {
		answer--
	}
	system := slices.IndexFunc(p.messages, func(m message) bool { return m.role != "system" && m.role != "developer" }) - 1

	var places []int
	for _, i := range [...]int{last, answer - 1, system} {
		if len(places) < free && i >= p.earliest && !p.messages[i].marked && !slices.Contains(places, i) {
			places = append(places, i)
		}
	}
	return places
}
