package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/internal/chat"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/session"
)

// Limits on the uploaded files that one request names by their ids.
const (
	maxFileIDs = 1000
	// maxShown bounds the bytes of those that go to the model itself, since they pass through memory.
	maxShown = 24 << 20
)

// An attacher puts a key's uploaded files in the place of their ids.
type attacher struct {
	*loop
	named int
	shown int64
}

// attachFiles sends the files that a request names to the workspace, and shows the model those that it can read.
func (l *loop) attachFiles(ctx context.Context) error {
	a, thread := &attacher{loop: l}, l.turn.Thread()
	l.note = l.req.Note
	var paths []string
	for _, id := range l.req.Files {
		file, err := l.runner.Objects.GetFile(ctx, l.scope.Key, id)
		if err != nil {
			return err
		}
		paths = append(paths, a.toWorkspace(file))
	}
	if paths != nil {
		l.note = strings.TrimSpace(l.note + " The user has provided these files: " + strings.Join(paths, " "))
	}

	copied := false
	for i, m := range thread.Messages {
		if _, attachments := m.Weight(); attachments == 0 || !slices.ContainsFunc(m.Parts(), func(p chat.Part) bool { return fileID(p) != "" }) {
			continue
		}
		old := slices.ContainsFunc(thread.Messages[i+1:], func(m chat.Message) bool { return m.Role == "assistant" })
		parts, changed, err := a.replace(ctx, m.Parts(), old)
		if err != nil {
			return err
		}
		if !changed {
			continue
		}
		if !copied {
			thread.Messages, copied = slices.Clone(thread.Messages), true
		}
		thread.Messages[i] = m.WithParts(parts)
	}
	return nil
}

func fileID(part chat.Part) string { return part.Raw.Get("file", "file_id").Text() }

// replace does one message's parts. A file that has gone since an old message was answered does not end the conversation.
func (a *attacher) replace(ctx context.Context, parts []chat.Part, old bool) (replaced []chat.Part, changed bool, err error) {
	for _, part := range parts {
		id := fileID(part)
		if id == "" {
			replaced = append(replaced, part)
			continue
		}
		if a.named == maxFileIDs {
			return nil, false, chat.Invalid("", "The request names more than %d files; name fewer.", maxFileIDs)
		}
		a.named++
		var instead []chat.Part
		file, err := a.runner.Objects.GetFile(ctx, a.scope.Key, id)
		switch unknown := errors.Is(err, object.ErrNotFound); {
		case unknown && a.req.VendorFiles && !object.IsOwnFile(id):
			replaced = append(replaced, part)
			continue
		case unknown && old:
			instead, err = []chat.Part{chat.TextPart("[The attached file has been deleted.]")}, nil
		case err == nil:
			instead, err = a.partsFor(ctx, file)
		}
		if err != nil {
			return nil, false, err
		}
		replaced, changed = append(replaced, instead...), true
	}
	return replaced, changed, nil
}

func (a *attacher) toWorkspace(file object.Object) (path string) {
	return a.turn.Attach(file.Name, file.ID, file.Size, func(ctx context.Context) (io.ReadCloser, error) { return a.runner.Objects.Open(ctx, file) })
}

// partsFor says where a file is in the workspace. The model gets it as well if it is a picture or a PDF, or if there is no workspace.
func (a *attacher) partsFor(ctx context.Context, file object.Object) (parts []chat.Part, err error) {
	place, kind := a.toWorkspace(file), mediaType(file)
	if place != "" {
		parts = append(parts, session.UploadLine(place, file.Size))
	}
	picture := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind)
	switch fits := a.shown+file.Size <= maxShown; {
	case place != "" && (!fits || !picture && kind != "application/pdf"):
		return parts, nil
	case !fits:
		return nil, chat.Invalid("", "The file %s does not fit in the %d MiB of files that a model is sent; a key whose tools read files has no such limit.", file.ID, maxShown>>20)
	}
	a.shown += file.Size
	if charge := a.req.Charge; charge != nil {
		if err := charge(int64(base64.StdEncoding.EncodedLen(int(file.Size)))); err != nil {
			return nil, err
		}
	}
	data, err := a.runner.Objects.Read(ctx, file)
	if errors.Is(err, object.ErrNotFound) {
		err = object.NoSuchFile(file.ID)
	}
	if err != nil {
		return nil, err
	}
	url := func() string { return "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(data) }
	switch {
	case picture:
		return append(parts, chat.Part{Type: "image_url", Raw: rawjson.Build("type", "image_url", "image_url", rawjson.Build("url", url()))}), nil
	case kind != "application/pdf" && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0:
		return append(parts, chat.TextPart(fmt.Sprintf("[The attached file %s:]\n%s", session.SafeName(file.Name), data))), nil
	}
	return append(parts, chat.Part{Type: "file", Raw: rawjson.Build("type", "file", "file", rawjson.Build("filename", file.Name, "file_data", url()))}), nil
}

// mediaType goes by a file's name first, since many clients call everything application/octet-stream.
func mediaType(file object.Object) string {
	if strings.EqualFold(path.Ext(file.Name), ".pdf") {
		return "application/pdf"
	}
	declared, _, _ := mime.ParseMediaType(file.MediaType)
	return cmp.Or(session.ImageType(file.Name), declared, "application/octet-stream")
}
