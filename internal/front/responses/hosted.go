package responses

import (
	"encoding/base64"
	"strings"

	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/tool"
)

// hostedTools maps the API's tools that the proxy serves from its sandbox to its own.
var hostedTools = map[string]string{"code_interpreter": "execute_code", "shell": "run_bash"}

// hosted is what a request asks of those tools. Its exported fields are kept with a background response.
type hosted struct {
	Code      bool   `json:"code,omitempty"`
	Shell     bool   `json:"shell,omitempty"`
	Container string `json:"container,omitempty"` // "" for one that comes with the conversation
	Pictures  bool   `json:"pictures,omitempty"`  // the client has asked for the code's outputs, which are large with those

	options []rawjson.Value // what each says of an automatic container
}

func (h *hosted) add(kind string, declared rawjson.Object) error {
	field := "environment"
	if kind == "code_interpreter" {
		field = "container"
	}
	h.Code, h.Shell = h.Code || kind == "code_interpreter", h.Shell || kind == "shell"
	container := declared.Get(field)
	switch id := container.Get("container_id").Or(container).Text(); {
	case id != "" && h.Container != "" && id != h.Container:
		return faultf(field, "names a second container; a request works in one")
	case id != "":
		h.Container = id
	case container.Kind() == rawjson.Map && container.Get("type").Text() != "container_reference":
		h.options = append(h.options, container)
	default:
		return faultf(field, `must name a container, or be an object such as {"type": "auto"}`)
	}
	return nil
}

func (h *hosted) any() bool { return h.Code || h.Shell }

func (h *hosted) serves(kind string) bool {
	return kind == "code_interpreter" && h.Code || kind == "shell" && h.Shell
}

// tools names the proxy's tools that are needed.
func (h *hosted) tools() (names []string) {
	for _, kind := range []string{"code_interpreter", "shell"} {
		if h.serves(kind) {
			names = append(names, hostedTools[kind])
		}
	}
	return names
}

// isHosted reports whether an item tells of work in a container, which no upstream is to read as such.
func isHosted(e entry) bool {
	switch e.kind {
	case "code_interpreter_call":
		return true
	case "shell_call", "shell_call_output":
		rest, marked := strings.CutPrefix(e.Get("call_id").Text(), hostedCallPrefix)
		return marked && strings.Contains(rest, "_") // a vendor's random letters can begin alike
	}
	return false
}

const hostedCallPrefix = "call" + ownMark

// containerOf names the container that a session is.
func (h *hosted) containerOf(uid string) string {
	if h.Container != "" {
		return h.Container
	}
	return containerPrefix + "_" + uid
}

// startCall shows a call of the proxy's, if the client has declared its tool.
func (a *answer) startCall(call run.Call) {
	arguments, _ := rawjson.Parse([]byte(call.Arguments))
	container := a.Hosted.containerOf(call.UID)
	switch {
	case a.Hosted.Code && call.Name == hostedTools["code_interpreter"]:
		a.running[call.ID] = a.startCode(container, rawjson.Quote(arguments.Get("code").Text()))
	case a.Hosted.Shell && call.Name == hostedTools["shell"]:
		a.running[call.ID] = a.startShell(container, rawjson.Quote(arguments.Get("command").Text()))
	}
}

func (a *answer) endCall(e *run.CallEnded) {
	if _, started := a.running[e.ID]; !started { // the gate has refused it
		a.startCall(e.Call)
	}
	index, shown := a.running[e.ID]
	delete(a.running, e.ID)
	switch {
	case !shown:
	case e.Name == hostedTools["shell"]:
		a.endShell(index, e)
	default:
		a.endCode(index, e)
	}
}

func (o *output) startCode(container string, code rawjson.Value) (index int) {
	o.endDraft(completed)
	const kind = "code_interpreter_call"
	index = o.open(rawjson.Build("id", o.nextID(kind), "type", kind, "status", inProgress, "container_id", container, "code", emptyText, "outputs", emptyList))
	at := o.place(index)
	o.events.send(kind+".in_progress", at)
	o.events.send(kind+"_code.delta", at, "delta", code)
	o.events.send(kind+"_code.done", at, "code", code)
	o.events.send(kind+".interpreting", at)
	o.items[index] = o.items[index].With("code", code)
	return index
}

func (a *answer) endCode(index int, e *run.CallEnded) {
	status := completed // also if the code has raised an exception
	switch tool.Outcome(e.Outcome) {
	case tool.Refused, tool.Malformed:
		status = rawjson.Quote("failed")
	case tool.TimedOut:
		status = incomplete
	default:
		a.events.send("code_interpreter_call.completed", a.place(index))
	}
	outputs := []rawjson.Value{rawjson.Build("type", "logs", "logs", e.Output)}
	for _, image := range e.Images {
		if a.Hosted.Pictures {
			outputs = append(outputs, rawjson.Build("type", "image", "url", "data:"+image.MediaType+";base64,"+base64.StdEncoding.EncodeToString(image.Data)))
		}
	}
	a.close(index, a.items[index].With("status", status).With("outputs", rawjson.Array(outputs...)))
}

// startShell adds the call, and opens the item for its output.
func (o *output) startShell(container string, command rawjson.Value) (index int) {
	o.endDraft(completed)
	callID := hostedCallPrefix + o.token + "_" + string(rawjson.Int(len(o.items)))
	call := func(status, commands rawjson.Value) rawjson.Value {
		return rawjson.Build("type", "shell_call", "call_id", callID, "status", status,
			"action", rawjson.Build("commands", commands, "timeout_ms", rawjson.Null, "max_output_length", rawjson.Null),
			"environment", rawjson.Build("type", "container_reference", "container_id", container))
	}
	id := o.nextID("shell_call")
	index = o.open(call(inProgress, emptyList).With("id", id))
	at := rawjson.Build("output_index", index, "command_index", 0).Object()
	o.events.send("shell_call_command.added", at, "command", emptyText)
	o.events.send("shell_call_command.delta", at, "delta", command)
	o.events.send("shell_call_command.done", at, "command", command)
	o.close(index, call(completed, rawjson.Array(command)).With("id", id))
	return o.open(rawjson.Build("id", o.nextID("shell_call_output"), "type", "shell_call_output", "call_id", callID, "status", inProgress,
		"output", emptyList, "max_output_length", rawjson.Null))
}

// endShell gives all output as stdout, since the sandbox's shell has one stream.
func (o *output) endShell(index int, e *run.CallEnded) {
	status := 0
	if e.ExitStatus != nil {
		status = *e.ExitStatus
	} else if tool.Outcome(e.Outcome) != tool.OK {
		status = 1
	}
	outcome := rawjson.Build("type", "exit", "exit_code", status)
	if tool.Outcome(e.Outcome) == tool.TimedOut {
		outcome = rawjson.Build("type", "timeout")
	}
	output, at := rawjson.Array(rawjson.Build("stdout", e.Output, "stderr", "", "outcome", outcome)), o.place(index)
	o.events.send("shell_call_output_content.delta", at, "command_index", 0, "delta", rawjson.Build("stdout", e.Output))
	o.events.send("shell_call_output_content.done", at, "command_index", 0, "output", output)
	o.close(index, o.items[index].With("status", completed).With("output", output))
}
