// Package custom is the toolset that an operator declares in custom_tools:
// commands that run in the sandbox, and requests that the proxy makes.
package custom

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"toolgate/internal/config"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

// Tools makes a tool of each declaration.
func Tools(declared []config.CustomTool) ([]tool.Tool, error) {
	tools := make([]tool.Tool, len(declared))
	for i, d := range declared {
		var err error
		if tools[i], err = build(d); err != nil {
			return nil, fmt.Errorf("custom_tools[%d] (%s): %w", i, d.Name, err)
		}
	}
	return tools, nil
}

func build(d config.CustomTool) (tool.Tool, error) {
	schema := map[string]any{"type": "object", "properties": map[string]any{}}
	maps.Copy(schema, d.Parameters)
	if schema["type"] != "object" {
		return tool.Tool{}, fmt.Errorf("parameters has type %v; it must be object", schema["type"])
	}
	parameters, err := json.Marshal(schema)
	if err != nil {
		return tool.Tool{}, fmt.Errorf("parameters cannot be written as JSON: %w", err)
	}
	t := tool.Tool{Name: d.Name, Toolset: "custom", Description: d.Description, Parameters: string(parameters)}
	if d.HTTP == nil {
		t.Effect, t.Sandboxed, t.KeepsTime, t.Run = tool.Execute, true, true, command(d.Command)
		return t, nil
	}
	fields, _ := schema["properties"].(map[string]any)
	e, err := newEndpoint(d.Name, *d.HTTP, fields)
	if err != nil {
		return tool.Tool{}, err
	}
	t.Effect, t.Run = e.effect(), e.call
	return t, nil
}

// command runs the operator's line as it stands. The arguments arrive on
// standard input, so that nothing the model writes is ever read as shell.
func command(line string) tool.Func[tool.Result] {
	return func(ctx context.Context, env *tool.Env, args json.RawMessage) (tool.Result, error) {
		sb, err := env.Sandbox(ctx)
		if err != nil {
			return tool.Result{}, err
		}
		out, err := sb.Run(ctx, sandbox.Command{Script: line, Stdin: args, Fresh: true, Timeout: env.Timeout, MaxOutput: env.MaxOutput()})
		return tool.ResultOf(out, env.Timeout), err
	}
}
