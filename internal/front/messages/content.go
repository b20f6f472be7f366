package messages

import (
	"cmp"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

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
		title = fields.Get("title").Or(nil)
		if fields.Get("citations").Get("enabled").True() {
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
	return append(pieces, chat.Nested("file", "filename", strings.TrimSuffix(cmp.Or(title.Text(), "document"), ".pdf")+".pdf", "file_data", url))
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
