package session

import (
	"context"
	"fmt"
	"io"
	"slices"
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
			u := nameUpload(t.uploads, file.Name, file.ID)
			u.open = file.Open
			if t.accept(u) {
				messages[i] = messages[i].WithMoreText(fmt.Sprintf("[The attached file is in the workspace at %s.]", u.path))
			}
		}
	}
	t.thread.Messages = messages
}
