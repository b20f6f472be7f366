package front

import (
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// A model's name may end in one of these.
const (
	SuffixTools   = "+tools"
	SuffixNoTools = "+notools"
)

// NewRun checks that the key may make a request, and adds what the exchange's
// headers and the model's suffix say. It puts the real model in an alias's place.
// The front may change the result further.
func (x *Exchange) NewRun(request *chat.Request) (*run.Request, error) {
	header := x.Request().Header
	offer := readOffer(header, request)
	request.Model = x.Key.Profile.RealModel(request.Model)
	if err := x.CheckModel(request.Model); err != nil {
		return nil, err
	}
	if err := x.IdentifyUser(request.User); err != nil {
		return nil, err
	}
	if err := x.Screen(func(name string) []byte { return fieldOf(request, name) }); err != nil {
		return nil, err
	}
	once := header.Get("Idempotency-Key")
	if len(once) > maxNameBytes {
		return nil, chat.Invalid("", "an Idempotency-Key has at most %d bytes", maxNameBytes)
	}
	req := &run.Request{
		Caller:   x.Caller(),
		Chat:     request,
		Offer:    offer,
		Voice:    Markdown{Messages: request.Messages, ShowNotices: x.Key.Profile.ShowNotices},
		Session:  x.firstHeader(x.Settings.Sessions.NameHeaders),
		Body:     x.body,
		Retry:    isRetry(header),
		Once:     once,
		LinkBase: x.BaseURL(),
		Extras:   run.Extras{VendorFiles: x.VendorFiles || request.Source == nil}, // chat has always passed them on
	}
	x.readChatApp(req)
	return req, nil
}

// readOffer also takes the suffix off the request's model.
func readOffer(header http.Header, request *chat.Request) run.Offer {
	only := strings.FieldsFunc(strings.Join(header["X-Toolgate-Tools"], ","), func(r rune) bool { return r == ',' || r == ' ' })
	offer := run.Offer{Only: only, Asked: len(only) > 0, Auto: request.Source != nil, Agent: isCodingAgent(header)}
	if model, found := strings.CutSuffix(request.Model, SuffixNoTools); found {
		request.Model, offer.Only = model, run.NoTools
	} else if model, found := strings.CutSuffix(request.Model, SuffixTools); found {
		request.Model, offer.Asked = model, true
	}
	return offer
}

// codingAgents are how the User-Agent begins, in lower case, of programs that work on their user's own files.
var codingAgents = []string{"claude-cli/", "codex", "opencode/", "cline/", "roocode/", "kilo-code/", "qwencode/", "geminicli/", "charm-crush/"}

func isCodingAgent(header http.Header) bool {
	agent := header.Get("User-Agent")
	return slices.ContainsFunc(codingAgents, func(start string) bool {
		return len(agent) >= len(start) && strings.EqualFold(agent[:len(start)], start)
	})
}

// isRetry reads the count that OpenAI's and Anthropic's SDKs send.
func isRetry(header http.Header) bool {
	count := header.Get("X-Stainless-Retry-Count")
	return count != "" && count != "0"
}

// fieldOf returns a field as an upstream may get it: in the client's own form, if it had another.
func fieldOf(request *chat.Request, name string) []byte {
	if name != "tools" || len(request.Tools) == 0 {
		if value := request.Field(name); value != nil || request.Source == nil {
			return value
		}
		return request.Source.Fields.Get(name)
	}
	var tools []rawjson.Value
	for _, tool := range request.Tools {
		if tool.Raw != nil {
			tools = append(tools, tool.Raw)
		} else if tool.Native != nil && (tool.Name == "" || request.API() != chat.Responses) {
			tools = append(tools, tool.Native)
		}
	}
	return rawjson.Array(tools...)
}

// Answer runs req, and writes its events through encoder.
func (x *Exchange) Answer(req *run.Request, encoder Encoder) error {
	x.run = x.Runner.New(req, x.Relay(encoder, req.Chat.Stream))
	x.relay.progress = req.Chat.Stream && x.ShowsProgress()
	err := x.run.Do(x.Ctx())
	x.relay.stop()

	done := x.run.Summary()
	x.Scope.Session = done.Session
	x.Summary.Stream, x.Summary.Stopped = req.Chat.Stream, done.Report.Stopped
	x.Summary.Iterations, x.Summary.ToolCalls = done.Report.Iterations, len(done.Report.ToolCalls)
	x.NoteSpending(done.Spent)
	if !x.relay.firstText.IsZero() {
		x.Summary.FirstToken = x.relay.firstText.Sub(x.began)
	}
	return err
}

// Count returns the input tokens of req's first round.
func (x *Exchange) Count(req *run.Request) (int, error) {
	return x.Runner.Count(x.Ctx(), req, x.Settings.Router.Count)
}

// Start runs req in the background, where it counts as in flight until it has
// ended or moved, and returns its id. data is for the front's Revive.
func (x *Exchange) Start(front string, req *run.Request, data []byte, client run.Client) (id string, err error) {
	share := x.share
	x.share = nil
	if id, err = x.Runner.Start(x.Ctx(), req, run.Background{Front: front, Data: data}, client, share.leave); err == nil {
		x.Header().Set("X-Toolgate-Run", id)
	}
	return id, err
}

// NoteSpending puts what the request's upstream calls used into its summary.
func (x *Exchange) NoteSpending(spent run.Spending) {
	x.Summary.Served, x.Summary.Tokens, x.Summary.CostUSD = spent.Served, spent.Tokens(), spent.Cost.Dollars()
	x.Summary.Unpriced = spent.Unpriced
}
