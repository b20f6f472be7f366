package responses

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// get serves GET /v1/responses/{id}.
func (s server) get(x *front.Exchange) error {
	kept, err := s.current(x, x.PathParam("id"))
	if err != nil {
		return err
	}
	if x.QueryParam("stream") != "true" {
		return x.SendBody(http.StatusOK, kept.response)
	}
	after := -1
	if text := x.QueryParam("starting_after"); text != "" {
		if after, err = strconv.Atoi(text); err != nil {
			return chat.Invalid("starting_after", "starting_after must be an event's sequence_number.")
		}
	}
	if kept.template != nil {
		_, _, err = x.Runner.EventsSince(x.Ctx(), x.Key.Name, runOf(kept.id()), math.MaxInt)
	}
	if kept.template == nil || errors.Is(err, run.ErrNotFound) {
		return chat.Invalid("stream", "Only a background response can be streamed again, for a day; fetch this one without stream.")
	}
	return follow(x, kept, after)
}

// cancel serves POST /v1/responses/{id}/cancel.
func (s server) cancel(x *front.Exchange) error {
	kept, err := s.stop(x)
	if err != nil {
		return err
	}
	if kept.template == nil {
		return chat.Invalid("", "Only a background response can be cancelled; this one has ended. POST /v1/runs/ID/abort stops any run.")
	}
	return x.SendBody(http.StatusOK, kept.response)
}

// stop ends the response that the path names, if it is running, and returns it.
func (s server) stop(x *front.Exchange) (*stored, error) {
	kept, err := s.current(x, x.PathParam("id"))
	if err != nil || !kept.running() {
		return kept, err
	}
	if _, err := x.Runner.Abort(x.Ctx(), x.Key.Name, runOf(kept.id())); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(x.Ctx(), endTimeout)
	defer cancel()
	for range x.Runner.Follow(waiting, x.Key.Name, runOf(kept.id())) { // until it has ended
	}
	return s.current(x, kept.id())
}

// delete serves DELETE /v1/responses/{id}.
func (s server) delete(x *front.Exchange) error {
	kept, err := s.stop(x)
	if err != nil {
		return err
	}
	if err := s.objects.Delete(x.Ctx(), s.archive(x).ref(object.Response, kept.id())); err != nil {
		return notFound(err, "response", kept.id())
	}
	return sendDeleted(x, kept.id(), "response.deleted")
}

// listInput serves GET /v1/responses/{id}/input_items.
func (s server) listInput(x *front.Exchange) error {
	a := s.archive(x)
	kept, err := a.response(x.Ctx(), x.PathParam("id"))
	if err != nil {
		return err
	}
	earlier, err := a.items(x.Ctx(), kept.ancestors)
	if err != nil {
		return err
	}
	return sendItems(x, append(earlier, kept.input...))
}

// sendItems answers with a page of items.
func sendItems(x *front.Exchange, oldestFirst []entry) error {
	page, err := x.ReadPage(defaultPage, maxPage)
	if err != nil {
		return err
	}
	return front.SendPage(x, page, front.After(page, oldestFirst, entry.id), entry.shown)
}

// The sizes of a page of any list here.
const defaultPage, maxPage = 20, 100

func sendDeleted(x *front.Exchange, id, kind string) error {
	return x.SendBody(http.StatusOK, rawjson.Build("id", id, "object", kind, "deleted", true))
}
