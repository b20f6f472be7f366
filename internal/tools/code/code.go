// Package code is the toolset that gives a model a Python interpreter in the sandbox.
package code

import (
	"context"
	"slices"

	"toolgate/internal/tool"
	"toolgate/sandbox"
)

const maxCode = 1 << 20

// Tools returns execute_code. It is withheld unless the programs include Python.
func Tools(programs []string) []tool.Tool {
	return []tool.Tool{{
		Name:    "execute_code",
		Toolset: "code",
		Description: "Run Python. Variables and imports are kept between calls. You get what it prints and the value of a last expression. " +
			"Open matplotlib figures are saved to outputs/. After `import tools` your other tools are functions that take keywords and return text, " +
			"e.g. tools.grep(pattern=\"x\"); a failure raises tools.ToolError. Use that to make many calls in one step, and print only what you need.",
		Parameters: `{"type":"object","properties":{"code":{"type":"string"}},"required":["code"]}`,
		MaxBytes:   map[string]int{"code": maxCode},
		Effect:     tool.Execute,
		Withheld:   !slices.Contains(programs, "python3"),
		ModelOnly:  true, // there is one interpreter, and it is busy
		Sandboxed:  true,
		KeepsTime:  true,
		Run:        tool.Typed(run),
	}}
}

func run(ctx context.Context, env *tool.Env, args struct{ Code string }) (tool.Result, error) {
	box, err := env.Sandbox(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	out, err := box.Python(ctx, sandbox.Code{Source: args.Code, Timeout: env.Timeout, MaxOutput: env.MaxOutput()})
	result := tool.ResultOf(out, env.Timeout)
	result.Source = tool.UploadsIn(args.Code)
	return result, err
}
