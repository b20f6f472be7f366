package policy

import (
	"errors"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"toolgate/internal/config"
)

const workspace = "/workspace"

// A pathRule is one of deny_paths, as written and as an absolute glob.
type pathRule struct{ text, glob string }

// parsePathRule reads a glob much as .gitignore does: a bare name applies at
// any depth, and one with a slash starts at the workspace unless it is absolute.
func parsePathRule(text string) (pathRule, error) {
	glob := strings.TrimRight(text, "/")
	if glob == "" || !doublestar.ValidatePattern(glob) {
		return pathRule{}, errors.New(`use a glob such as "*.pem" or "secrets/**"`)
	}
	if !strings.Contains(glob, "/") {
		glob = "/**/" + glob
	}
	return pathRule{text, resolve(workspace, glob)}, nil
}

// Path judges a file tool's path by deny_paths, which also cover all that lies
// below a match. It cannot see symlinks: the guest applies DenyPaths after them.
func (p *Policy) Path(name string) Verdict {
	name = resolve(workspace, name)
	for _, rule := range p.paths {
		if doublestar.MatchUnvalidated(rule.glob, name) || doublestar.MatchUnvalidated(rule.glob+"/**", name) {
			return deny("the operator's rule %q puts this path off limits", rule.text)
		}
	}
	return allowed
}

// DenyPaths returns doublestar globs that match the absolute paths which Path denies.
func (p *Policy) DenyPaths() []string {
	var globs []string
	for _, rule := range p.paths {
		globs = append(globs, rule.glob, rule.glob+"/**")
	}
	return globs
}

// resolve makes name absolute and clean.
func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// within reports whether name is one of the folders or lies below one.
func within(name string, folders ...string) bool {
	for _, folder := range folders {
		if rest, ok := strings.CutPrefix(name, folder); ok && (rest == "" || rest[0] == '/') {
			return true
		}
	}
	return false
}

// Hides returns the test for deny_paths, which no route or link may reveal. Rules that do not compile hide all.
func Hides(c config.Policy) func(path string) bool {
	rules, err := New(c)
	return func(path string) bool { return err != nil || rules.Path(path).Decision == Deny }
}
