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

// CutSuffix parts a model's name from the suffix that it ends in, if any.
func CutSuffix(name string) (model, suffix string) {
	for _, suffix := range [...]string{SuffixNoTools, SuffixTools} {
		if model, found := strings.CutSuffix(name, suffix); found {
			return model, suffix
		}
	}
	return name, ""
}

// NewRun checks that the key may make a request, and adds what the exchange's
// headers and the model's suffix say. It puts the real model in an alias's place.
// The front may change the result further.
func (x *Exchange) NewRun(request *chat.Request) (*run.Request, error) {
	header := x.Request().Header
	model, suffix := CutSuffix(request.Model)
	request.Model = x.Key.Profile.RealModel(model)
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
		Offer:    readOffer(header, suffix, request),
		Charge:   x.share.charge,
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

func readOffer(header http.Header, suffix string, request *chat.Request) run.Offer {
	only := strings.FieldsFunc(strings.Join(header["X-Toolgate-Tools"], ","), func(r rune) bool { return r == ',' || r == ' ' })
	offer := run.Offer{Only: only, Asked: len(only) > 0 || suffix == SuffixTools, Auto: request.Source != nil, Agent: isCodingAgent(header)}
	if suffix == SuffixNoTools {
		offer.Only = run.NoTools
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
