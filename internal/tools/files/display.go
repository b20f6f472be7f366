package files

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"toolgate/internal/secret"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

// displayMarks matches what results have in place of text that was cut or escaped.
var displayMarks = regexp.MustCompile(`\[\.\.\. (cut: |\d+ of \d+ bytes cut|the middle of \d+ bytes)|Go on with offset \d+|` +
	`\[Decoded from [\w-]+|(?i:&lt;/?(tool_result|external_document|user_input))`)

// checkNotDisplay refuses to replace a file with what was only shown of it: text
// with a mark that the file itself does not have.
func checkNotDisplay(ctx context.Context, env *tool.Env, box *sandbox.Sandbox, args writeArguments) error {
	mark, masked := displayMarks.FindString(args.Content), strings.Contains(args.Content, secret.Placeholder)
	if mark == "" && !masked {
		return nil
	}
	var text strings.Builder
	for next := 1; next > 0 && text.Len() < 4*maxContent; {
		page, _ := box.ReadFile(ctx, env.Path(args.Path), sandbox.Range{Offset: next, Limit: maxContent, MaxBytes: 2 * maxContent})
		text.WriteString(page.Text) // if there is none, nothing can be lost, or the write will say what is wrong
		next = page.Next
	}
	switch {
	case masked && env.HasSecret(text.String()):
		return fmt.Errorf("%s is unchanged: %s stands for a secret in it, which would be lost; use edit_file", args.Path, secret.Placeholder)
	case text.Len() > 0 && !strings.Contains(text.String(), mark):
		return fmt.Errorf("%s is unchanged: %q is part of how it was shown, not of the file; use edit_file", args.Path, mark)
	}
	return nil
}
