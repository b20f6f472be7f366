package upstream

import (
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
	"toolgate/internal/upstream/completions"
	"toolgate/internal/upstream/messages"
	"toolgate/internal/upstream/responses"
)

// codecs are the protocols that upstreams may speak. The first is the usual one.
var codecs = []codec.Codec{
	completions.Codec{},
	responses.Codec{},
	messages.Codec{},
}

// codecFor chooses the protocol: the config's, else the one that the upstream has
// asked for, else the one that suits its host and the client.
func (e *endpoint) codecFor(client, asked chat.API) codec.Codec {
	named := chat.API(e.API)
	if named == "" || named == "auto" {
		named = asked
	}
	for _, c := range codecs {
		if p := c.Protocol(); p.API == named || named == "" && p.Auto != nil && p.Auto(e.server, client) {
			return c
		}
	}
	return codecs[0]
}

// API returns the protocol in which a client's calls to a model go to the model's own upstream.
func (r *Router) API(model string, client chat.API) chat.API {
	if e := r.route(model); e != nil {
		return e.codecFor(client, "").Protocol().API
	}
	return ""
}

// translated reports whether the request came in another API than it goes out in, and not in the inner form.
func (p *plan) translated() bool { return p.Source != nil && p.Source.API != p.codec.Protocol().API }

// encode puts the plan into its protocol. Where that is not the client's, hints
// are left out with a notice, and what the request needs is refused by name.
func (p *plan) encode() (err error) {
	api := p.codec.Protocol().API
	var dropped []string
	if source := p.Source; p.translated() {
		if err := source.Unmet(p.Model, api); err != nil {
			return err
		}
		dropped = source.Hints
	}
	if p.encoding, err = p.codec.Encode(p.Call); err != nil {
		return err
	}
	dropped = slices.Concat(dropped, p.encoding.Dropped)
	if len(dropped) > 0 {
		p.notice("%s is served through the %s, which has no %s, so that was left out.", p.Model, api.Title(), clip(strings.Join(dropped, ", "), 500))
	}
	return nil
}
