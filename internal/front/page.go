package front

import (
	"iter"
	"net/http"
	"slices"
	"strconv"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A Page is the part of a list that a query asks for, in the way of OpenAI's lists.
type Page struct {
	Limit       int
	After       string // the id of the element before it, or ""
	OldestFirst bool
}

// ErrBadCursor says that a Page's After is not in the list.
var ErrBadCursor = chat.Invalid("after", "The page is to follow an id that is not in the list; it may have been deleted.")

// ReadPage reads the parameters limit, order and after.
func (x *Exchange) ReadPage(usual, most int) (Page, error) {
	order := x.QueryParam("order")
	page := Page{Limit: usual, After: x.QueryParam("after"), OldestFirst: order == "asc"}
	if text := x.QueryParam("limit"); text != "" {
		page.Limit, _ = strconv.Atoi(text)
	}
	switch {
	case page.Limit < 1 || page.Limit > most:
		return page, chat.Invalid("limit", "limit must be a whole number from 1 to %d.", most)
	case order != "" && order != "asc" && order != "desc":
		return page, chat.Invalid("order", "order must be asc or desc.")
	}
	return page, nil
}

// After yields a list in the page's order, from where the page begins.
func After[T any](page Page, oldestFirst []T, id func(T) string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		each, begun := slices.Backward(oldestFirst), page.After == ""
		if page.OldestFirst {
			each = slices.All(oldestFirst)
		}
		for _, element := range each {
			if begun && !yield(element, nil) {
				return
			}
			begun = begun || id(element) == page.After
		}
		if !begun {
			yield(*new(T), ErrBadCursor)
		}
	}
}

// Fill returns the first elements of a list as show gives them, which is nil for one to leave out.
func Fill[T any](page Page, list iter.Seq2[T, error], show func(T) rawjson.Value) (data []rawjson.Value, more bool, err error) {
	for element, err := range list {
		if err != nil {
			return nil, false, err
		}
		switch shown := show(element); {
		case shown == nil:
		case len(data) == page.Limit:
			return data, true, nil
		default:
			data = append(data, shown)
		}
	}
	return data, false, nil
}

// List returns a page's elements in OpenAI's envelope.
func List(data []rawjson.Value, more bool) rawjson.Value {
	var first, last string
	if len(data) > 0 {
		first, last = data[0].Get("id").Text(), data[len(data)-1].Get("id").Text()
	}
	return rawjson.Build("object", "list", "data", rawjson.Array(data...), "first_id", first, "last_id", last, "has_more", more)
}

// SendPage answers with a page of a list.
func SendPage[T any](x *Exchange, page Page, list iter.Seq2[T, error], show func(T) rawjson.Value) error {
	data, more, err := Fill(page, list, show)
	if err != nil {
		return err
	}
	return x.SendBody(http.StatusOK, List(data, more))
}
