package chat

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"toolgate/internal/rawjson"
)

// maxPooled keeps one huge message from holding its memory for good.
const maxPooled = 1 << 20

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func putBuffer(buffer *[]byte) {
	if cap(*buffer) <= maxPooled {
		buffers.Put(buffer)
	}
}

// Canonical writes what identifies the message, without all that
// clients change when they send history back: escapes, white space around the
// text, text as parts, null for empty, re-serialised arguments, and reasoning
// that was dropped or inlined. Every field carries its length, so no two lists
// of messages write the same bytes. Stored fingerprints depend on this format.
func (m Message) Canonical(w io.Writer) {
	buffer := buffers.Get().(*[]byte)
	defer putBuffer(buffer)
	*buffer = m.appendCanonical((*buffer)[:0], func(piece []byte) { _, _ = w.Write(piece) })
	_, _ = w.Write(*buffer)
}

// appendCanonical passes on to spill, with all before it, an attachment that is too large to copy.
func (m Message) appendCanonical(dst []byte, spill func([]byte)) []byte {
	dst = appendField(dst, 'r', m.Role)
	dst = appendFieldFunc(dst, 't', m.appendCanonicalText)
	if m.Role == "tool" {
		dst = appendField(dst, 'i', m.CallID())
	}
	if m.Role != "assistant" {
		for part := range m.content.Items() {
			switch {
			case partText(part) != nil:
			case len(part) <= maxPooled || part.Kind() != rawjson.Map:
				dst = appendFieldFunc(dst, 'p', func(dst []byte) []byte { return appendSorted(dst, part.With("cache_control", nil), 0) })
			default:
				dst = spillPart(dst, part, spill)
			}
		}
	}
	for raw := range m.calls.Items() {
		call := readCall(raw)
		dst = appendField(appendField(dst, 'c', call.ID), 'n', call.Name)
		dst = appendFieldFunc(dst, 'a', call.appendCanonicalArguments)
	}
	return dst
}

func appendField(dst []byte, tag byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, tag), uint32(len(text))), text...)
}

func appendFieldFunc(dst []byte, tag byte, appendValue func([]byte) []byte) []byte {
	dst = append(dst, tag, 0, 0, 0, 0)
	start := len(dst)
	dst = appendValue(dst)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func (m Message) appendCanonicalText(dst []byte) []byte {
	start := len(dst)
	if m.Role != "assistant" {
		dst = appendText(dst, m.content, "\n")
		return append(dst[:start], bytes.TrimSpace(dst[start:])...)
	}
	// Clients split an answer at its reasoning and join it again with line
	// breaks of their own, so an answer's lines count and its breaks do not.
	dst = appendText(dst, m.content, "")
	text := withoutReasoning(dst[start:])
	dst = dst[:start]
	for line := range bytes.Lines(text) {
		dst = append(dst, bytes.TrimSpace(line)...)
	}
	return dst
}

// reasoningMarks are the ways in which clients inline reasoning in an answer.
var reasoningMarks = [][2][]byte{
	{[]byte("<think>"), []byte("</think>")},
	{[]byte("<thinking>"), []byte("</thinking>")},
	{[]byte(`<details type="reasoning"`), []byte("</details>")},
	{[]byte(":::thinking"), []byte(":::")},
}

// withoutReasoning replaces each block of reasoning by a line break, in place.
func withoutReasoning(text []byte) []byte {
	for _, mark := range reasoningMarks {
		kept, rest := text[:0], text
		for {
			before, inside, opened := bytes.Cut(rest, mark[0])
			_, after, closed := bytes.Cut(inside, mark[1])
			if !opened || !closed {
				break
			}
			kept, rest = append(append(kept, before...), '\n'), after
		}
		if len(kept) > 0 {
			text = text[:len(kept)+copy(text[len(kept):], rest)]
		}
	}
	return text
}

func (c Call) appendCanonicalArguments(dst []byte) []byte {
	if arguments, err := rawjson.Parse([]byte(c.Arguments)); err == nil {
		return appendSorted(dst, arguments, 0)
	}
	return append(dst, strings.TrimSpace(c.Arguments)...)
}

// maxSortDepth bounds the rescanning that a deeply nested value can cause.
const maxSortDepth = 16

// appendSorted appends a form of v that is the same however v was serialised.
func appendSorted(dst []byte, v rawjson.Value, depth int) []byte {
	if depth > maxSortDepth {
		return append(dst, v...)
	}
	switch v.Kind() {
	case rawjson.String:
		return appendFieldFunc(dst, '"', v.AppendText)
	case rawjson.Number:
		return append(strconv.AppendFloat(dst, v.Float(), 'g', -1, 64), ',')
	case rawjson.List:
		dst = append(dst, '[')
		for item := range v.Items() {
			dst = appendSorted(dst, item, depth+1)
		}
		return append(dst, ']')
	case rawjson.Map:
		members := v.Object()
		slices.SortStableFunc(members, byName)
		dst = append(dst, '{')
		for _, member := range members {
			dst = appendSorted(appendField(dst, ':', member.Name), member.Value, depth+1)
		}
		return append(dst, '}')
	}
	return append(dst, v...)
}

func spillPart(dst []byte, part rawjson.Value, spill func([]byte)) []byte {
	members := part.Object()
	members.Delete("cache_control")
	pieces, size := sortedPieces(nil, members, 0), 0
	for _, piece := range pieces {
		size += len(piece)
	}
	spill(binary.BigEndian.AppendUint32(append(dst, 'p'), uint32(size)))
	for _, piece := range pieces {
		spill(piece)
	}
	return dst[:0]
}

// sortedPieces is appendSorted for an object, in pieces that share its large strings.
func sortedPieces(pieces [][]byte, members rawjson.Object, depth int) [][]byte {
	slices.SortStableFunc(members, byName)
	pieces = append(pieces, []byte("{"))
	for _, member := range members {
		name, v := appendField(nil, ':', member.Name), member.Value
		switch large := len(v) > maxPooled && depth < maxSortDepth; {
		case large && v.Kind() == rawjson.Map:
			pieces = sortedPieces(append(pieces, name), v.Object(), depth+1)
		case large && v.Kind() == rawjson.String && bytes.IndexByte(v, '\\') < 0:
			pieces = append(pieces, binary.BigEndian.AppendUint32(append(name, '"'), uint32(len(v.Escaped()))), v.Escaped())
		default:
			pieces = append(pieces, appendSorted(name, v, depth+1))
		}
	}
	return append(pieces, []byte("}"))
}

func byName(a, b rawjson.Member) int { return strings.Compare(a.Name, b.Name) }
