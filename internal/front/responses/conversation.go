package responses

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/session"
)

// conversation returns a conversation's items. Its metadata are its object's details,
// and its id is also the name of the session that has its hidden history and files.
func (a archive) conversation(ctx context.Context, id string, allow func(size int64) error) ([]entry, error) {
	_, content, err := a.objects.Load(ctx, a.ref(object.Conversation, id), allow)
	return splitEntries(content), notFound(err, "conversation", id)
}

// editConversation replaces a conversation's items by what edit makes of them.
func (a archive) editConversation(ctx context.Context, id string, edit func([]entry) ([]entry, error)) (object.Object, error) {
	o, err := a.objects.Update(ctx, a.ref(object.Conversation, id), func(o *object.Object) (io.Reader, error) {
		content, err := a.objects.Read(ctx, *o)
		if err != nil {
			return nil, err
		}
		items, err := edit(splitEntries(content))
		return bytes.NewReader(joinEntries(items)), err
	})
	return o, notFound(err, "conversation", id)
}

// withNew adds the items whose ids are not there yet, so that a repeated request adds nothing.
func withNew(items, more []entry) []entry {
	known := make(map[string]bool, len(items))
	for _, e := range items {
		known[e.id()] = true
	}
	return append(items, slices.DeleteFunc(slices.Clone(more), func(e entry) bool { return known[e.id()] })...)
}

// addToConversation adds a response's input and output to its conversation, if it has one and has not failed.
func (a archive) addToConversation(ctx context.Context, s *stored) error {
	id := s.response.Get("conversation", "id").Text()
	if id == "" || s.response.Get("status").Text() == "failed" {
		return nil
	}
	_, err := a.editConversation(ctx, id, func(items []entry) ([]entry, error) {
		if len(s.input) > 0 && slices.ContainsFunc(items, func(e entry) bool { return isOwn(e.id()) && e.id() == s.input[0].id() }) {
			return items, nil
		}
		return append(withNew(items, s.input), s.output()...), nil
	})
	if _, deleted := errors.AsType[*missing](err); deleted {
		return nil
	}
	return err
}

// readItems reads a body with items and metadata, of which either may be missing.
func (s server) readItems(x *front.Exchange) (items []entry, metadata rawjson.Value, err error) {
	body, err := x.ReadBody()
	if err != nil || len(body) == 0 {
		return nil, nil, err
	}
	fields, err := chat.ScanObject(body, func(scanner *rawjson.Scanner, name string) (value rawjson.Value, err error) {
		if name != "items" {
			return scanner.Skip()
		}
		items, value, err = scanItems(scanner, name)
		return value, err
	})
	if err == nil {
		err = checkMetadata(fields.Get("metadata"))
	}
	if err == nil {
		err = s.archive(x).resolve(x.Ctx(), items)
	}
	if err == nil {
		err = checkItems(items, x.Open)
	}
	if err == nil {
		err = s.objects.Admit(x.Ctx(), x.Key.Name, int64(len(body)))
	}
	return identified(items, object.NewID("")), fields.Get("metadata").Or(nil), err
}

func sendConversation(x *front.Exchange, o object.Object, err error) error {
	if err != nil {
		return notFound(err, "conversation", x.PathParam("id"))
	}
	return x.SendBody(http.StatusOK, rawjson.Build("id", o.ID, "object", "conversation", "created_at", o.Created.Unix(),
		"metadata", rawjson.Value(o.Details).Or(rawjson.Build())))
}

func (s server) conversationRef(x *front.Exchange) object.Ref {
	return s.archive(x).ref(object.Conversation, x.PathParam("id"))
}

func (s server) createConversation(x *front.Exchange) error {
	items, metadata, err := s.readItems(x)
	if err != nil {
		return err
	}
	o := object.Object{Ref: s.archive(x).ref(object.Conversation, object.NewID(conversationPrefix)), Details: json.RawMessage(metadata)}
	o, err = s.objects.Put(x.Ctx(), o, bytes.NewReader(joinEntries(items)))
	return sendConversation(x, o, err)
}

func (s server) getConversation(x *front.Exchange) error {
	o, err := s.objects.Get(x.Ctx(), s.conversationRef(x))
	return sendConversation(x, o, err)
}

func (s server) updateConversation(x *front.Exchange) error {
	_, metadata, err := s.readItems(x)
	if err != nil {
		return err
	}
	o, err := s.objects.Update(x.Ctx(), s.conversationRef(x), func(o *object.Object) (io.Reader, error) {
		o.Details = json.RawMessage(metadata)
		return nil, nil
	})
	return sendConversation(x, o, err)
}

func (s server) deleteConversation(x *front.Exchange) error {
	ref := s.conversationRef(x)
	if _, err := s.objects.Get(x.Ctx(), ref); err != nil {
		return notFound(err, "conversation", ref.ID)
	}
	if err := s.deleteWithSession(x, ref, "", ref.ID); err != nil {
		return err
	}
	return sendDeleted(x, ref.ID, "conversation.deleted")
}

// deleteWithSession deletes a conversation or a container, and first the session that it stands for. Either may be missing.
func (s server) deleteWithSession(x *front.Exchange, ref object.Ref, user, name string) error {
	found, err := x.Runner.Sessions.Find(x.Ctx(), x.Key.Name, user, name)
	if err == nil {
		err = found.Delete(x.Ctx())
	}
	if err != nil && !errors.Is(err, session.ErrNotFound) {
		return err
	}
	if err := s.objects.Delete(x.Ctx(), ref); !errors.Is(err, object.ErrNotFound) {
		return err
	}
	return nil
}

func (s server) addItems(x *front.Exchange) error {
	more, _, err := s.readItems(x)
	if err != nil {
		return err
	}
	if len(more) == 0 {
		return chat.Invalid("items", "The request has no items; send at least one.")
	}
	a := s.archive(x)
	_, err = a.editConversation(x.Ctx(), x.PathParam("id"), func(items []entry) ([]entry, error) {
		items = withNew(items, more)
		if int64(len(joinEntries(items))) > a.limit {
			return nil, errTooMuchHistory
		}
		return items, nil
	})
	if err != nil {
		return err
	}
	page := front.Page{Limit: len(more), OldestFirst: true}
	return front.SendPage(x, page, front.After(page, more, entry.id), entry.shown)
}

func (s server) listItems(x *front.Exchange) error {
	items, err := s.archive(x).conversation(x.Ctx(), x.PathParam("id"), x.Charge)
	if err != nil {
		return err
	}
	return sendItems(x, items)
}

// findItem returns the place of the item that the path names.
func findItem(x *front.Exchange, items []entry) (int, error) {
	id := x.PathParam("item")
	at := slices.IndexFunc(items, func(e entry) bool { return e.id() == id })
	if at < 0 {
		return 0, errors.Unwrap(notFound(object.ErrNotFound, "item", id)) // no vendor has this conversation
	}
	return at, nil
}

func (s server) getItem(x *front.Exchange) error {
	items, err := s.archive(x).conversation(x.Ctx(), x.PathParam("id"), x.Charge)
	if err != nil {
		return err
	}
	at, err := findItem(x, items)
	if err != nil {
		return err
	}
	return x.SendBody(http.StatusOK, items[at].shown())
}

func (s server) deleteItem(x *front.Exchange) error {
	o, err := s.archive(x).editConversation(x.Ctx(), x.PathParam("id"), func(items []entry) ([]entry, error) {
		at, err := findItem(x, items)
		if err != nil {
			return nil, err
		}
		return slices.Delete(items, at, at+1), nil
	})
	return sendConversation(x, o, err)
}
