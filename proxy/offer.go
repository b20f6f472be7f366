package proxy

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/toolexec"
)

const (
	toolsHeader = "X-Toolgate-Tools"

	suffixTools   = "+tools"
	suffixNoTools = "+notools"

	// minToolOutput is the lowest output cap under which a model can still write a call.
	minToolOutput = 32
)

var noTools = []string{"none"}

func cutSuffix(model string) (name, suffix string) {
	for _, suffix := range []string{suffixNoTools, suffixTools} {
		if name, found := strings.CutSuffix(model, suffix); found {
			return name, suffix
		}
	}
	return model, ""
}

// wantedTools returns the tools that key and request agree on.
func (s *Server) wantedTools(x *exchange, request *chat.Request, suffix string) (*toolexec.Set, error) {
	narrow := strings.FieldsFunc(strings.Join(x.Request().Header[toolsHeader], ","), func(r rune) bool { return r == ',' || r == ' ' })
	asked := len(narrow) > 0 || suffix == suffixTools
	if suffix == suffixNoTools || x.key.Profile.Inject == "on_request" && !asked || !takesTools(request) {
		narrow = noTools
	}
	theirs := make([]string, len(request.Tools))
	for i, tool := range request.Tools {
		theirs[i] = tool.Name
	}
	set, err := s.opts.Tools.Select(x.key.Profile, narrow, theirs)
	if err != nil {
		return nil, chat.Invalid("", "%s: %v", toolsHeader, err)
	}
	return set, nil
}

// takesTools reports whether tools can join a request without spoiling what its client expects.
func takesTools(r *chat.Request) bool {
	legacy := !r.Field("functions").Empty() || !r.Field("function_call").Empty()
	tiny := r.MaxOutput > 0 && r.MaxOutput < minToolOutput
	return r.N == 1 && !legacy && !tiny && !r.Field("logprobs").True() && leavesChoice(r)
}

// leavesChoice reports whether tool_choice lets the model call a tool that is not the client's.
func leavesChoice(r *chat.Request) bool {
	switch r.ToolChoice.Mode {
	case "", "auto":
		return true
	case "required":
		return len(r.Tools) == 0
	case "function":
		return !slices.ContainsFunc(r.Tools, func(tool chat.Tool) bool { return tool.Name == r.ToolChoice.Name })
	default:
		return false
	}
}

// readsWorkspace reports whether an uploaded file would be of use to a model with these tools.
func readsWorkspace(tools *toolexec.Set) bool {
	return slices.ContainsFunc([]string{"run_bash", "execute_code", "read_file", "grep"}, tools.Has)
}

// offer gives the model the wanted tools, unless the session is past its limits.
func (t *turn) offer(wanted *toolexec.Set) (err error) {
	t.tools = wanted
	if wanted.Empty() {
		return nil
	}
	var used string
	switch totals, limits := t.conv.Totals(), t.profile.Limits; {
	case totals.ToolCalls >= limits.SessionToolCalls:
		used = fmt.Sprintf("its %d tool calls (session_tool_calls)", limits.SessionToolCalls)
	case totals.CostUSD >= limits.SessionUSD:
		used = fmt.Sprintf("its $%g (session_usd)", limits.SessionUSD)
	default:
		return nil
	}
	t.report.notice("This conversation has used " + used + ", so it goes on without tools. Start a new one to use them again.")
	t.tools, err = t.parts.Tools.Select(t.profile, noTools, nil)
	return err
}
