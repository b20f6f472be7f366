package messages

import (
	"bytes"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A block is one of a client's content, with the members that a translation reads.
type block struct {
	raw  rawjson.Value
	kind string

	declared, source        rawjson.Value // its type; where an image or a document is
	text, signature         rawjson.Value // also of thinking, and the data of redacted thinking
	id, name, input         rawjson.Value // of a call, or the id of the call that it answers
	content, failed, status rawjson.Value // of a result
}

// member returns where a member of the given name goes, or nil.
func (b *block) member(name []byte) *rawjson.Value {
	switch string(name) {
	case "type":
		return &b.declared
	case "text", "thinking":
		return &b.text
	case "signature", "data":
		return &b.signature
	case "id", "tool_use_id":
		return &b.id
	case "name", "tool_name":
		return &b.name
	case "input":
		return &b.input
	case "content":
		return &b.content
	case "is_error":
		return &b.failed
	case "status":
		return &b.status
	case "source":
		return &b.source
	}
	return nil
}

func (t *translation) scanBlock(s *rawjson.Scanner) (b block, err error) {
	if s.Peek() != rawjson.Map {
		return b, t.fault(".content must hold only objects")
	}
	b.raw, err = s.Object(func(name []byte) error {
		value, err := s.Skip()
		switch into := b.member(name); {
		case into == nil || err != nil:
		case *into != nil: // the upstream might read the other one
			return t.fault(" has a block in which %q occurs twice; send it once", name)
		default:
			*into = value
		}
		return err
	})
	b.kind = b.declared.Text()
	switch {
	case err != nil:
	case b.kind == "":
		err = t.fault(" has a block without a type")
	case b.kind == "text" && b.text.Kind() != rawjson.String:
		err = t.fault(" has a text block without a string as its text")
	}
	return b, err
}

// scanContent appends to blocks. It reads a string as one block of text.
func (t *translation) scanContent(s *rawjson.Scanner, blocks []block) (content rawjson.Value, _ []block, err error) {
	switch kind := s.Peek(); kind {
	case rawjson.List:
		content, err = s.Array(func() error {
			t.blocks++
			if t.blocks > maxBlocks {
				return chat.TooMany("messages", maxBlocks, "blocks")
			}
			b, err := t.scanBlock(s)
			blocks = append(blocks, b)
			return err
		})
	case rawjson.String:
		content, err = s.Skip()
		blocks = append(blocks, block{kind: "text", text: content})
	case rawjson.None:
		content, err = s.Skip()
	default:
		err = t.fault(" has content that is %v; send a string or an array of blocks", kind)
	}
	return content, blocks, err
}

const maxBlocks = 200_000

// readContent is scanContent for what has been scanned already.
func (t *translation) readContent(content rawjson.Value) ([]block, error) {
	switch content.Kind() {
	case rawjson.None:
		return nil, nil
	case rawjson.String: // without a second scan
		return []block{{kind: "text", text: content}}, nil
	}
	s := rawjson.NewScanner(content)
	_, blocks, err := t.scanContent(&s, nil)
	return blocks, err
}

func rawBlocks(blocks []block) []rawjson.Value {
	raw := make([]rawjson.Value, len(blocks))
	for i := range blocks {
		raw[i] = blocks[i].raw
	}
	return raw
}

func begins(text rawjson.Value, prefix string) bool {
	return bytes.HasPrefix(text.Escaped(), []byte(prefix))
}
