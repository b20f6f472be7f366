package run

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strings"

	"toolgate/internal/policy"
	"toolgate/internal/session"
)

// maxTarget is the longest target of a link that is held back.
const maxTarget = 1024

// A linker rewrites the targets of Markdown links in text that comes in pieces.
// It holds back nothing but a target that has begun, and leaves code alone.
type linker struct {
	// resolve returns what to write in place of a target.
	resolve func(target string, image bool) string

	previous byte
	ticks    int // the length of the run of backticks that is being read
	code     int // and of the one that opened code, or 0
	image    bool
	holding  bool
	target   []byte
}

// add takes the next piece, and returns what is certain by now.
func (k *linker) add(piece string) string {
	if !k.holding && k.ticks == 0 && k.previous != ']' && !strings.ContainsAny(piece, "`![]\n") {
		k.previous = 0
		return piece
	}
	var out []byte
	for _, b := range []byte(piece) {
		switch {
		case !k.holding:
			out = append(out, b)
			k.scan(b)
		case b == ')' && strings.Count(string(k.target), "(") == strings.Count(string(k.target), ")"):
			out = append(append(out, k.resolve(k.flush(), k.image)...), b)
		case b == '\n' || len(k.target) >= maxTarget && b < 0x80:
			out = append(append(out, k.flush()...), b)
		default:
			k.target = append(k.target, b)
		}
		k.previous = b
	}
	return string(out)
}

func (k *linker) scan(b byte) {
	if b == '`' {
		k.ticks++
		return
	}
	switch k.code {
	case 0:
		k.code = k.ticks
	case k.ticks:
		k.code = 0
	}
	k.ticks = 0
	switch {
	case b == '\n' && k.code < len("```"):
		k.code = 0
	case b == '[':
		k.image = k.previous == '!'
	case b == '(' && k.previous == ']' && k.code == 0:
		k.holding = true
	}
}

// flush returns what is held back.
func (k *linker) flush() string {
	held := string(k.target)
	k.holding, k.target = false, k.target[:0]
	return held
}

// rewrite is add and flush for a whole text. A nil linker leaves it as it is.
func (k *linker) rewrite(text string) string {
	if k == nil {
		return text
	}
	return k.add(text) + k.flush()
}

// newLinker returns one that makes the model's links to its files work, or nil if there can be none.
func (l *loop) newLinker(ctx context.Context) *linker {
	if l.turn.UID() == "" || l.req.Chat.WantsJSON {
		return nil
	}
	return &linker{resolve: func(target string, image bool) string {
		for _, name := range workspacePaths(target) {
			if file, ok := l.turn.Output(ctx, name); ok && !policy.Hides(l.req.Key.Profile.Policy)(name) {
				if image || !file.Image { // a picture that is only linked is still to be shown
					l.linked = append(l.linked, file.Version)
				}
				return l.req.LinkBase + file.Link
			}
		}
		return target
	}}
}

// workspacePaths returns the files that a link's target may mean. Models write
// what they learnt from hosted interpreters, whose files are in /mnt/data.
func workspacePaths(target string) []string {
	target, _, _ = strings.Cut(target, ` "`) // a title
	target = strings.Trim(target, "<> ")
	name := target
	for _, scheme := range []string{"sandbox:", "file:", "attachment:"} {
		name = strings.TrimPrefix(name, scheme)
	}
	if decoded, err := url.PathUnescape(name); err == nil {
		name = decoded
	}
	explicit := name != target && strings.Contains(target, ":") || path.IsAbs(name)
	name = path.Clean("/" + name)
	name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "/workspace"), "/mnt/data"), "/")
	switch {
	case strings.Contains(name, ":"): // a URL
		return nil
	case explicit || strings.HasPrefix(name, "outputs/") || session.ImageType(name) != "":
		return []string{name, "outputs/" + name}
	}
	return []string{"outputs/" + name} // a link to a project's own file is for the editor of whoever has it
}

// unlinked returns the report without the files that the answer links already.
func (l *loop) unlinked() *Report {
	if len(l.linked) == 0 {
		return l.report
	}
	report := *l.report
	report.Files = slices.DeleteFunc(slices.Clone(report.Files), func(f File) bool { return slices.Contains(l.linked, f.version) })
	return &report
}
