package policy

import (
	"slices"
	"strings"
)

// alwaysConfirm asks about what is allowed but hard to take back. No rule lifts it.
func (s *shell) alwaysConfirm(c command) Verdict {
	switch c.name {
	case "git":
		return s.git(c)
	case "rm", "shred":
		return s.wipe(c.operands())
	case "rsync":
		if c.has("", "--delete") {
			return s.wipe(written(c))
		}
	}
	for _, name := range emptied(c) {
		s.empties(s.locate(name))
	}
	return allowed
}

func (s *shell) wipe(names []string) Verdict {
	for _, name := range names {
		// After a cd to somewhere unknown, "everything here" may be the workspace.
		tree := treeOf(s.locate(name))
		if name != "" && (tree == workspace || tree == s.dir && s.dir == unknown) {
			return ask("this wipes the workspace")
		}
	}
	return allowed
}

// emptied returns the files that a command cuts to nothing.
func emptied(c command) []string {
	switch c.name {
	case "truncate":
		if size, ok := c.value("-s", "--size"); ok && strings.Trim(size, "<0KMGTiBkmg") == "" {
			return written(c)
		}
	case "cp":
		if first(c.operands()) == "/dev/null" {
			return written(c)
		}
	case "dd":
		if c.setting("if") == "/dev/null" {
			return written(c)
		}
	}
	return nil
}

func (s *shell) git(c command) Verdict {
	options, rest := c.split("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
	if len(rest) == 0 {
		return allowed
	}
	sub := command{rest[0], rest[1:]}
	for _, option := range options.args {
		if alias, ok := strings.CutPrefix(option, "alias."+sub.name+"="); ok {
			s.script(strings.TrimPrefix("git "+alias, "git !") + " " + strings.Join(sub.args, " "))
		}
	}
	refspec := func(mark string) bool {
		return slices.ContainsFunc(sub.operands(), func(ref string) bool { return len(ref) > 1 && strings.HasPrefix(ref, mark) })
	}
	switch {
	case sub.name == "push" && (sub.has("f", "--force-with-lease", "--mirror") || refspec("+")):
		return ask("a force-push overwrites history on the remote")
	case sub.name == "push" && (sub.has("d", "--delete", "--prune") || refspec(":")):
		return ask("this push deletes a branch or tag on the remote")
	case sub.name == "clean" && sub.has("f", "--force") && sub.has("x") && !sub.has("n", "--dry-run"):
		return ask("this wipes every file that git does not track")
	}
	return allowed
}
