// Package weight bounds the input tokens that a model can count for a request,
// before any upstream has seen it. The budgets' guarantee rests on that bound.
package weight

import (
	"bytes"
	"encoding/base64"
	"io"
	"strings"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A Bound is the most that a request or some messages can count.
type Bound struct {
	Tokens    int64
	Opaque    bool // it may fill the window
	Audio     bool // some of them may be sound
	HourCache bool // some may be cached for an hour, which costs more
}

// OfRequest bounds all that a model reads of a request.
func OfRequest(model budgets.Model, request *chat.Request) Bound {
	b := Of(model, request.Messages)
	b.Tokens += model.InputBound(request.Overhead(), 0)
	b.HourCache = model.Price.CacheWrite > 0 && mayCacheForAnHour(request)
	return b
}

// mayCacheForAnHour looks for the value of "ttl": "1h" anywhere, however it is escaped.
func mayCacheForAnHour(request *chat.Request) (found bool) {
	look := func(json []byte) {
		found = found || bytes.Contains(json, []byte(`"1h"`)) ||
			bytes.Contains(json, []byte(`\u0031`)) || bytes.Contains(json, []byte(`\u0068`))
	}
	visitFields(request, look)
	visitTools(request, look)
	for i := range request.Messages {
		visitMessage(request.Messages[i], look)
	}
	return found
}

func visitFields(request *chat.Request, visit func([]byte)) {
	for _, field := range request.Fields() {
		visit(field.Value)
	}
	if request.Source != nil {
		for _, field := range request.Source.Fields {
			visit(field.Value)
		}
	}
}

func visitTools(request *chat.Request, visit func([]byte)) {
	for _, tool := range request.Tools {
		visit(tool.Raw)
		visit(tool.Native)
	}
}

// visitMessage hands over each form in which a message may be sent.
func visitMessage(m chat.Message, visit func([]byte)) {
	visit(m.Raw)
	if m.IsPlain() {
		return
	}
	for _, item := range m.NativeItems() {
		visit(item)
	}
}

// Of bounds messages: a token for each byte of text, since no tokenizer makes
// more, and what each picture, sound or file can come to. What cannot be looked
// into, such as a file that the upstream fetches, may fill the model's window.
func Of(model budgets.Model, messages []chat.Message) Bound {
	var b Bound
	var media int64
	for i := range messages {
		text, attachments := messages[i].Weight()
		b.Tokens += int64(text)
		if attachments == 0 {
			continue
		}
		for part := range messages[i].Content().Items() {
			for name, value := range part.Members() {
				if media < model.MostInput() && !value.Empty() {
					media += b.addMedium(model, string(name), value)
				}
			}
		}
	}
	b.Opaque = media >= model.MostInput()
	// Text may pass the window: that is for the upstream to refuse.
	b.Tokens += min(media, max(model.MostInput()-b.Tokens, 0))
	return b
}

// addMedium bounds one member of a part, and notes if it may be sound. It is zero for what [chat.Message.Weight] counts as text.
func (b *Bound) addMedium(model budgets.Model, name string, value rawjson.Value) int64 {
	switch name {
	case "image_url":
		url := value.Get("url").Or(value)
		if mediaType, _ := inline(url); mediaType != "" && !strings.HasPrefix(mediaType, "image/") {
			return b.addFile(model, url) // some upstreams take any file so
		}
		return picture(model.Name, url, value.Get("detail").Text())
	case "file":
		return b.addFile(model, value.Get("file_data"))
	case "input_audio":
		b.Audio = true
		return int64(len(value))
	case "audio_url", "video_url":
		b.Audio = true
		return b.addFile(model, value.Get("url").Or(value))
	}
	return 0
}

func (b *Bound) addFile(model budgets.Model, data rawjson.Value) int64 {
	mediaType, content := inline(data)
	switch kind, _, _ := strings.Cut(mediaType, "/"); kind {
	case "image":
		return picture(model.Name, data, "")
	case "audio":
		b.Audio = true
		return int64(len(data))
	case "text":
		return int64(len(data))
	}
	if file, err := io.ReadAll(content); err == nil && bytes.HasPrefix(file, []byte("%PDF-")) {
		if tokens, ok := pdf(file, pagePicture(model.Name), model.MostInput()); ok {
			return tokens
		}
	}
	return model.MostInput()
}

// inline opens a data URL, or bare base64, which has no media type. What is neither fails when it is read.
func inline(url rawjson.Value) (mediaType string, content io.Reader) {
	text := url.Escaped()
	if bytes.IndexByte(text, '\\') >= 0 {
		text = url.AppendText(nil)
	}
	if head, rest, ok := bytes.Cut(text[:min(len(text), 256)], []byte(",")); ok && bytes.HasPrefix(head, []byte("data:")) {
		mediaType, _, _ = strings.Cut(strings.ToLower(string(head[len("data:"):])), ";")
		text = text[min(len(text), 256)-len(rest):]
	}
	return mediaType, base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))
}
