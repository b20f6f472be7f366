package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"toolgate/internal/secret"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

// A model reads few matches well. Code is given as many as the guest will list.
const (
	matchesForModel = 200
	matchesForCode  = 2000
)

type readArguments struct {
	Path                  string
	Offset, Limit, Column int
}

// read leaves lines unnumbered, so that they can be copied into edit_file as they are.
func read(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, args readArguments) (tool.Result, error) {
	page, err := sb.ReadFile(ctx, env.Path(args.Path), sandbox.Range{Offset: args.Offset, Limit: args.Limit, Column: args.Column, MaxBytes: env.MaxOutput()})
	switch {
	case err != nil:
		return tool.Result{}, err
	case page.Binary:
		return look(ctx, env, sb, args.Path, page.Entry)
	case env.FromCode:
		return pageForCode(env, page, args)
	}
	return pageForModel(page, max(args.Offset, 1)), nil
}

// pageForCode gives all that was asked for and nothing else, or an error. A
// program would take a part for the whole, and a note for a part of the file.
func pageForCode(env *tool.Env, page sandbox.Page, args readArguments) (tool.Result, error) {
	switch {
	case page.Column > 0:
		return tool.Result{}, fmt.Errorf("%s has a line of over 2 MiB; use open()", page.Path)
	case page.Next > 0 && page.Lines != args.Limit:
		return tool.Result{}, fmt.Errorf("%s goes on past line %d; pass offset and limit, or use open()", page.Path, page.Next-1)
	case page.Damaged:
		return tool.Result{}, fmt.Errorf("%s has bytes that are not UTF-8; use open()", page.Path)
	case env.HasSecret(page.Text):
		return tool.Result{}, fmt.Errorf("%s has a secret, which would come as %s and could be saved so; use edit_file, or leave those lines out", page.Path, secret.Placeholder)
	case page.Unended:
		page.Text = strings.TrimSuffix(page.Text, "\n")
	}
	return tool.Result{Text: page.Text, Source: sourceOf(page.Path)}, nil
}

func pageForModel(page sandbox.Page, first int) tool.Result {
	result := tool.Result{Text: page.Text, Source: sourceOf(page.Path), Rest: "Read fewer lines, with offset and limit."}
	switch {
	case page.Column > 0:
		result.Note("Line %d is longer than a page. Go on with offset %[1]d and column %d.", first, page.Column)
	case page.Next > 0 && page.Total > 0:
		result.Note("Lines %d-%d of %d. Go on with offset %d.", first, first+page.Lines-1, page.Total, page.Next)
	case page.Next > 0:
		result.Note("Lines %d-%d. Go on with offset %d.", first, first+page.Lines-1, page.Next)
	case page.Lines == 0 && first > 1:
		result.Note("It ends before line %d.", first)
	case page.Lines == 0:
		result.Note("It is empty.")
	}
	switch {
	case page.Damaged:
		result.Note("\ufffd stands for bytes that are not UTF-8.")
	case page.Format.Encoding != "":
		result.NoteEncoding(page.Format.Encoding)
	}
	return result
}

// look shows a binary file, if it is a picture.
func look(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, path string, file sandbox.Entry) (tool.Result, error) {
	picture, err := sandbox.Picture{}, sandbox.ErrNotPicture
	if !env.FromCode {
		picture, err = sb.ReadPicture(ctx, env.Path(path))
	}
	if errors.Is(err, sandbox.ErrNotPicture) {
		err = fmt.Errorf("%s is a binary file of %d bytes; examine it with a program", file.Path, file.Size)
	}
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{
		Text:   fmt.Sprintf("%s is a picture of %dx%d pixels.", file.Path, picture.Width, picture.Height),
		Images: []tool.Image{{MediaType: picture.MediaType, Data: picture.Data}},
		Source: sourceOf(file.Path),
	}, nil
}

type searchArguments struct{ Pattern, Path, Include string }

func glob(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, args searchArguments) (tool.Result, error) {
	entries, more, err := sb.Glob(ctx, env.Path(args.Path), args.Pattern, matchLimit(env))
	lines := make([]string, len(entries))
	for i, entry := range entries {
		lines[i] = entry.Path
		if entry.Kind == sandbox.Dir {
			lines[i] += "/"
		}
	}
	return listing(env, lines, more), err
}

func grep(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, args searchArguments) (tool.Result, error) {
	matches, more, err := sb.Grep(ctx, env.Path(args.Path), sandbox.Search{Pattern: args.Pattern, Include: args.Include, Limit: matchLimit(env)})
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
