package messages

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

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
	switch b.kind = b.declared.Text(); {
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
			if t.blocks++; t.blocks > maxBlocks {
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
	case rawjson.String:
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

// content translates the blocks of any message but the assistant's.
func (t *translation) content(blocks []block) rawjson.Value {
	if len(blocks) == 1 && blocks[0].kind == "text" {
		return blocks[0].text
	}
	var pieces []rawjson.Value
	for i := range blocks {
		pieces = t.appendPieces(pieces, &blocks[i])
	}
	return chat.NewContent(pieces)
}

// appendPieces appends what a block says, as strings and as parts that are not text.
func (t *translation) appendPieces(pieces []rawjson.Value, b *block) []rawjson.Value {
	switch b.kind {
	case "text":
		return append(pieces, b.text)
	case "image", "document":
		return t.appendSource(pieces, b)
	case "container_upload":
		return append(pieces, uploadPart(b.raw.Get("file_id")))
	case "search_result":
		pieces = append(pieces, rawjson.Join([]rawjson.Value{b.raw.Get("title"), b.source}, `\n`))
		for passage := range b.content.Items() {
			pieces = append(pieces, passage.Get("text"))
		}
		return pieces
	case "tool_reference": // another API is sent every tool, deferred or not
		return append(pieces, rawjson.Quote("The tool "+b.name.Text()+" can now be called."))
	case "tool_addition":
		if definition := b.raw.Get("tool", "definition"); definition != nil && len(t.defined) < chat.MaxTools {
			t.defined = append(t.defined, definition)
		}
		return pieces
	case "tool_removal":
		return append(pieces, rawjson.Quote("The tool "+b.raw.Get("tool", "name").Text()+" can no longer be called."))
	}
	t.source.Need("block of type " + b.kind)
	return pieces
}

func (t *translation) appendSource(pieces []rawjson.Value, b *block) []rawjson.Value {
	source := b.source.Object()
	var title rawjson.Value
	if b.kind == "document" {
		fields := b.raw.Object()
		if title = fields.Get("title").Or(nil); fields.Get("citations").Get("enabled").True() {
			t.source.Hint("citations")
		}
		if about := rawjson.Join([]rawjson.Value{title, fields.Get("context")}, `\n`); !about.Empty() {
			pieces = append(pieces, about)
		}
	}
	url := source.Get("url")
	switch kind := source.Get("type").Text(); {
	case source.Get("file_id") != nil:
		return append(pieces, uploadPart(source.Get("file_id")))
	case kind == "text":
		return append(pieces, source.Get("data"))
	case kind == "content":
		return t.appendPassages(pieces, source.Get("content"))
	case kind == "base64":
		url = rawjson.Join([]rawjson.Value{rawjson.Quote("data:"), source.Get("media_type"), rawjson.Quote(";base64,"), source.Get("data")}, "")
	case kind != "url" || b.kind == "document":
		t.source.Need(b.kind + " with a source of type " + kind)
		return append(pieces, chat.Nested("file", "file_url", url))
	}
	if b.kind == "image" {
		return append(pieces, chat.Nested("image_url", "url", url))
	}
	return append(pieces, chat.Nested("file", "filename", pdfName(title.Text()), "file_data", url))
}

// appendPassages reads a document that is made of text and images.
func (t *translation) appendPassages(pieces []rawjson.Value, content rawjson.Value) []rawjson.Value {
	blocks, err := t.readContent(content)
	if err != nil || slices.ContainsFunc(blocks, func(b block) bool { return b.kind != "text" && b.source.Get("type").Text() == "content" }) {
		t.source.Need("document with this content")
		return pieces
	}
	for i := range blocks {
		pieces = t.appendPieces(pieces, &blocks[i])
	}
	return pieces
}

// uploadPart always has an id for the run to look up, or the block would go upstream unchecked.
func uploadPart(id rawjson.Value) rawjson.Value {
	return chat.Nested("file", "file_id", cmp.Or(id.Text(), "(none)"))
}

func pdfName(title string) string {
	if title == "" {
		return "document.pdf"
	}
	return strings.TrimSuffix(title, ".pdf") + ".pdf"
}

func begins(text rawjson.Value, prefix string) bool {
	return bytes.HasPrefix(text.Escaped(), []byte(prefix))
}
