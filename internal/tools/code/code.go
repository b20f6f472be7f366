// Package code is the toolset that gives a model a Python interpreter in the sandbox.
package code

import (
	"context"
	"slices"

	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/internal/tools/terminal"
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
		Check:      tool.Typed(check),
		Run:        tool.Typed(run),
	}}
}

type arguments struct{ Code string }

// check judges the cell's shell lines, and gives the strictest verdict.
func check(ctx context.Context, env *tool.Env, args arguments) (policy.Verdict, error) {
	verdict := policy.Verdict{Decision: policy.Allow}
	c, err := translate(args.Code)
	if err != nil || len(c.commands) == 0 {
		return verdict, err
	}
	sb, err := env.Sandbox(ctx)
	if err != nil {
		return verdict, err
	}
	for _, command := range c.commands {
		found, err := terminal.Judge(ctx, env, sb, command, "")
		if err != nil || found.Decision == policy.Deny {
			return found, err
		}
		if verdict.Decision == policy.Allow {
			verdict = found
		}
	}
	return verdict, nil
}

func run(ctx context.Context, env *tool.Env, args arguments) (tool.Result, error) {
	c, err := translate(args.Code)
	if err != nil {
		return tool.Result{}, err
	}
	sb, err := env.Sandbox(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	out, err := sb.Python(ctx, sandbox.Code{Source: c.python, Timeout: env.Timeout, MaxOutput: env.MaxOutput()})
	result := tool.ResultOf(out, env.Timeout)
	result.Source = tool.UploadsIn(args.Code)
	return result, err
}
