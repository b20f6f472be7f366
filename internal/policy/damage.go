package policy

import (
	"path"
	"slices"
	"strings"
)

var (
	systemFolders = strings.Fields("/bin /boot /dev /etc /lib /lib32 /lib64 /proc /sbin /sys /usr")
	harmlessFiles = strings.Fields("/dev/null /dev/zero /dev/full /dev/stdout /dev/stderr /dev/tty /dev/fd /dev/shm /dev/tcp /dev/udp /proc/self/fd")
	scratchAreas  = []string{workspace, home, "/tmp", "/var/tmp", "/dev/shm"}
)

// damage denies writing to the system, and changing whole trees that are not the model's own.
func (s *shell) damage(c command) Verdict {
	verdict := allowed
	for _, name := range written(c) {
		verdict = verdict.sterner(overwrite(s.locate(name)))
	}
	for _, name := range trees(c) {
		tree := treeOf(s.locate(name))
		if path.IsAbs(tree) && (tree == home || !within(tree, scratchAreas...)) {
			return deny("%s would change all of %s, which is outside the workspace", c.name, show(tree))
		}
	}
	return verdict
}

func overwrite(file string) Verdict {
	if within(file, systemFolders...) && !within(file, harmlessFiles...) {
		return deny("%s belongs to the system; write in the workspace or /tmp", show(file))
	}
	return allowed
}

// written returns the files that a well-known program changes.
func written(c command) []string {
	operands := c.operands()
	switch c.name {
	case "rm", "rmdir", "unlink", "shred", "tee", "mv", "mkdir":
		return operands
	case "truncate", "touch":
		return c.operands("-s", "-r", "--size", "--reference")
	case "chmod", "chown", "chgrp":
		return operands[min(1, len(operands)):]
	case "sed":
		if c.has("i", "--in-place") && len(operands) > 1 {
			return operands[len(operands)-1:]
		}
	case "cp", "install", "ln", "rsync":
		if folder, ok := c.value("-t", "--target-directory"); ok && c.name != "rsync" {
			return []string{folder}
		}
		if len(operands) > 1 {
			return operands[len(operands)-1:]
		}
	case "dd":
		if file := c.setting("of"); file != "" {
			return []string{file}
		}
	case "curl", "wget":
		if file, ok := outputFile(c); ok {
			return []string{file}
		}
	}
	return nil
}

// trees returns the paths that a command removes or changes together with all that is below them.
func trees(c command) []string {
	switch {
	case c.name == "rm" && c.has("rR", "--recursive"):
		return c.operands()
	case (c.name == "chmod" || c.name == "chown" || c.name == "chgrp") && c.has("R", "--recursive"):
		return written(c)
	case c.name == "rm" || c.name == "shred" || c.name == "mv":
		return slices.DeleteFunc(sources(c), func(name string) bool { return name != "/" && name != home && !isEverything(path.Base(name)) })
	}
	return nil
}

// sources returns what rm, shred or mv take away.
func sources(c command) []string {
	operands := c.operands("-t")
	if c.name == "mv" && len(operands) > 0 && !c.has("t", "--target-directory") {
		return operands[:len(operands)-1]
	}
	return operands
}

// treeOf returns the folder for a glob that matches all in it, and any other path as it is.
func treeOf(name string) string {
	for isEverything(path.Base(name)) {
		name = path.Dir(name)
	}
	return name
}

func isEverything(glob string) bool {
	return strings.Contains(glob, "*") && strings.Trim(glob, "*?.") == ""
}
