package responses

import (
	"fmt"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// ownLabel is the server_label of the proxy's approval requests.
const ownLabel = "toolgate"

// A function is how a model is told of a tool that the API defines and the client runs.
type function struct{ description, parameters string }

var asFunctions = map[string]function{
	"shell": {"Run shell commands on the user's machine, one after another, and get their output.",
		`{"type":"object","properties":{"commands":{"type":"array","items":{"type":"string"}},"timeout_ms":{"type":"integer"}},"required":["commands"]}`},
	"local_shell": {"Run a program on the user's machine, and get its output. command is the program and its arguments.",
		`{"type":"object","properties":{"type":{"type":"string","enum":["exec"]},"command":{"type":"array","items":{"type":"string"}},` +
			`"env":{"type":"object"},"working_directory":{"type":"string"}},"required":["type","command","env"]}`},
	"apply_patch": {"Create, change or delete a file on the user's machine. For a new file, diff is its lines, each after a +. " +
		"For a change it is hunks that begin with a line @@, whose lines begin with a space (context), - or +.",
		`{"type":"object","properties":{"type":{"type":"string","enum":["create_file","update_file","delete_file"]},` +
			`"path":{"type":"string"},"diff":{"type":"string"}},"required":["type","path"]}`},
}

// addTools takes in a list of tools. Unless it is the request's own, it stays in the
// item that it came in, and so can hold nothing that must be kept from the upstream.
func (t *translation) addTools(list rawjson.Value, top bool) error {
	return eachObject("tools", list, func(tool rawjson.Object, raw rawjson.Value) error {
		before := len(t.Tools)
		if err := t.addTool("", tool, raw); err != nil {
			return err
		}
		switch kind, passes := tool.Get("type").Text(), len(t.Tools) > before; {
		case top && passes:
			t.Tools[before].Native = raw
		case !top && !passes && kind != "namespace":
			return faultf("", "is the hosted tool %.64s; declare that in the request's own tools", kind)
		}
		return nil
	})
}

func (t *translation) addTool(namespace string, tool rawjson.Object, raw rawjson.Value) error {
	kind, name := tool.Get("type").Text(), tool.Get("name").Text()
	description := tool.Get("description").Or(nil)
	switch {
	case len(t.Tools) == chat.MaxTools:
		return chat.TooMany("tools", chat.MaxTools, "tools")
	case kind == "":
		return faultf("type", `must be a string such as "function"`)
	case name == "" && (kind == "function" || kind == "custom" || kind == "namespace"):
		return faultf("name", "is missing; in the Responses API it stands beside type")
	case kind == "namespace" && namespace == "":
		return eachObject("tools", tool.Get("tools"), func(tool rawjson.Object, raw rawjson.Value) error { return t.addTool(name, tool, raw) })
	case kind == "function":
		t.addFunction(item.Tool{Type: kind, Namespace: namespace, Name: name}, description, tool.Get("parameters").Or(nil), tool.Get("strict"))
	case kind == "custom":
		t.addFunction(item.Tool{Type: kind, Namespace: namespace, Name: name}, description, customParameters(tool.Get("format")), nil)
	case namespace != "":
		return faultf("type", "is %.64q, but a namespace holds only function and custom tools", kind)
	case kind == "code_interpreter" || kind == "shell" && strings.HasPrefix(tool.Get("environment").Get("type").Text(), "container"):
		return t.hosted.add(kind, tool)
	case kind == "shell" && !isLocal(tool.Get("environment")):
		return t.addVendorTool(kind, raw)
	case kind == "mcp" && tool.Get("server_label").Text() == ownLabel:
		t.approvals = true
	case kind == "tool_search" && tool.Get("execution").Text() == "client":
		t.addFunction(item.Tool{Type: kind, Name: kind}, description, tool.Get("parameters").Or(nil), nil)
	case kind == "tool_search": // elsewhere, all tools are offered from the start
		t.Tools = append(t.Tools, chat.Tool{Name: kind})
	case asFunctions[kind] != function{}:
		t.addFunction(item.Tool{Type: kind, Name: kind}, rawjson.Quote(asFunctions[kind].description), rawjson.Value(asFunctions[kind].parameters), nil)
		if findVendorData(raw) != "" {
			return t.needNative(kind, raw)
		}
	case strings.HasPrefix(kind, "computer"):
		t.Tools = append(t.Tools, chat.Tool{Name: "computer"})
		return t.needNative(kind, raw)
	default:
		return t.addVendorTool(kind, raw)
	}
	return nil
}

// isLocal reports whether a shell's environment is the client's own machine, however it is parsed.
func isLocal(environment rawjson.Value) bool {
	if environment.Empty() {
		return true
	}
	s := rawjson.NewScanner(environment)
	members, _, err := scanMembers(&s)
	return err == nil && members.Get("type").Text() == "local"
}

func (t *translation) addFunction(tool item.Tool, description, parameters, strict rawjson.Value) {
	name := item.Name(tool.Namespace, tool.Name)
	if _, declared := t.clientTools[name]; declared {
		t.Tools = append(t.Tools, chat.Tool{Name: name}) // chat takes a name once
		return
	}
	if !strict.True() {
		strict = nil
	}
	t.clientTools[name] = tool
	function := chat.Nested("function", "name", name, "description", description, "parameters", parameters, "strict", strict)
	t.Tools = append(t.Tools, chat.Tool{Name: name, Raw: function})
}

// customParameters are those of the function that stands for a custom tool.
func customParameters(format rawjson.Value) rawjson.Value {
	about := "The tool's whole input, as plain text."
	if grammar := format.Get("definition").Text(); grammar != "" {
		about += fmt.Sprintf(" It must match this %s grammar:\n%s", format.Get("syntax").Text(), grammar)
	}
	input := rawjson.Build("input", rawjson.Build("type", "string", "description", about))
	return rawjson.Build("type", "object", "properties", input, "required", rawjson.Value(`["input"]`))
}

// addVendorTool takes in a tool that the upstream runs and bills.
func (t *translation) addVendorTool(kind string, raw rawjson.Value) error {
	var obstacle string
	if t.vendorRuns != nil {
		obstacle = t.vendorRuns(raw)
	}
	switch {
	case obstacle != "" && t.eager:
		t.notices = append(t.notices, fmt.Sprintf("The hosted tool %.64s was left out: %s.", kind, obstacle))
		return nil
	case obstacle != "":
		return faultf("", "is the hosted tool %.64s, which the proxy does not run itself, and %s; leave it out", kind, obstacle)
	}
	t.Tools = append(t.Tools, chat.Tool{})
	return t.needNative(kind, raw)
}

// chooseTools translates tool_choice, once the tools are known.
func (t *translation) chooseTools(choice rawjson.Value) (rawjson.Value, error) {
	kind := choice.Get("type").Or(choice).Text()
	switch name := chosenName(choice); {
	case choice == nil, kind == "auto":
		return nil, nil
	case kind == "none" || kind == "required":
		return rawjson.Quote(kind), nil
	case choice.Kind() == rawjson.String:
		return nil, faultf("tool_choice", `must be "auto", "none", "required" or an object`)
	case kind == "allowed_tools":
		return t.allowOnly(choice), nil
	case t.hosted.serves(kind):
		return chat.Nested("function", "name", hostedTools[kind]), nil
	case kind == "function" || t.clientTools[name] != item.Tool{}:
		return chat.Nested("function", "name", name), nil
	}
	t.Source.Need("such tool_choice")
	return rawjson.Quote("required"), nil
}

func chosenName(tool rawjson.Value) string {
	return item.Name(tool.Get("namespace").Text(), tool.Get("name").Or(tool.Get("type")).Text())
}

// allowOnly hides the other tools from a chat upstream, since few know allowed_tools.
func (t *translation) allowOnly(choice rawjson.Value) (mode rawjson.Value) {
	allowed := map[string]bool{}
	for tool := range choice.Get("tools").Items() {
		allowed[chosenName(tool)] = true
	}
	for i, tool := range t.Tools {
		if !allowed[tool.Name] {
			t.Tools[i].Raw = nil
		}
	}
	t.hosted.Code, t.hosted.Shell = t.hosted.Code && allowed["code_interpreter"], t.hosted.Shell && allowed["shell"]
	t.exclusive = true
	return choice.Get("mode").Or(nil)
}
