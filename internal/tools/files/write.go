package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

type writeArguments struct{ Path, Content string }

func write(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, args writeArguments) (tool.Result, error) {
	if err := checkNotDisplay(ctx, env, sb, args); err != nil {
		return tool.Result{}, err
	}
	kept, err := sb.WriteText(ctx, env.Path(args.Path), args.Content)
	result := tool.Result{Text: fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), args.Path)}
	if kept != (sandbox.Format{}) {
		result.Text = fmt.Sprintf("Wrote %s, in the format that it had: %s. A command can change that.", args.Path, kept)
	}
	return result, err
}

func checkWrite(ctx context.Context, env *tool.Env, args writeArguments) (policy.Verdict, error) {
	return checkChange(ctx, env, args.Path, args.Content, func(sandbox.Page) bool { return true })
}

type editArguments struct {
	Path string
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all"`
}

func edit(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, args editArguments) (tool.Result, error) {
	count, err := sb.EditFile(ctx, env.Path(args.Path), sandbox.Edit{Old: args.Old, New: args.New, All: args.All})
	if count == 1 {
		return tool.Result{Text: fmt.Sprintf("Made 1 replacement in %s.", args.Path)}, err
	}
	return tool.Result{Text: fmt.Sprintf("Made %d replacements in %s.", count, args.Path)}, err
}

func checkEdit(ctx context.Context, env *tool.Env, args editArguments) (policy.Verdict, error) {
	switch args.Old {
	case "":
		return policy.Verdict{}, tool.Invalid(`"old_string" is empty; to create a file, use write_file`)
	case args.New:
		return policy.Verdict{}, tool.Invalid(`"old_string" and "new_string" are the same`)
	}
	return checkChange(ctx, env, args.Path, args.New, func(page sandbox.Page) bool {
		old := strings.ReplaceAll(args.Old, "\r\n", "\n")
		if page.Next > 0 { // longer than a page, so judge by the start
			return strings.HasPrefix(old, page.Text) && int64(len(args.Old)+page.Total) >= page.Size
		}
		return blank(strings.ReplaceAll(page.Text, old, ""))
	})
}

// checkChange asks before a file that has content is left blank: when the new
// text is blank, and replacesAll finds that it takes the place of everything.
func checkChange(ctx context.Context, env *tool.Env, path, text string, replacesAll func(sandbox.Page) bool) (policy.Verdict, error) {
	verdict := writable(env)
	if verdict.Decision == policy.Allow {
		verdict = env.Policy.Path(path)
	}
	if verdict.Decision != policy.Allow || !blank(text) {
		return verdict, nil
	}
	sb, err := env.Sandbox(ctx)
	if err != nil {
		return verdict, err
	}
	page, err := sb.ReadFile(ctx, env.Path(path), sandbox.Range{MaxBytes: 2 * maxContent})
	if errors.Is(err, sandbox.ErrGone) || ctx.Err() != nil {
		return verdict, err
	}
	if page.Size > 0 && replacesAll(page) { // any other failure is the operation's to report
		verdict = policy.Verdict{Decision: policy.Ask, Reason: "it would empty " + page.Path}
	}
	return verdict, nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func writable(env *tool.Env) policy.Verdict {
	if w := env.Profile.Workspace; w.ReadOnly && w.Mount != "" {
		return policy.Verdict{Decision: policy.Deny, Reason: "the workspace is read-only"}
	}
	return policy.Verdict{Decision: policy.Allow}
}

type rollbackArguments struct{ Checkpoint string }

func checkRollback(_ context.Context, env *tool.Env, _ rollbackArguments) (policy.Verdict, error) {
	return writable(env), nil
}

func rollback(ctx context.Context, env *tool.Env, args rollbackArguments) (tool.Result, error) {
	summary, err := env.Session.Rollback(ctx, strings.TrimSpace(args.Checkpoint))
	if err != nil && !errors.Is(err, workspace.ErrNoCheckpoint) && !errors.Is(err, workspace.ErrQuota) && !errors.Is(err, sandbox.ErrGone) {
		err = tool.Outage{Err: err} // its text may name the stores
	}
	return tool.Result{Text: summary}, err
}
