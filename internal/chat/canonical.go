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

// Canonical writes what identifies the message, in one Write, without all that
// clients change when they send history back: escapes, white space around the
// text, text as parts, null for empty, re-serialised arguments, and reasoning
// that was dropped or inlined. Every field carries its length, so no two lists
// of messages write the same bytes. Stored fingerprints depend on this format.
func (m Message) Canonical(w io.Writer) {
	buffer := buffers.Get().(*[]byte)
	defer putBuffer(buffer)
	*buffer = m.index().appendCanonical((*buffer)[:0])
	_, _ = w.Write(*buffer)
}

func (m Message) appendCanonical(dst []byte) []byte {
	dst = appendField(dst, 'r', m.Role)
	dst = appendFieldFunc(dst, 't', m.appendCanonicalText)
	if m.Role == "tool" {
		dst = appendField(dst, 'i', m.CallID())
	}
	if m.Role != "assistant" {
		for part := range m.content.Items() {
			if partText(part) == nil {
				dst = appendFieldFunc(dst, 'p', func(dst []byte) []byte { return appendSorted(dst, part.With("cache_control", nil), 0) })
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
		slices.SortStableFunc(members, func(a, b rawjson.Member) int { return strings.Compare(a.Name, b.Name) })
		dst = append(dst, '{')
		for _, member := range members {
			dst = appendSorted(appendField(dst, ':', member.Name), member.Value, depth+1)
		}
		return append(dst, '}')
	}
	return append(dst, v...)
}
