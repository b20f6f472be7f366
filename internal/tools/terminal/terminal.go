// Package terminal is the toolset that gives a model a shell in the sandbox.
package terminal

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

const maxCommand = 16 << 10

// Tools returns run_bash, for sandboxes that have the given programs.
func Tools(programs []string) []tool.Tool {
	description := "Run a shell command and get its output. The folder and exported variables carry over to the next call. " +
		"There is no terminal or input; start servers in the background with &."
	if !slices.Contains(programs, "bash") {
		description += " The shell is POSIX sh."
	}
	programs, packages := tool.SplitPackages(programs)
	if len(programs) > 0 {
		description += " Installed: " + strings.Join(programs, " ") + "."
	}
	if len(packages) > 0 {
		description += " Python has " + strings.Join(packages, " ") + "."
	}
	return []tool.Tool{{
		Name:        "run_bash",
		Toolset:     "terminal",
		Description: description,
		Parameters: `{"type":"object","properties":{"command":{"type":"string"},
			"timeout_seconds":{"type":"integer","minimum":1,"description":"To stop sooner than the time limit"}},"required":["command"]}`,
		MaxBytes:  map[string]int{"command": maxCommand},
		Effect:    tool.Execute,
		Sandboxed: true,
		KeepsTime: true,
		Check:     tool.Typed(check),
		Run:       tool.Typed(run),
	}}
}

type arguments struct {
	Command        string
	TimeoutSeconds float64 `json:"timeout_seconds"`
}

// run starts a command from code afresh, so that threads don't share a folder.
func run(ctx context.Context, env *tool.Env, args arguments) (tool.Result, error) {
	sb, err := env.Sandbox(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	timeout := env.Timeout
	if args.TimeoutSeconds > 0 && args.TimeoutSeconds < timeout.Seconds() {
		timeout = time.Duration(args.TimeoutSeconds) * time.Second
	}
	out, err := sb.Run(ctx, sandbox.Command{Script: args.Command, Timeout: timeout, MaxOutput: env.MaxOutput(), Fresh: env.FromCode})
	result := tool.ResultOf(out, timeout)
	result.Source = tool.UploadsIn(args.Command)
	return result, err
}

func check(ctx context.Context, env *tool.Env, args arguments) (policy.Verdict, error) {
	if strings.TrimSpace(args.Command) == "" {
		return policy.Verdict{}, tool.Invalid(`"command" is empty`)
	}
	sb, err := env.Sandbox(ctx)
	if err != nil {
		return policy.Verdict{}, err
	}
	var dir string
	if !env.FromCode {
		dir = sb.Dir()
	}
	return Judge(ctx, env, sb, args.Command, dir)
}

// Judge applies the shell policy to a command that starts in dir, or in the workspace if that is empty.
func Judge(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, command, dir string) (policy.Verdict, error) {
	found := env.Policy.Inspect(command, dir)
	if found.Decision != policy.Allow {
		return found.Verdict, nil
	}
	for _, pattern := range found.Empties {
		name, err := fileWithContent(ctx, sb, pattern)
		if name != "" || err != nil {
			return policy.Verdict{Decision: policy.Ask, Reason: "it would empty " + name}, err
		}
	}
	return found.Verdict, nil
}

// fileWithContent returns a file of the workspace that an absolute path or glob
// names and that has something to lose, or "".
func fileWithContent(ctx context.Context, sb *sandbox.Sandbox, pattern string) (string, error) {
	entry, err := sb.Stat(ctx, sandbox.Path{Name: pattern})
	entries := []sandbox.Entry{entry}
	if relative, inside := strings.CutPrefix(path.Clean(pattern), sandbox.Workspace+"/"); inside && err != nil && strings.ContainsAny(pattern, "*?[{") {
		entries, _, err = sb.Glob(ctx, sandbox.Path{}, relative, 2000)
	}
	if errors.Is(err, sandbox.ErrGone) || ctx.Err() != nil {
		return "", err
	}
	for _, e := range entries {
		if e.Size > 0 {
			return e.Path, nil
		}
	}
	return "", nil
}
