// Package files is the front for uploaded files: /v1/files, in OpenAI's form, or
// in Anthropic's for a request that has anthropic-version.
package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
)

const (
	maxPage                  = 10_000
	minLifetime, maxLifetime = 3600, 30 * 24 * 3600 // seconds
)

var purposes = []string{"user_data", "assistants", "vision", "batch", "fine-tune", "evals"}

type server struct{ objects *object.Store }

// New returns the front, which keeps files in objects.
func New(objects *object.Store) front.Front {
	s := server{objects}
	return front.Front{Name: "files", Routes: []front.Route{
		{Method: http.MethodPost, Path: "/v1/files", Handle: front.Pausable(s.upload)},
		{Method: http.MethodGet, Path: "/v1/files", Handle: s.list},
		{Method: http.MethodGet, Path: "/v1/files/:id", Handle: s.withFile(s.describe)},
		{Method: http.MethodDelete, Path: "/v1/files/:id", Handle: s.withFile(s.delete)},
		{Method: http.MethodGet, Path: "/v1/files/:id/content", Handle: s.withFile(s.download)},
	}}
}

func (s server) upload(x *front.Exchange) error {
	var sent *recording
	if x.Open {
		sent = record(x)
	}
	upload, err := x.ReadUpload(s.objects)
	if err != nil {
		return err
	}
	file, err := s.label(x, upload, sent)
	if err != nil {
		_ = s.objects.Delete(context.WithoutCancel(x.Ctx()), upload.Ref)
		return err
	}
	return x.SendBody(http.StatusOK, show(x, file))
}

// label gives a file what the rest of its form says, and the upstream's id if that takes it too.
func (s server) label(x *front.Exchange, upload front.Upload, sent *recording) (object.Object, error) {
	purpose := cmp.Or(upload.Fields["purpose"], purposes[0])
	lifetime := cmp.Or(upload.Fields["expires_after[seconds]"], upload.Fields["expires_in_seconds"])
	seconds, _ := strconv.Atoi(lifetime)
	vendors := sent.forward(x)
	switch {
	case vendors != "": // it has judged them
	case !slices.Contains(purposes, purpose):
		return object.Object{}, chat.Invalid("purpose", "purpose must be one of %q.", purposes)
	case lifetime != "" && (seconds < minLifetime || seconds > maxLifetime):
		return object.Object{}, chat.Invalid("expires_after", "A file expires after %d to %d seconds.", minLifetime, maxLifetime)
	}
	return s.objects.Update(x.Ctx(), upload.Ref, func(o *object.Object) (io.Reader, error) {
		o.Details = json.RawMessage(rawjson.Build("purpose", purpose))
		if seconds > 0 {
			o.Expires = o.Created.Add(time.Duration(seconds) * time.Second)
		}
		if vendors != "" {
			o.Aliases = []string{vendors}
		}
		return nil, nil
	})
}

// withFile runs a handler on the file that the path names.
func (s server) withFile(h func(*front.Exchange, object.Object) error) front.Handler {
	return func(x *front.Exchange) error {
		id := x.PathParam("id")
		file, err := s.objects.Get(x.Ctx(), object.Ref{Key: x.Key.Name, Kind: object.File, ID: id})
		if err == nil {
			err = h(x, file)
		}
		switch {
		case !errors.Is(err, object.ErrNotFound):
			return err
		case x.Open && !object.IsOwnFile(id):
			return front.ErrPassOn
		}
		return object.NoSuchFile(id)
	}
}

func (s server) describe(x *front.Exchange, file object.Object) error {
	return x.SendBody(http.StatusOK, show(x, file))
}

func (s server) download(x *front.Exchange, file object.Object) error {
	content, err := s.objects.Open(x.Ctx(), file)
	if err != nil {
		return err
	}
	defer content.Close()
	return x.SendFile(file.Name, file.Size, content)
}

func (s server) delete(x *front.Exchange, file object.Object) error {
	if x.Open && idOf(file) != file.ID {
		if _, err := askUpstream(x, http.MethodDelete, "files/"+idOf(file), "", nil); err != nil && front.Explain(err).Status != http.StatusNotFound {
			return err
		}
	}
	if err := s.objects.Delete(x.Ctx(), file.Ref); err != nil {
		return err
	}
	if isAnthropic(x) {
		return x.SendBody(http.StatusOK, rawjson.Build("id", idOf(file), "type", "file_deleted"))
	}
	return x.SendBody(http.StatusOK, rawjson.Build("id", idOf(file), "object", "file", "deleted", true))
}

func (s server) list(x *front.Exchange) error {
	usual := maxPage
	if isAnthropic(x) {
		usual = 20
	}
	page, err := x.ReadPage(usual, maxPage)
	if err != nil {
		return err
	}
	page.After = cmp.Or(page.After, x.QueryParam("page"), x.QueryParam("after_id"))
	data, more, err := s.listBothSides(x, page)
	if err != nil {
		return err
	}
	list := front.List(data, more)
	if isAnthropic(x) {
		next := rawjson.Null
		if more {
			next = list.Get("last_id")
		}
		list = list.With("object", nil).With("next_page", next)
	}
	return x.SendBody(http.StatusOK, list)
}

// listOwn returns a page of the files that the query asks for and that pass a test.
func (s server) listOwn(x *front.Exchange, page front.Page, test func(object.Object) bool) (data []rawjson.Value, more bool, err error) {
	from := object.Ref{Key: x.Key.Name, Kind: object.File, ID: page.After}
	purpose, ids := x.QueryParam("purpose"), x.QueryParams()["ids[]"]
	data, more, err = front.Fill(page, s.objects.List(x.Ctx(), from, page.OldestFirst), func(file object.Object) rawjson.Value {
		if !test(file) || purpose != "" && purpose != purposeOf(file) || ids != nil && !slices.Contains(ids, idOf(file)) {
			return nil
		}
		return show(x, file)
	})
	if errors.Is(err, object.ErrNotFound) {
		err = front.ErrBadCursor
	}
	return data, more, err
}

func isAnthropic(x *front.Exchange) bool { return x.Request().Header.Get("Anthropic-Version") != "" }

// idOf returns the upstream's id for a file that it has too, since that is good on both sides.
func idOf(file object.Object) string {
	if len(file.Aliases) > 0 {
		return file.Aliases[0]
	}
	return file.ID
}

func purposeOf(file object.Object) string {
	return cmp.Or(rawjson.Value(file.Details).Get("purpose").Text(), purposes[0])
}

func show(x *front.Exchange, file object.Object) rawjson.Value {
	if isAnthropic(x) {
		mediaType := cmp.Or(file.MediaType, mime.TypeByExtension(path.Ext(file.Name)), "application/octet-stream")
		return rawjson.Build("id", idOf(file), "type", "file", "filename", file.Name, "mime_type", mediaType, "size_bytes", file.Size,
			"created_at", file.Created.UTC().Format(time.RFC3339), "downloadable", true)
	}
	var expires rawjson.Value
	if !file.Expires.IsZero() {
		expires = rawjson.Int(file.Expires.Unix())
	}
	return rawjson.Build("id", idOf(file), "object", "file", "bytes", file.Size, "created_at", file.Created.Unix(),
		"expires_at", expires, "filename", file.Name, "purpose", purposeOf(file), "status", "processed")
}
