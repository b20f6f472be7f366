package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

const (
	maxUploads    = 200 // in one request; further parts are left as they are
	maxUploadName = 120
)

// UploadFolder is where in a workspace uploads land.
const UploadFolder = "uploads/"

// An upload is a file on its way into the workspace.
type upload struct {
	path string
	id   string // of path and contents
	open func(context.Context) (contents io.ReadCloser, size int64, err error)
}

// UploadLine is what a model reads in place of a file that is in the workspace.
func UploadLine(path string, size int64) chat.Part {
	return chat.TextPart(fmt.Sprintf("[The attached file is in the workspace at %s (%d bytes).]", path, size))
}

// Attach adds an upload that is opened only if it has yet to land, and returns its
// path, or "" if this turn takes none. identity stands for its contents. It comes before Claim.
func (t *Turn) Attach(name, identity string, size int64, open func(context.Context) (io.ReadCloser, error)) (path string) {
	u := nameUpload(t.uploads, name, identity)
	u.open = func(ctx context.Context) (io.ReadCloser, int64, error) {
		contents, err := open(ctx)
		return contents, size, err
	}
	if !t.accept(u) {
		return ""
	}
	return u.path
}

// accept adds an upload that is in the workspace, or will be as soon as a tool
// runs. Of any other, the model must not be told that it is there.
func (t *Turn) accept(u upload) bool {
	if len(t.uploads) == maxUploads || !t.mayLand() && !t.parent.Uploads[u.id] {
		return false
	}
	t.uploads = append(t.uploads, u)
	return true
}

func (t *Turn) mayLand() bool {
	return t.req.Uploads && !t.req.Workspace.ReadOnly && (t.req.UsedUp == nil || !t.req.UsedUp(t.Totals()))
}

// extractUploads replaces each part that carries a file by a line that says
// where it is. A picture or a PDF, which models can read, also stays. The outcome
// depends on nothing but the messages, and that of earlier ones not on later
// ones, so prompt caches keep working.
func (t *Turn) extractUploads() {
	t.thread.Messages = slices.Clone(t.req.Messages)
	for i, m := range t.req.Messages {
		if _, attachments := m.Weight(); attachments > 0 && m.Role == "user" {
			t.thread.Messages[i] = t.extractFrom(m)
		}
	}
}

func (t *Turn) extractFrom(m chat.Message) chat.Message {
	var parts, lines []chat.Part
	whole := true
	for _, part := range m.Parts() {
		file, ok := readInline(part)
		var u upload
		if ok {
			u = nameUpload(t.uploads, file.name, file.sum)
			u.open = func(context.Context) (io.ReadCloser, int64, error) { return io.NopCloser(file.open()), file.size, nil }
		}
		if !ok || !t.accept(u) {
			parts = append(parts, part)
			continue
		}
		line := UploadLine(u.path, file.size)
		parts, lines = append(parts, line), append(lines, line)
		if part.Type == "image_url" || file.isPDF() {
			parts = append(parts, part)
		} else {
			whole = false
		}
	}
	if len(lines) > 0 && (!whole || !m.HasNative()) {
		return m.WithParts(parts)
	}
	// New parts would lose what only the client's API says of a PDF, such as that it may be cited.
	for _, line := range lines {
		m = m.WithMoreText(line.Text())
	}
	return m
}

// land writes the uploads that no earlier turn has. One that the model has since
// changed or removed stays that way.
func (t *Turn) land(ctx context.Context) error {
	l, landed := t.live, map[string]bool{}
	maps.Copy(landed, t.parent.Uploads)
	for _, u := range t.uploads {
		if landed[u.id] {
			continue
		}
		sb, err := l.sandbox(ctx)
		if err != nil {
			return err
		}
		if err := u.write(ctx, sb); err != nil {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			l.tellBoth(fmt.Sprintf("The attached file %s could not be written: %v.", u.path, err))
			continue
		}
		landed[u.id] = true
	}
	_, err := l.checkpoint(ctx, workspace.Upload)
	if errors.Is(err, ErrNotSaved) {
		l.tellModel(err.Error())
		return nil
	}
	t.parent.Uploads = landed
	return err
}

func (u upload) write(ctx context.Context, sb *sandbox.Sandbox) error {
	content, size, err := u.open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	return sb.WriteFile(ctx, sandbox.Path{Name: u.path}, content, size)
}
