package run

import (
	"fmt"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/session"
	"toolgate/toolexec"
)

// minToolOutput is the lowest output cap under which a model can still write a call.
const minToolOutput = 32

// An Offer is what a request says about the proxy's tools. It can only narrow the profile's.
type Offer struct {
	// Only reads like the profile's list of tools, or is the one word "none".
	Only []string
	// Asked says that the client wants them, whatever the profile's inject is.
	Asked bool
	// Auto stands for the profile's inject where that is not set.
	Auto bool
	// Agent says that the client is known to be a coding agent, whichever tools it declares.
	Agent bool
	// Needed are tools that the request declares in its own API's words. It gets
	// them whatever inject says, and is refused if the profile lacks one.
	Needed []string
}

// NoTools is the Only of a request that is to get none.
var NoTools = []string{"none"}

func (l *loop) noTools() (*toolexec.Set, error) {
	return l.runner.Tools.Select(l.req.Key.Profile, NoTools, nil)
}

// wantedTools returns the tools that key and request agree on.
func (l *loop) wantedTools() (*toolexec.Set, error) {
	profile, request := l.req.Key.Profile, l.req.Chat
	theirs := make([]string, len(request.Tools))
	for i, tool := range request.Tools {
		theirs[i] = tool.Name
	}
	if err := l.runner.CheckNeeds(profile, l.req.Offer.Needed); err != nil {
		return nil, err
	}
	set, err := l.runner.Tools.Select(profile, l.req.Offer.narrow(profile.Inject, request), theirs)
	if err != nil {
		return nil, chat.Invalid("", "X-Toolgate-Tools: %v", err)
	}
	return set, nil
}

// CheckNeeds refuses an Offer's Needed tools if a profile lacks one.
func (r *Runner) CheckNeeds(profile *config.Profile, needed []string) error {
	for _, name := range needed {
		all, err := r.Tools.Select(profile, nil, nil)
		if err != nil {
			return err
		}
		if !all.Has(name) {
			return chat.Invalid("tools", "A tool of this request needs the proxy's %s, which this key's profile or sandbox lacks; leave the tool out, or use another key.", name)
		}
	}
	return nil
}

func (o Offer) narrow(inject string, request *chat.Request) []string {
	auto := inject == "auto" || inject == "" && (o.Auto || o.Agent)
	unasked := inject == "on_request" && !o.Asked
	hasOwn := auto && !o.Asked && (o.Agent || slices.ContainsFunc(request.Tools, worksOnFiles))
	switch needs := len(o.Needed) > 0; {
	case !takesTools(request, needs):
		return NoTools
	case needs && len(o.Only) == 0 && (unasked || hasOwn):
		return o.Needed
	case unasked:
		return NoTools
	case hasOwn:
		return slices.Concat(o.Only, config.NoWorkspace)
	}
	return o.Only
}

// takesTools reports whether tools can join a request without spoiling what its client expects.
func takesTools(r *chat.Request, needed bool) bool {
	legacy := !r.Field("functions").Empty() || !r.Field("function_call").Empty()
	tiny := !needed && r.MaxOutput > 0 && r.MaxOutput < minToolOutput
	return r.N == 1 && !legacy && !tiny && !r.Field("logprobs").True() && (leavesChoice(r) || needed && r.ToolChoice.Mode == "required")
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
func (l *loop) offer(wanted *toolexec.Set) (err error) {
	l.tools = wanted
	if wanted.Empty() {
		return nil
	}
	used := l.usedUp(l.turn.Totals())
	if used == "" {
		return nil
	}
	l.report.notice("This conversation has used " + used + ", so it goes on without tools. Start a new one to use them again.")
	l.tools, err = l.noTools()
	return err
}

// usedUp names the limit that a session has reached, if any.
func (l *loop) usedUp(totals session.Totals) string {
	switch limits := l.req.Key.Profile.Limits; {
	case totals.ToolCalls >= limits.SessionToolCalls:
		return fmt.Sprintf("its %d tool calls (session_tool_calls)", limits.SessionToolCalls)
	case totals.CostUSD >= limits.SessionUSD:
		return fmt.Sprintf("its $%g (session_usd)", limits.SessionUSD)
	}
	return ""
}
