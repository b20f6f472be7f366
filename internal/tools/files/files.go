// Package files is the toolset that reads, changes and searches the workspace.
// The work is done inside the sandbox, so no path can lead to the host.
package files

import (
	"context"
	"errors"
	"strings"

	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

const (
	maxPath    = 4 << 10
	maxContent = 1 << 20
)

// Tools returns the toolset.
func Tools() []tool.Tool {
	tools := []tool.Tool{{
		Name:        "read_file",
		Description: "Read a text, PDF or Office file, see a picture, or list a folder. A long file comes in pages.",
		Parameters: `{"type":"object","properties":{"path":{"type":"string"},
			"offset":{"type":"integer","minimum":0,"description":"First line, from 1"},
			"limit":{"type":"integer","minimum":1,"maximum":2000,"description":"Number of lines"},
			"column":{"type":"integer","minimum":0}},"required":["path"]}`,
		Effect: tool.Read,
		Check:  tool.Typed(checkPath),
		Run:    inSandbox(read),
	}, {
		Name:        "write_file",
		Description: "Create or replace a file, and any folders above it. To change part of a file, use edit_file.",
		Parameters:  `{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}`,
		Effect:      tool.Write,
		Check:       tool.Typed(checkWrite),
		Run:         inSandbox(write),
	}, {
		Name:        "edit_file",
		Description: "Replace text in a file. old_string must match exactly, whitespace too, and only once unless replace_all is set.",
		Parameters: `{"type":"object","properties":{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},
			"replace_all":{"type":"boolean"}},"required":["path","old_string","new_string"]}`,
		Effect: tool.Write,
		Check:  tool.Typed(checkEdit),
		Run:    inSandbox(edit),
	}, {
		Name:        "glob_files",
		Description: "List the paths that match a glob such as **/*.py, below the folder path.",
		Parameters:  `{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}`,
		Effect:      tool.Read,
		Check:       tool.Typed(checkPath),
		Run:         inSandbox(glob),
	}, {
		Name:        "grep",
		Description: "Find lines by regular expression (RE2; (?i) ignores case) in the file or folder path. Gives path:line:text.",
		Parameters: `{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"},
			"include":{"type":"string","description":"Glob such as *.go"}},"required":["pattern"]}`,
		Effect: tool.Read,
		Check:  tool.Typed(checkPath),
		Run:    inSandbox(grep),
	}, {
		Name:        "rollback",
		Description: "Undo the last step that changed files, or go back to the checkpoint with the given id. A rollback can be undone in the same way.",
		Parameters:  `{"type":"object","properties":{"checkpoint":{"type":"string"}}}`,
		Effect:      tool.Write,
		Check:       tool.Typed(checkRollback),
		Run:         tool.Typed(rollback),
	}}
	maxBytes := map[string]int{
		"path": maxPath, "pattern": maxPath, "include": maxPath, "checkpoint": maxPath,
		"content": maxContent, "old_string": maxContent, "new_string": maxContent,
	}
	for i := range tools {
		tools[i].Toolset, tools[i].Sandboxed, tools[i].MaxBytes = "files", true, maxBytes
	}
	return tools
}

// inSandbox hands an operation the sandbox, and reports a path that the guest refuses as a denial.
func inSandbox[A any](operation func(context.Context, *tool.Env, *sandbox.Sandbox, A) (tool.Result, error)) tool.Func[tool.Result] {
	return tool.Typed(func(ctx context.Context, env *tool.Env, args A) (tool.Result, error) {
		sb, err := env.Sandbox(ctx)
		if err != nil {
			return tool.Result{}, err
		}
		result, err := operation(ctx, env, sb, args)
		if errors.Is(err, sandbox.ErrRefused) {
			err = tool.Denied("%v", err)
		}
		return result, err
	})
}

func checkPath(_ context.Context, env *tool.Env, args struct{ Path string }) (policy.Verdict, error) {
	return env.Policy.Path(args.Path), nil
}

// sourceOf marks a path, which the guest has resolved, if it lies among the uploads.
func sourceOf(path string) tool.Source {
	if strings.HasPrefix(path, tool.Uploads+"/") {
		return tool.Source{Kind: tool.FromFile, Name: path}
	}
	return tool.Source{}
}
