package responses

import (
	"toolgate/internal/rawjson"
)

// content is that of a message or a result, on its way into the inner form.
type content struct {
	texts   []rawjson.Value // JSON strings
	media   bool            // it has more than text, and so needs its parts
	parts   []rawjson.Value // in order; a bare string stands for a text part
	refusal rawjson.Value
}

// inner returns a string where that will do, since every chat server takes one.
func (c content) inner() rawjson.Value {
	if !c.media {
		return joinStrings(c.texts)
	}
	for i, part := range c.parts {
		if part.Kind() == rawjson.String {
			c.parts[i] = rawjson.Build("type", "text", "text", part)
		}
	}
	return rawjson.Array(c.parts...)
}

func (t *translation) readContent(field string, value rawjson.Value) (c content, err error) {
	switch kind := value.Kind(); kind {
	case rawjson.String:
		return content{texts: []rawjson.Value{value}}, nil
	case rawjson.List:
	default:
		return c, faultf(field, "must be a string or an array of parts, not %v", kind)
	}
	err = eachObject(field, value, func(part rawjson.Object, raw rawjson.Value) error {
		switch kind := part.Get("type").Text(); kind {
		case "input_text", "output_text", "text":
			text := part.Get("text")
			if text.Kind() != rawjson.String {
				return faultf("text", "must be a string, not %v", text.Kind())
			}
			c.texts, c.parts = append(c.texts, text), append(c.parts, text)
		case "refusal":
			c.refusal = rawjson.Quote(part.Get("refusal").Text())
		default:
			inner, err := t.mediaPart(kind, part, raw)
			c.parts, c.media = append(c.parts, inner), true
			return err
		}
		return nil
	})
	return c, err
}

func (t *translation) mediaPart(kind string, part rawjson.Object, raw rawjson.Value) (rawjson.Value, error) {
	file := func(members ...any) rawjson.Value {
		return rawjson.Build("type", "file", "file", rawjson.Build(members...))
	}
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
		return raw, t.passOn(kind, raw)
	case text("file_id") != nil: // the run puts the file in its place
		return file("file_id", text("file_id")), nil
	case findVendorData(raw) != "":
		return raw, t.passOn(kind, raw)
	case kind == "input_image" && text("image_url") != nil:
		detail := text("detail")
		if level := detail.Text(); level != "low" && level != "high" {
			detail = nil
		}
		return rawjson.Build("type", "image_url", "image_url", rawjson.Build("url", text("image_url"), "detail", detail)), nil
	case kind == "input_image":
		return nil, faultf("", "needs an image_url or a file_id")
	case text("file_data") != nil:
		return file("filename", text("filename"), "file_data", text("file_data")), nil
	case text("file_url") != nil:
		t.Source.Need("file_url")
		return file("file_url", text("file_url")), nil
	}
	return nil, faultf("", "needs file_data, a file_id or a file_url")
}
