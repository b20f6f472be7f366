package history

import (
	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A Picture stands for an image in a tool's result. Histories hold these and not
// the images, which would push all else out of them.
type Picture struct {
	Blob      string `json:"blob"`
	MediaType string `json:"media_type"`
}

const pictureType = "toolgate_picture"

// ResultMessage returns the result of the call at index i, which must have one.
func (o *Open) ResultMessage(i int, callID string) chat.Message {
	message := chat.ToolResult(callID, *o.Results[i])
	if len(o.Pictures[i]) == 0 {
		return message
	}
	parts := []chat.Part{chat.TextPart(*o.Results[i])}
	for _, p := range o.Pictures[i] {
		parts = append(parts, chat.Part{Type: pictureType, Raw: rawjson.Build("type", pictureType, "blob", p.Blob, "media_type", p.MediaType)})
	}
	return message.WithParts(parts)
}

// Pictures returns those that a result of the proxy's own refers to. What a client sends refers to none.
func (item Item) Pictures() (pictures []Picture) {
	if !item.Hidden || item.Role != "tool" {
		return nil
	}
	for _, part := range item.Parts() {
		if part.Type == pictureType {
			pictures = append(pictures, Picture{Blob: part.Raw.Get("blob").Text(), MediaType: part.Raw.Get("media_type").Text()})
		}
	}
	return pictures
}
