package responses

import (
	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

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
