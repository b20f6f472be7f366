package messages

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/session"
)

const (
	// hostedPrefix begins the id of each call that the proxy shows as a server's.
	hostedPrefix = "srvtoolu_tg"
	// pythonOnly is the version of the tool that has no shell and no editor.
	pythonOnly = "code_execution_20250522"

	editor = "text_editor_code_execution"
)

// hostedNames are Anthropic's for the proxy's tools. Calls of any other stay hidden.
var hostedNames = map[string]string{
	"run_bash": "bash_code_execution", "execute_code": "code_execution",
	"read_file": editor, "write_file": editor, "edit_file": editor,
}

// hosted shows the proxy's calls as those of Anthropic's code_execution tool.
type hosted struct {
	front.Markdown
	x       *front.Exchange
	objects *object.Store
	tool    string
	ids     ids

	open  map[string]openCall // by the model's id
	held  rawjson.Value       // the latest result, which may yet get the round's files
	files map[string]string   // their ids, by path
}

type openCall struct{ id, name string }

// host gives req the sandbox that r asks for, and returns nil if it declares no code_execution tool.
func host(x *front.Exchange, objects *object.Store, r *request, req *run.Request) (*hosted, error) {
	if r.container != "" {
		if err := findContainer(x, r.container); err != nil {
			return nil, err
		}
		req.Session = r.container
	}
	if r.codeTool == "" {
		return nil, nil
	}
	offered, err := x.Runner.Tools.Select(x.Key.Profile, nil, nil)
	if err != nil {
		return nil, err
	}
	// Python or a shell will do. A profile with neither is refused for want of Python.
	switch {
	case r.codeTool == pythonOnly || !offered.Has("run_bash"):
		req.Offer.Needed = []string{"execute_code"}
	case offered.Has("execute_code"):
		req.Offer.Needed = []string{"run_bash", "execute_code"}
	default:
		req.Offer.Needed = []string{"run_bash"}
	}
	if r.ToolChoice.Name == "code_execution" {
		r.Set("tool_choice", chat.Nested("function", "name", req.Offer.Needed[0]))
	}
	h := &hosted{Markdown: req.Voice.(front.Markdown), x: x, objects: objects, tool: r.codeTool, open: map[string]openCall{}, files: map[string]string{}}
	req.Voice = h
	return h, nil
}

func findContainer(x *front.Exchange, id string) error {
	_, err := x.Runner.Sessions.Find(x.Ctx(), x.Key.Name, x.Scope.User, id)
	switch {
	case !errors.Is(err, session.ErrNotFound):
		return err
	case x.Open && strings.HasPrefix(id, "container_"): // the vendor's
		return front.ErrPassOn
	}
	return &chat.Error{Status: http.StatusNotFound, Code: "session_not_found", Message: fmt.Sprintf("The container %.100q does not exist, or has expired.", id)}
}

// Postscript links only the files that no result has listed.
func (h *hosted) Postscript(report *run.Report) []string {
	rest := *report
	rest.Files = slices.DeleteFunc(slices.Clone(rest.Files), func(file run.File) bool { return h.files[file.Path] != "" })
	return h.Markdown.Postscript(&rest)
}

// blocks returns those that an event brings.
func (h *hosted) blocks(event run.Event) (blocks []rawjson.Value) {
	switch e := event.(type) {
	case *run.Started:
		h.ids = ids{run: e.ID}
	case *run.CallStarted:
		return h.start(e.Call)
	case *run.CallEnded:
		return h.end(e)
	case *run.RoundEnded:
		return h.release(e.Files)
	case *run.Ended: // a stop may have cut calls short
		blocks = h.release(nil)
		for _, id := range slices.Sorted(maps.Keys(h.open)) {
			blocks = append(blocks, h.open[id].result(h.open[id].failure("unavailable", "")))
		}
	}
	return blocks
}

func (h *hosted) start(call run.Call) []rawjson.Value {
	name := hostedNames[call.Name]
	if _, started := h.open[call.ID]; started || name == "" || h.tool == pythonOnly && name != "code_execution" {
		return nil
	}
	h.open[call.ID] = openCall{h.ids.mint(hostedPrefix), name}
	return append(h.release(nil), rawjson.Build("type", "server_tool_use", "id", h.open[call.ID].id, "name", name, "input", hostedInput(call)))
}

func hostedInput(call run.Call) rawjson.Value {
	input := chat.AsObject(call.Arguments)
	switch file := input.Get("path"); call.Name {
	case "read_file":
		return rawjson.Build("command", "view", "path", file)
	case "write_file":
		return rawjson.Build("command", "create", "path", file, "file_text", input.Get("content"))
	case "edit_file":
		return rawjson.Build("command", "str_replace", "path", file, "old_str", input.Get("old_string"), "new_str", input.Get("new_string"))
	}
	return input
}

func (h *hosted) end(e *run.CallEnded) []rawjson.Value {
	blocks := h.start(e.Call)
	call, shown := h.open[e.ID]
	if !shown {
		return nil
	}
	delete(h.open, e.ID)
	blocks = append(blocks, h.release(nil)...)
	h.held = call.result(call.outcome(e))
	return blocks
}

func (c openCall) result(content rawjson.Value) rawjson.Value {
	return rawjson.Build("type", c.name+"_tool_result", "tool_use_id", c.id, "content", content)
}

func (c openCall) failure(code, message string) rawjson.Value {
	return rawjson.Build("type", c.name+"_tool_result_error", "error_code", code, "error_message", rawjson.Quote(message).Or(nil))
}

// outcome gives all output as stdout, since the sandbox has one stream.
func (c openCall) outcome(e *run.CallEnded) rawjson.Value {
	switch {
	case e.Outcome == "timeout":
		return c.failure("execution_time_exceeded", e.Output)
	case e.Outcome == "denied":
		return c.failure("unavailable", e.Output)
	case e.Outcome != "ok" && e.ExitStatus == nil:
		return c.failure("invalid_tool_input", e.Output)
	case e.Name == "read_file":
		return rawjson.Build("type", editor+"_view_result", "file_type", "text", "content", e.Output)
	case e.Name == "write_file":
		return rawjson.Build("type", editor+"_create_result", "is_file_update", false)
	case e.Name == "edit_file":
		return rawjson.Build("type", editor+"_str_replace_result")
	}
	status := 0
	if e.ExitStatus != nil {
		status = *e.ExitStatus
	}
	return rawjson.Build("type", c.name+"_result", "stdout", e.Output, "stderr", "", "return_code", status, "content", rawjson.Array())
}

// release returns the held result, with the files that are new if it can list any.
func (h *hosted) release(files []run.File) []rawjson.Value {
	result := h.held
	if result == nil {
		return nil
	}
	h.held = nil
	content := result.Get("content")
	if content.Get("stdout") == nil || len(files) == 0 {
		return []rawjson.Value{result}
	}
	kind := strings.TrimSuffix(content.Get("type").Text(), "_result") + "_output"
	var listed []rawjson.Value
	for _, file := range files {
		if h.files[file.Path] == "" {
			h.files[file.Path] = h.ids.mint(object.FilePrefix)
			listed = append(listed, rawjson.Build("type", kind, "file_id", h.files[file.Path]))
		}
	}
	return []rawjson.Value{result.With("content", content.With("content", rawjson.Array(listed...)))}
}

// finish stores the listed files as the run has left them, and returns the
// container, or nil. A file that cannot be stored does not cost the answer.
func (h *hosted) finish(report *run.Report) (container rawjson.Value) {
	expires := time.Now().Add(h.x.Settings.Sessions.TTL)
	for _, file := range report.Files {
		if id := h.files[file.Path]; id != "" {
			if err := h.store(id, file, expires); err != nil {
				report.Notices = append(slices.Clip(report.Notices), fmt.Sprintf("The file %s can be had only by its link: %s", id, front.Explain(err).Message))
			}
		}
	}
	if report.Session == "" {
		return nil
	}
	return rawjson.Build("id", report.Session, "expires_at", expires.UTC().Format(time.RFC3339))
}

func (h *hosted) store(id string, file run.File, expires time.Time) error {
	_, signed, _ := strings.Cut(file.URL, session.LinkPrefix)
	link, err := url.Parse(session.LinkPrefix + signed)
	if err != nil {
		return err
	}
	content, err := h.x.Runner.Sessions.OpenLink(h.x.Ctx(), link.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = h.objects.Put(h.x.Ctx(), object.Object{Ref: object.Ref{Key: h.x.Key.Name, Kind: object.File, ID: id}, Name: path.Base(file.Path), Expires: expires}, content)
	return err
}
