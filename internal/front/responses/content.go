package responses

import (
	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// content is that of a message or a result, on its way into the inner form.
type content struct {
	pieces  []rawjson.Value // strings and parts, as for chat.NewContent
	media   bool            // some are not strings
	refusal rawjson.Value
}

func (t *translation) readContent(field string, value rawjson.Value) (c content, err error) {
	switch kind := value.Kind(); {
	case kind == rawjson.String:
		return content{pieces: []rawjson.Value{value}}, nil
	case kind != rawjson.List:
		return c, faultf(field, "must be a string or an array of parts, not %v", kind)
	}
	err = eachObject(field, value, func(part rawjson.Object, raw rawjson.Value) error {
		switch kind := part.Get("type").Text(); kind {
		case "input_text", "output_text", "text":
			text := part.Get("text")
			if text.Kind() != rawjson.String {
				return faultf("text", "must be a string, not %v", text.Kind())
			}
			c.pieces = append(c.pieces, text)
		case "refusal":
			c.refusal = rawjson.Quote(part.Get("refusal").Text())
		default:
			inner, err := t.mediaPart(kind, part, raw)
			c.pieces, c.media = append(c.pieces, inner), true
			return err
		}
		return nil
	})
	return c, err
}

func (t *translation) mediaPart(kind string, part rawjson.Object, raw rawjson.Value) (rawjson.Value, error) {
	text := func(name string) rawjson.Value {
		if value := part.Get(name); value.Kind() == rawjson.String {
			return value.Or(nil)
		}
		return nil
	}
	switch {
	case kind == "":
		return nil, faultf("type", `must be a string such as "input_text"`)
	case kind == "input_audio":
		return raw, nil
	case kind != "input_image" && kind != "input_file":
		return raw, t.needNative(kind, raw)
	case text("file_id") != nil: // the run puts the file in its place
		return chat.Nested("file", "file_id", text("file_id")), nil
	case findVendorData(raw) != "":
		return raw, t.needNative(kind, raw)
	case kind == "input_image" && text("image_url") != nil:
		detail := text("detail")
		if level := detail.Text(); level != "low" && level != "high" {
			detail = nil
		}
		return chat.Nested("image_url", "url", text("image_url"), "detail", detail), nil
	case kind == "input_image":
		return nil, faultf("", "needs an image_url or a file_id")
	case text("file_data") != nil:
		return chat.Nested("file", "filename", text("filename"), "file_data", text("file_data")), nil
	case text("file_url") != nil:
		t.Source.Need("file_url")
		return chat.Nested("file", "file_url", text("file_url")), nil
	}
	return nil, faultf("", "needs file_data, a file_id or a file_url")
}
