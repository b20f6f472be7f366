package messages

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/cachemark"
)

func textBlock(text rawjson.Value) rawjson.Value { return rawjson.Build("type", "text", "text", text) }

// textBlocks returns a block for a string, unless that is blank.
func textBlocks(text rawjson.Value) []rawjson.Value {
	if blank(text) {
		return nil
	}
	return []rawjson.Value{textBlock(text)}
}

// withMark moves the mark that a chat client put on a message or a part to the last block that was made of it.
func withMark(blocks []rawjson.Value, from rawjson.Value) []rawjson.Value {
	if mark := from.Get(cachemark.Field); len(blocks) > 0 && mark.Kind() == rawjson.Map {
		blocks[len(blocks)-1] = blocks[len(blocks)-1].With(cachemark.Field, mark)
	}
	return blocks
}

// contentBlocks translates the content of any message but the assistant's.
func contentBlocks(model string, m chat.Message) ([]rawjson.Value, error) {
	if content := m.Content(); content.Kind() != rawjson.List {
		return textBlocks(content), nil
	}
	var blocks []rawjson.Value
	for _, part := range m.Parts() {
		var block rawjson.Value
		switch part.Type {
		case "text", "input_text", "":
			blocks = append(blocks, withMark(textBlocks(part.Raw.Get("text").Or(part.Raw)), part.Raw)...)
			continue
		case "image_url":
			image := part.Raw.Get("image_url")
			block = imageBlock(image.Get("url").Or(image).Text())
		case "file":
			block = fileBlock(part.Raw.Get("file"))
		}
		if block == nil {
			return nil, refuse(model, "messages", "part of type "+part.Type+" but images, PDFs and text")
		}
		blocks = append(blocks, withMark([]rawjson.Value{block}, part.Raw)...)
	}
	return blocks, nil
}

// signatures tell a format by how its base64 begins. Clients often name the wrong one, which the API refuses.
var signatures = map[string]string{"iVBOR": "image/png", "/9j/": "image/jpeg", "R0lGO": "image/gif", "UklGR": "image/webp", "JVBER": pdf}

const pdf = "application/pdf"

// inline reads a data URL, or bare base64.
func inline(url string) (mediaType, data string) {
	data = url
	if rest, isURL := strings.CutPrefix(url, "data:"); isURL {
		mediaType, data, _ = strings.Cut(rest, ";base64,")
	}
	for start, format := range signatures {
		if strings.HasPrefix(data, start) {
			return format, data
		}
	}
	return mediaType, data
}

func imageBlock(url string) rawjson.Value {
	if !strings.HasPrefix(url, "data:") {
		return rawjson.Build("type", "image", "source", rawjson.Build("type", "url", "url", url))
	}
	mediaType, data := inline(url)
	return rawjson.Build("type", "image", "source", rawjson.Build("type", "base64", "media_type", mediaType, "data", data))
}

// fileBlock returns nil for a file that the model cannot read.
func fileBlock(file rawjson.Value) rawjson.Value {
	var source rawjson.Value
	switch mediaType, data := inline(file.Get("file_data").Text()); {
	case !file.Get("file_id").Empty():
		source = rawjson.Build("type", "file", "file_id", file.Get("file_id"))
	case !file.Get("file_url").Empty():
		source = rawjson.Build("type", "url", "url", file.Get("file_url"))
	case mediaType == pdf:
		source = rawjson.Build("type", "base64", "media_type", pdf, "data", data)
	case strings.HasPrefix(mediaType, "image/"):
		return imageBlock("data:" + mediaType + ";base64," + data)
	default:
		text, err := base64.StdEncoding.DecodeString(data)
		if err != nil || len(text) == 0 || !utf8.Valid(text) {
			return nil
		}
		source = rawjson.Build("type", "text", "media_type", "text/plain", "data", string(text))
	}
	return rawjson.Build("type", "document", "source", source, "title", file.Get("filename").Or(nil))
}

// blank reports whether a string holds only white space, which the API takes nowhere.
func blank(text rawjson.Value) bool {
	for _, c := range text.Escaped() {
		if !strings.ContainsRune(` \nrt`, rune(c)) && c > ' ' && c < 0x80 {
			return false
		}
	}
	return strings.TrimSpace(text.Text()) == ""
}
