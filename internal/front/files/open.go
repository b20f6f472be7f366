package files

import (
	"io"
	"net/http"
	"slices"

	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream"
)

// In open mode a program may use its files with the upstream's batches and the
// like, which are forwarded. So an upload goes to both sides, where the upstream takes it.

// A recording keeps a request's body while it is read, unless that is too large to be forwarded.
type recording struct {
	io.ReadCloser
	body []byte
	room int64
}

func record(x *front.Exchange) *recording {
	req := x.Request()
	if req.ContentLength > int64(x.Settings.MaxRequestSize) {
		return nil
	}
	r := &recording{ReadCloser: req.Body, room: int64(x.Settings.MaxRequestSize)}
	req.Body = r
	return r
}

func (r *recording) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.room -= int64(n)
	r.body = append(r.body, p[:n]...)
	if r.room < 0 {
		r.body = nil
	}
	return n, err
}

// forward sends the upload to the upstream, and returns its id there, or "".
func (r *recording) forward(x *front.Exchange) string {
	if r == nil || r.body == nil {
		return ""
	}
	answer, _ := askUpstream(x, http.MethodPost, "files", "", r.body)
	if id := answer.Get("id").Text(); object.ValidID(id) {
		return id
	}
	return ""
}

func askUpstream(x *front.Exchange, method, route, query string, body []byte) (rawjson.Value, error) {
	response, err := x.Settings.Router.Forward(x.Ctx(), upstream.Passage{Caller: x.Caller().Upstream, Method: method, Route: route, Query: query, Body: body})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	value, _ := rawjson.Parse(answer)
	return value, err
}

// listBothSides returns a page of the files that only the proxy has, and then of the upstream's, if it lists any.
func (s server) listBothSides(x *front.Exchange, page front.Page) (data []rawjson.Value, more bool, err error) {
	var theirs rawjson.Value
	amongOurs := page.After == "" || object.IsOwnFile(page.After)
	if x.Open {
		query := x.Request().URL.Query()
		if amongOurs {
			query.Del("after")
		}
		theirs, _ = askUpstream(x, http.MethodGet, "files", query.Encode(), nil)
	}
	listed := theirs.Get("data").Kind() == rawjson.List
	if amongOurs || !listed {
		data, more, err = s.listOwn(x, page, func(file object.Object) bool { return !listed || idOf(file) == file.ID })
	}
	data = slices.AppendSeq(data, theirs.Get("data").Items())
	return data[:min(len(data), page.Limit)], more || len(data) > page.Limit || theirs.Get("has_more").True(), err
}
