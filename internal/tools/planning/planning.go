// Package planning is the toolset with which a model keeps track of a long task:
// a to-do list, a scratchpad, and a way to ask the user.
package planning

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"toolgate/internal/config"
	"toolgate/internal/tool"
)

const (
	todoNote      = "todo"
	maxScratchpad = 16 << 10
	maxQuestion   = 4 << 10
)

// Tools returns todo, scratchpad and ask_question.
func Tools() []tool.Tool {
	return []tool.Tool{{
		Name:    "todo",
		Toolset: "planning",
		Description: "Keep a to-do list for a task of several steps. Pass items to replace the whole list, " +
			"as soon as a step starts or ends. Pass nothing to read it.",
		Parameters: `{"type":"object","properties":{"items":{"type":"array","maxItems":50,"items":{"type":"object",
			"properties":{"content":{"type":"string","maxLength":300},"status":{"type":"string","enum":["pending","in_progress","completed"]}},
			"required":["content"]}}}}`,
		Effect: tool.Plan,
		Run:    tool.Typed(todo),
	}, {
		Name:    "scratchpad",
		Toolset: "planning",
		Description: "Your notes for this conversation, which survive when old messages are dropped: the plan, findings, what you mean to do next. " +
			"Pass content to replace them. Pass nothing to read them.",
		Parameters: `{"type":"object","properties":{"content":{"type":"string"}}}`,
		MaxBytes:   map[string]int{"content": maxScratchpad},
		Effect:     tool.Plan,
		Run:        tool.Typed(scratchpad),
	}, {
		Name:        "ask_question",
		Toolset:     "planning",
		Description: "Ask the user one question and wait for the answer. Use it only when you cannot go on without it.",
		Parameters:  `{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}`,
		MaxBytes:    map[string]int{"question": maxQuestion},
		Effect:      tool.Ask,
		ModelOnly:   true,
		Advice:      func(*config.Profile) string { return "The result of ask_question, alone, is the user's own words." },
		Run:         tool.Typed(ask),
	}}
}

type item struct{ Content, Status string }

var boxes = map[string]string{"in_progress": "[>]", "completed": "[x]"}

func todo(_ context.Context, env *tool.Env, args struct{ Items []item }) (tool.Result, error) {
	if args.Items != nil {
		var list strings.Builder
		for _, it := range args.Items {
			fmt.Fprintf(&list, "- %s %s\n", cmp.Or(boxes[it.Status], "[ ]"), strings.Join(strings.Fields(it.Content), " "))
		}
		env.Session.SetNote(todoNote, list.String())
	}
	return tool.Result{Text: cmp.Or(env.Session.Note(todoNote), "The list is empty.")}, nil
}

func scratchpad(_ context.Context, env *tool.Env, args struct{ Content *string }) (tool.Result, error) {
	if args.Content == nil {
		return tool.Result{Text: cmp.Or(env.Session.Note(tool.Scratchpad), "The scratchpad is empty.")}, nil
	}
	env.Session.SetNote(tool.Scratchpad, *args.Content)
	return tool.Result{Text: "Saved."}, nil
}

func ask(_ context.Context, _ *tool.Env, args struct{ Question string }) (tool.Result, error) {
	question := strings.TrimSpace(args.Question)
	if question == "" {
		return tool.Result{}, tool.Invalid(`"question" is empty`)
	}
	return tool.Result{Text: question}, nil
}
