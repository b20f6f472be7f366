package session

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"toolgate/internal/chat"
)

// An Attachment is a file that a message only names. It is opened when it is to land.
type Attachment struct {
	Name, ID string
	Open     func(context.Context) (contents io.ReadCloser, size int64, err error)
}

// attachNamed makes uploads of the files that the user's messages name, and tells the model where they will be.
func (t *Turn) attachNamed() {
	messages := slices.Clone(t.thread.Messages)
	for i, m := range t.req.Messages {
		if m.Role != "user" {
			continue
		}
		for _, file := range t.req.Attached(m) {
			if len(t.uploads) == maxUploads {
				break
			}
			u := nameUpload(t.uploads, file.Name, file.ID)
			u.open = file.Open
			t.uploads = append(t.uploads, u)
			messages[i] = messages[i].WithMoreText(fmt.Sprintf("[The attached file is in the workspace at %s.]", u.path))
		}
	}
	t.thread.Messages = messages
}

// decodePicture reads an image_url part that carries its data, and names it.
func decodePicture(part chat.Part) (name string, data []byte, ok bool) {
	kind, encoded, _ := strings.Cut(part.Raw.Get("image_url").Get("url").Text(), ";base64,")
	for _, extension := range []string{".png", ".jpg", ".gif", ".webp"} {
		if kind == "data:"+ImageType(extension) {
			data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
			return "image" + extension, data, err == nil
		}
	}
	return "", nil, false
}
