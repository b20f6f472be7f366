// Package messages is the front for Anthropic's Messages API.
//
// Every message and tool keeps what it was translated from, and an upstream of
// the same API is sent that. Its blocks and events come back in the same way.
package messages

import (
	"errors"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
)

const route = "/v1/messages"

// New returns the front, which keeps the files that its code tool makes in objects.
func New(objects *object.Store) front.Front {
	return front.Front{
		Name: "messages",
		Routes: []front.Route{
			{Method: http.MethodPost, Path: route, Handle: func(x *front.Exchange) error { return create(x, objects) }},
			{Method: http.MethodPost, Path: route + "/count_tokens", Handle: count},
		},
		Owns: owns, Envelope: errorBody, Model: describeModel, ModelList: listModels,
	}
}

// owns goes by the header where both vendors have the route.
func owns(r *http.Request) bool {
	under := func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) }
	return under(route) || r.Header["Anthropic-Version"] != nil && (under("/v1/models") || under("/v1/files"))
}

func read(x *front.Exchange, counting bool) (*request, error) {
	body, err := x.ReadBody()
	if err != nil {
		return nil, err
	}
	r, err := parse(body, x.Request().Header, counting)
	if err != nil {
		return nil, err
	}
	var refusal error
	if r.unserved != "" {
		refusal = chat.Invalid(r.unserved, "%s is not served, since it works only within Anthropic's own servers; leave it out.", r.unserved)
	} else if api := x.Settings.Router.API(r.Model, chat.Messages); x.Open && api != "" && x.Key.Profile.RealModel(r.Model) == r.Model {
		refusal = r.Source.Unmet(r.Model, api) // a gateway that is spoken to in chat may have this route too
	}
	if refusal != nil && x.Open {
		return nil, errors.Join(front.ErrPassOn, refusal)
	}
	return r, refusal
}

func create(x *front.Exchange, objects *object.Store) error {
	r, err := read(x, false)
	if err != nil {
		return err
	}
	req, err := x.NewRun(r.Request)
	if err != nil {
		return err
	}
	out := newEncoder(x, r)
	if out.hosted, err = host(x, objects, r, req); err != nil {
		return err
	}
	return x.Answer(req, out)
}

func count(x *front.Exchange) error {
	r, err := read(x, true)
	if err != nil {
		return err
	}
	req, err := x.NewRun(r.Request)
	if err != nil {
		return err
	}
	if _, err := host(x, nil, r, req); err != nil {
		return err
	}
	tokens, err := x.Count(req)
	if err != nil {
		return err
	}
	return x.SendBody(http.StatusOK, rawjson.Build("input_tokens", tokens))
}
