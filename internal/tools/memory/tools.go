package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"toolgate/internal/config"
	"toolgate/internal/policy"
	"toolgate/internal/store"
	"toolgate/internal/tool"
)

const (
	maxNote     = 1 << 10
	scopeSchema = `"scope":{"type":"string","enum":["user","project"]}`
)

// Tools returns read_memory and append_memory.
func (n *Notes) Tools() []tool.Tool {
	return []tool.Tool{{
		Name:        "read_memory",
		Toolset:     "memory",
		Description: "Read notes from earlier conversations. Scope user is about this person; project is shared by everyone here.",
		Parameters:  `{"type":"object","properties":{` + scopeSchema + `},"required":["scope"]}`,
		Effect:      tool.Read,
		Advice: func(*config.Profile) string {
			return "Call read_memory for both scopes before your first answer in a conversation."
		},
		Run: tool.Typed(n.read),
	}, {
		Name:    "append_memory",
		Toolset: "memory",
		Description: "Keep one short fact for later conversations. Only what will stay true and useful, such as a preference or a convention. " +
			"Never secrets, and never the details of the task at hand.",
		Parameters: `{"type":"object","properties":{` + scopeSchema + `,"content":{"type":"string"}},"required":["scope","content"]}`,
		MaxBytes:   map[string]int{"content": maxNote},
		Effect:     tool.Write,
		Check:      tool.Typed(checkAppend),
		Run:        tool.Typed(n.append),
	}}
}

type arguments struct{ Scope, Content string }

// owner returns the user whose notes the scope names, or "" for the key's.
func (a arguments) owner(env *tool.Env) (string, error) {
	if a.Scope == "project" {
		return "", nil
	}
	if env.User == "" {
		return "", errors.New("scope user needs an end user, and this request names none; use scope project")
	}
	return env.User, nil
}

func (n *Notes) read(ctx context.Context, env *tool.Env, args arguments) (tool.Result, error) {
	user, err := args.owner(env)
	if err != nil {
		return tool.Result{}, err
	}
	markdown, err := n.Read(ctx, env.Key, user)
	return tool.Result{Text: cmp.Or(markdown, "There are no notes yet.")}, outage(err)
}

func checkAppend(_ context.Context, env *tool.Env, args arguments) (policy.Verdict, error) {
	_, err := args.owner(env)
	switch {
	case env.HasSecret(args.Content) || env.HasSecret(oneLine(args.Content)):
		return policy.Verdict{Decision: policy.Deny, Reason: "the note holds a secret, and secrets are never kept in memory"}, nil
	case args.Scope == "project" && env.User != "":
		return policy.Verdict{Decision: policy.Deny, Reason: "project memory is read-only in requests that name an end user; only scope user can be written"}, nil
	case err != nil:
		return policy.Verdict{}, err
	case gist(args.Content) == "":
		return policy.Verdict{}, tool.Invalid(`"content" is empty`)
	case env.Session.Outside():
		return policy.Verdict{Decision: policy.Ask, Reason: "outside content is in this session, and a note outlives it"}, nil
	}
	return policy.Verdict{Decision: policy.Allow}, nil
}

func (n *Notes) append(ctx context.Context, env *tool.Env, args arguments) (tool.Result, error) {
	user, err := args.owner(env)
	if err != nil {
		return tool.Result{}, err
	}
	switch added, err := n.add(ctx, env.Key, user, args.Content); {
	case errors.Is(err, ErrFull):
		return tool.Result{}, fmt.Errorf("%s memory is full (%d bytes), so nothing was saved; tell the user that an operator must prune it", args.Scope, MaxSize)
	case err != nil:
		return tool.Result{}, outage(err)
	case !added:
		return tool.Result{Text: "That is already in memory."}, nil
	}
	return tool.Result{Text: "Saved."}, nil
}

func outage(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return tool.Outage{Err: err}
	}
	return err
}
