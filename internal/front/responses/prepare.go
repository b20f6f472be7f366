package responses

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// A job is a request that has been read, joined to what it continues, and found allowed.
type job struct {
	*request
	*translation
	run *run.Request

	earlier   []entry
	ancestors []string
}

// prepare does all that the routes which take a request for a model have in common.
func (s server) prepare(x *front.Exchange) (*job, error) {
	body, err := x.ReadBody()
	if err != nil {
		return nil, err
	}
	j := &job{}
	j.request, err = parseRequest(body)
	if j.request != nil && onlyForVendor(x, j.request) {
		return nil, front.ErrPassOn
	}
	if err != nil {
		return nil, err
	}
	if err := x.IdentifyUser(j.fields.Get("safety_identifier").Or(j.fields.Get("user")).Text()); err != nil {
		return nil, err
	}
	parent, err := s.recall(x, j)
	if err != nil {
		return nil, err
	}
	if j.translation, err = translate(j.request, j.earlier, termsOf(x, j.request)); err != nil {
		return nil, err
	}
	if !j.continuesOwn() {
		if err := x.PassOnUnmet(j.Request); err != nil {
			return nil, err
		}
	}
	j.Source.PassHeaders(x.Request().Header, "Openai-Beta", "X-Codex-Beta-Features")
	if j.run, err = x.NewRun(j.Request); err != nil {
		return nil, err
	}
	j.run.Parent, j.run.Ancestor, j.run.Notices = parent.turn, j.resumed, j.notices
	j.run.MaxCalls = j.fields.Get("max_tool_calls").Int()
	if j.conversation != "" {
		j.run.Session, j.run.SessionUser = j.conversation, new("")
	}
	j.offerTools()
	return j, s.placeInContainer(x, j)
}

// onlyForVendor reports whether a request in open mode names a stored prompt or a vector store, and cannot be served with that.
func onlyForVendor(x *front.Exchange, r *request) bool {
	if !x.Open || r.continuesOwn() {
		return false
	}
	named := r.fields.Get("prompt") != nil
	for tool := range r.fields.Get("tools").Items() {
		named = named || !tool.Get("vector_store_ids").Empty()
	}
	return named && (r.model == "" || len(r.input) == 0 || !speaksResponses(x, r.model))
}

// recall finds the items that a request continues or refers to, and returns the response that it follows, if any.
func (s server) recall(x *front.Exchange, j *job) (parent *stored, err error) {
	a, parent := s.archive(x), &stored{}
	switch {
	case j.conversation != "":
		j.earlier, err = a.conversation(x.Ctx(), j.conversation, a.allowHistory)
	case j.previous != "":
		if parent, err = s.current(x, j.previous); err != nil {
			return nil, asPrevious(err)
		}
		if parent.running() {
			return nil, chat.Invalid("previous_response_id", "The response %s is still running; wait for it, or cancel it.", j.previous)
		}
		j.ancestors = slices.Concat(parent.ancestors, []string{j.previous})
		if len(j.ancestors) > maxChain {
			return nil, errTooMuchHistory
		}
		j.earlier, err = a.items(x.Ctx(), j.ancestors)
	}
	if err != nil {
		return nil, err
	}
	return parent, a.resolve(x.Ctx(), j.input)
}

func termsOf(x *front.Exchange, r *request) terms {
	eager := strings.HasPrefix(x.Request().Header.Get("Originator"), "codex") && !r.background
	return terms{
		open:  x.Open,
		eager: eager,
		vendorRuns: func(tool rawjson.Value) string {
			if passesOn := !eager && !r.continuesOwn() && x.MayPassOn(r.model); !passesOn && !speaksResponses(x, r.model) {
				return "the model's upstream does not speak the Responses API"
			}
			tools := map[string][]byte{"tools": rawjson.Array(tool)}
			if x.Screen(func(name string) []byte { return tools[name] }) != nil {
				return "its price is not known beforehand, while the key has a budget in usd"
			}
			return ""
		},
	}
}

// speaksResponses reports whether the upstream of the model that is asked for does.
func speaksResponses(x *front.Exchange, asked string) bool {
	model, _ := front.CutSuffix(asked)
	return x.Settings.Router.API(x.Key.Profile.RealModel(model), chat.Responses) == chat.Responses
}

// offerTools says which of the proxy's tools the request needs, or that it takes none.
func (j *job) offerTools() {
	switch {
	case j.compact:
		j.run.Offer.Only = run.NoTools
	case j.hosted.any():
		j.run.Offer.Needed = j.hosted.tools()
	case j.exclusive:
		j.run.Offer.Only = run.NoTools
	}
}

func (j *job) form(header http.Header) form {
	// The Agents SDK fails on an approval request from a server that it has not declared.
	approvals := j.approvals || !strings.HasPrefix(header.Get("User-Agent"), "Agents/")
	f := form{Model: j.model, Stream: j.stream, Tools: j.clientTools, Hosted: j.hosted, Approvals: approvals, Compact: j.compact}
	f.Hosted.Pictures = bytes.Contains(j.fields.Get("include"), []byte(`"code_interpreter_call.outputs"`))
	return f
}
