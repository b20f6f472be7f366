package files

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"toolgate/internal/tool"
	"toolgate/sandbox"
)

// A model reads few matches well. Code is given as many as the guest will list.
const (
	matchesForModel = 200
	matchesForCode  = 2000
)

type readArguments struct {
	Path          string
	Offset, Limit int
}

// read leaves lines unnumbered, so that they can be copied into edit_file as they are.
func read(ctx context.Context, env *tool.Env, box *sandbox.Sandbox, args readArguments) (tool.Result, error) {
	page, err := box.ReadFile(ctx, env.Path(args.Path), sandbox.Range{Offset: args.Offset, Limit: args.Limit, MaxBytes: env.MaxOutput()})
	if err != nil {
		return tool.Result{}, err
	}
	if page.Binary {
		return tool.Result{}, fmt.Errorf("%s is a binary file of %d bytes; examine it with a program", page.Path, page.Size)
	}
	result := tool.Result{Text: page.Text, Source: sourceOf(page.Path), Rest: "Read fewer lines, with offset and limit."}
	first := max(args.Offset, 1)
	switch {
	case env.FromCode && (page.Next == 0 || page.Lines == args.Limit): // it has all that it asked for
	case env.FromCode: // a program would take a page for the whole
		return tool.Result{}, fmt.Errorf("%s goes on past line %d; pass offset and limit, or use open()", page.Path, page.Next-1)
	case page.Next > 0 && page.Total > 0:
		result.Note("Lines %d-%d of %d. Go on with offset %d.", first, first+page.Lines-1, page.Total, page.Next)
	case page.Next > 0:
		result.Note("Lines %d-%d. Go on with offset %d.", first, first+page.Lines-1, page.Next)
	case page.Lines == 0 && first > 1:
		result.Note("It ends before line %d.", first)
	case page.Lines == 0:
		result.Note("It is empty.")
	}
	return result, nil
}

type searchArguments struct{ Pattern, Path, Include string }

func glob(ctx context.Context, env *tool.Env, box *sandbox.Sandbox, args searchArguments) (tool.Result, error) {
	entries, more, err := box.Glob(ctx, env.Path(args.Path), args.Pattern, matchLimit(env))
	lines := make([]string, len(entries))
	for i, entry := range entries {
		if lines[i] = entry.Path; entry.Kind == sandbox.Dir {
			lines[i] += "/"
		}
	}
	return listing(env, lines, more), err
}

func grep(ctx context.Context, env *tool.Env, box *sandbox.Sandbox, args searchArguments) (tool.Result, error) {
	matches, more, err := box.Grep(ctx, env.Path(args.Path), sandbox.Search{Pattern: args.Pattern, Include: args.Include, Limit: matchLimit(env)})
	var source tool.Source
	lines := make([]string, len(matches))
	for i, match := range matches {
		lines[i] = fmt.Sprintf("%s:%d:%s", match.Path, match.Line, match.Text)
		source = cmp.Or(source, sourceOf(match.Path))
	}
	result := listing(env, lines, more)
	result.Source = source
	return result, err
}

func matchLimit(env *tool.Env) int {
	if env.FromCode {
		return matchesForCode
	}
	return matchesForModel
}

func listing(env *tool.Env, lines []string, more bool) tool.Result {
	const narrow = "Narrow the pattern or the path to see the rest."
	result := tool.Result{Text: strings.Join(lines, "\n"), Rest: narrow}
	switch {
	case more:
		result.Note("Stopped after %d matches. %s", len(lines), narrow)
	case len(lines) == 0 && !env.FromCode:
		result.Text = "No matches."
	}
	return result
}
