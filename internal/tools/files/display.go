package files

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/secret"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

// displayMarks matches what results have in place of text that was cut or escaped.
var displayMarks = regexp.MustCompile(`\[\.\.\. (cut: |\d+ of \d+ bytes cut|the middle of \d+ bytes)|Go on with offset \d+|` +
	`\[Decoded from [\w-]+|(?i:&lt;(\s*[/\\]+\s*)?(tool_result|external_document|user_input))`)

// checkNotDisplay refuses to replace a file with what was only shown of it: text
// with a mark that the file itself does not have.
func checkNotDisplay(ctx context.Context, env *tool.Env, sb *sandbox.Sandbox, args writeArguments) error {
	marks, masked := displayMarks.FindAllString(args.Content, -1), strings.Contains(args.Content, secret.Placeholder)
	if marks == nil && !masked {
		return nil
	}
	var text strings.Builder
	for next := 1; next > 0 && text.Len() < 4*maxContent; {
		page, _ := sb.ReadFile(ctx, env.Path(args.Path), sandbox.Range{Offset: next, Limit: maxContent, MaxBytes: 2 * maxContent})
		text.WriteString(page.Text) // if there is none, nothing can be lost, or the write will say what is wrong
		next = page.Next
	}
	if masked && env.HasSecret(text.String()) {
		return fmt.Errorf("%s is unchanged: %s stands for a secret in it, which would be lost; use edit_file", args.Path, secret.Placeholder)
	}
	own := map[string]bool{}
	for _, mark := range displayMarks.FindAllString(text.String(), -1) {
		own[mark] = true
	}
	if at := slices.IndexFunc(marks, func(mark string) bool { return !own[mark] }); at >= 0 && text.Len() > 0 {
		return fmt.Errorf("%s is unchanged: %q is part of how it was shown, not of the file; use edit_file", args.Path, marks[at])
	}
	return nil
}
