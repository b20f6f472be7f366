// Package texttools gives tools to a model that has no tool calling: they are
// described in its prompt, and its calls are read from its answer.
//
// A call is a line of its own and a code block:
//
//	RUN python:
//	```python
//	print(6 * 7)
//	```
//
// Small models write far better code in a block than in a JSON string, and the
// line tells a call from code that is only shown. docs/upstreams.md has the
// forms that were tried; `make text-tools` measures a change to the wording.
package texttools

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const (
	// The proxy's interpreter goes by the name that models know from code blocks.
	pythonTool, pythonName = "execute_code", "python"

	maxDescription = 400 // bytes for a tool, and a quarter of that for a parameter
	maxDepth       = 4
)

const (
	rules = `To use a tool, write the line "RUN name:" and then its arguments as JSON in a code block. ` +
		"Stop there: the output comes in the next message. A block without that line is only shown."
	plainExample = "For example, for a tool greet(person):\nRUN greet:\n```json\n{\"person\": \"Ann\"}\n```"
	pythonRules  = `For Python, write "RUN python:" and then the code. Use Python for every question about numbers, dates, text or files. ` +
		"The first four exchanges are only examples."
)

// pythonExamples are turns of their own, since small models pass over examples in a system message.
var pythonExamples = []chat.Message{
	chat.User("Show me a Python loop."),
	chat.Assistant("```python\nfor n in range(3):\n    print(n)\n```"),
	chat.User("[The attached file is in the workspace at uploads/example.csv (64 bytes).]\nWhat is the lowest value in the column age?"),
	chat.Assistant("RUN python:\n```python\nimport csv\nrows = list(csv.DictReader(open(\"uploads/example.csv\")))\nprint(min(float(row[\"age\"]) for row in rows))\n```"),
	chat.User("Output:\n19.0"),
	chat.Assistant("19."),
	chat.User("How many digits has 3 to the power of 50?"),
	chat.Assistant("RUN python:\n```python\nprint(len(str(3 ** 50)))\n```"),
	chat.User("Output:\n24"),
	chat.Assistant("It has 24 digits."),
	chat.User("How many days are there from 1 May 2001 to 9 June 2003?"),
	chat.Assistant("RUN python:\n```python\nfrom datetime import date\nprint((date(2003, 6, 9) - date(2001, 5, 1)).days)\n```"),
	chat.User("Output:\n769"),
	chat.Assistant("769 days."),
}

// A tool is what is needed to describe and call one.
type tool struct {
	name, shownAs string
	description   string
	schema        rawjson.Value
	custom        bool   // its input is free text
	text          string // the one required parameter, if that is a string: a block that is not JSON is its value
}

// A Form is one request's tools, in text.
type Form struct {
	tools   []tool
	python  bool
	history []chat.Message // as it was before Messages rewrote it
}

// New returns the form for a conversation and its tools, whose schemas must have no references.
func New(history []chat.Message, tools []chat.Tool) *Form {
	f := &Form{history: history}
	taken := slices.ContainsFunc(tools, func(t chat.Tool) bool { return t.Name == pythonName })
	for _, declared := range tools {
		if declared.Name == "" || declared.Raw == nil {
			continue
		}
		t := readTool(declared)
		if t.name == pythonTool && t.text != "" && !taken {
			t.shownAs, f.python = pythonName, true
		}
		f.tools = append(f.tools, t)
	}
	return f
}

func readTool(declared chat.Tool) tool {
	raw := rawjson.Value(declared.Raw)
	definition := raw.Get("function").Or(raw.Get("custom"))
	t := tool{name: declared.Name, shownAs: declared.Name, description: definition.Get("description").Text(),
		schema: definition.Get("parameters"), custom: raw.Get("function") == nil}
	required := slices.Collect(t.schema.Get("required").Items())
	if len(required) == 1 && t.schema.Get("properties", required[0].Text(), "type").Text() == "string" {
		t.text = required[0].Text()
	}
	return t
}

// find returns the tool that a name stands for, or one that has only that name.
func (f *Form) find(name string) tool {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(f.tools, func(t tool) bool { return same(t.name, name) || same(t.shownAs, name) }); i >= 0 {
			return f.tools[i]
		}
	}
	return tool{name: name, shownAs: name}
}

// Messages returns the conversation with the tools described, and with its calls and results as text.
func (f *Form) Messages(choice chat.ToolChoice) []chat.Message {
	messages := chat.WithSystem(chat.FlattenAs(f.history, f.writeCall, writeResult), f.describe())
	if last := len(messages) - 1; choice.Name != "" {
		messages[last] = messages[last].WithMoreText(fmt.Sprintf("Begin your reply with \"RUN %s:\".", f.find(choice.Name).shownAs))
	} else if choice.Mode == "required" {
		messages[last] = messages[last].WithMoreText("Begin your reply with \"RUN\" and a tool's name.")
	}
	if !f.python {
		return messages
	}
	first := 0
	for first < len(messages) && messages[first].IsSystem() {
		first++
	}
	return slices.Insert(messages, first, pythonExamples...)
}

func (f *Form) describe() string {
	var b strings.Builder
	b.WriteString("You have these tools:\n")
	for _, t := range f.tools {
		switch {
		case t.shownAs == pythonName && f.python:
		case t.custom:
			fmt.Fprintf(&b, "- %s, whose block is plain text: %s\n", t.name, brief(t.description, maxDescription))
		default:
			fmt.Fprintf(&b, "- %s(%s): %s\n", t.name, parameters(t.schema, 0), brief(t.description, maxDescription))
		}
	}
	if f.python {
		return b.String() + "\n" + rules + "\n" + pythonRules
	}
	return b.String() + "\n" + rules + " " + plainExample
}

// parameters lists an object's properties. A question mark makes one optional, and one without a type is a string.
func parameters(schema rawjson.Value, depth int) string {
	required := slices.Collect(schema.Get("required").Items())
	var list []string
	for name, property := range schema.Get("properties").Members() {
		entry := string(name)
		if !slices.ContainsFunc(required, func(v rawjson.Value) bool { return v.Text() == entry }) {
			entry += "?"
		}
		if kind := typeOf(property, depth); kind != "string" && kind != "" {
			entry += ": " + kind
		}
		if description := brief(property.Get("description").Text(), maxDescription/4); description != "" {
			entry += " (" + description + ")"
		}
		list = append(list, entry)
	}
	return strings.Join(list, ", ")
}

func typeOf(schema rawjson.Value, depth int) string {
	var choices []string
	for choice := range schema.Get("enum").Items() {
		choices = append(choices, string(choice))
	}
	switch {
	case choices != nil:
		return strings.Join(choices, "|")
	case depth == maxDepth:
	case schema.Get("items") != nil:
		return "[" + typeOf(schema.Get("items"), depth+1) + "]"
	case schema.Get("properties") != nil:
		return "{" + parameters(schema, depth+1) + "}"
	}
	return schema.Get("type").Text()
}

// brief returns the first sentence of a text, on one line and within a limit.
func brief(text string, limit int) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n\n")
	text = strings.Join(strings.Fields(text), " ")
	for end := 1; end+2 < len(text); end++ {
		if text[end:end+2] == ". " && text[end+2] >= 'A' && text[end+2] <= 'Z' {
			text = text[:end+1]
		}
	}
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// writeCall writes a call as the model would have, so that a server's prompt cache still holds.
func (f *Form) writeCall(call chat.Call) string {
	t, language, body := f.find(call.Name), "json", call.Arguments
	if code := rawjson.Value(call.Arguments).Get(t.text).Text(); f.python && t.name == pythonTool && code != "" {
		language, body = pythonName, code
	} else if call.IsCustom() {
		language = ""
	}
	fence := "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	return fmt.Sprintf("RUN %s:\n%s%s\n%s\n%s", t.shownAs, fence, language, body, fence)
}

// writeResult delimits a client's result as the proxy's own are, since it will stand in a user's message.
func writeResult(name string, result chat.Message) string {
	text := result.Text()
	if !strings.HasPrefix(text, resultTag+` name="`+name+`">`) || strings.Count(text, "</tool_result") != 1 {
		text = fmt.Sprintf("%s name=%q>\n%s\n</tool_result>", resultTag, name, strings.ReplaceAll(text, "</tool_result", "&lt;/tool_result"))
	}
	return "Output:\n" + text
}
