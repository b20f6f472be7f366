package policy

import (
	"slices"
	"strings"
)

var (
	findActions = setOf("-exec -execdir -ok -okdir")
	// findBroad holds the parts of an expression that leave it matching all files, or nearly.
	findBroad = setOf("-type -mindepth -maxdepth -depth -xdev -mount -print -print0 -delete")
)

// find judges each action as a command on what is found: ROOT/* if the
// expression picks everything, and otherwise some unknown file below ROOT.
func (s *shell) find(c command) string {
	args := c.args
	for len(args) > 0 && (args[0] == "-H" || args[0] == "-L" || args[0] == "-P") {
		args = args[1:]
	}
	end := indexOrEnd(args, func(arg string) bool { return isOption(arg) || arg == "(" || arg == "!" })
	roots, expression := args[:end], args[end:]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	var output strings.Builder
	for _, root := range roots {
		output.WriteString(s.findBelow(root, expression) + "\n")
	}
	return output.String()
}

func (s *shell) findBelow(root string, expression []string) (found string) {
	defer s.subshell()()
	found = root + "/*"
	for i := 0; i < len(expression) && s.spend(1); i++ {
		switch arg, rest := expression[i], expression[i+1:]; {
		case findActions[arg]:
			end := indexOrEnd(rest, func(arg string) bool { return arg == ";" || arg == "+" })
			s.run(s.fill(rest[:end], "{}", found))
			i += end + 1
		case arg == "-delete":
			s.run([]string{"rm", "-r", "--", found})
		case arg == "-name" && first(rest) == "*":
		case arg == "-type" && first(rest) != "f" && first(rest) != "d", isOption(arg) && !findBroad[arg]:
			found = root + "/" + unknown
		}
	}
	return found
}

func indexOrEnd(words []string, match func(string) bool) int {
	if i := slices.IndexFunc(words, match); i >= 0 {
		return i
	}
	return len(words)
}
