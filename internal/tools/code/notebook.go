package code

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"toolgate/internal/tool"
)

// maxCommands bounds the shell policy's work for one cell. A line makes one or two.
const maxCommands = 400

// A cell is code as it was written for a notebook, turned into plain Python.
type cell struct {
	python   string   // with the same line numbers
	commands []string // that it hands to the shell
}

var (
	// escape matches a line such as "!ls", "names = !ls" or "%pip install x".
	escape = regexp.MustCompile(`(?s)^([ \t]*)(?:([\w., ]+=[ \t]*)?!(.*)|(%%?\w+)[ \t]*(.*))$`)
	// expansion matches what the kernel may replace with a value of Python's.
	expansion = regexp.MustCompile(`(^|[^$])\{[A-Za-z_][^{}]*\}`)
	// options matches those that %time and %timeit take before their statement.
	options = regexp.MustCompile(`^(-[nrp] ?\d+ +|-[a-z] +)*`)
)

// translate rewrites the escapes and magics that begin a statement.
func translate(source string) (cell, error) {
	var c cell
	var python strings.Builder
	for source != "" {
		line := firstLine(source)
		match := escape.FindStringSubmatch(strings.TrimRight(line, "\r\n"))
		if match == nil {
			line = firstStatement(source)
			python.WriteString(line)
			source = source[len(line):]
			continue
		}
		source = source[len(line):]
		indent, target, command, magic, argument := match[1], match[2], match[3], match[4], strings.TrimSpace(match[5])
		var statement string
		switch magic {
		case "":
			statement = target + c.shell(command, true, target != "")
		case "%%bash", "%%sh":
			statement, source = c.shell(source, false, false), ""
		case "%pip":
			statement = c.shell("pip "+argument, true, false)
		case "%ls", "%cat", "%mkdir", "%pwd":
			statement = c.shell(magic[1:]+" "+argument, true, false)
		case "%cd":
			statement = fmt.Sprintf(`__import__("os").chdir(%s)`, literal(strings.Trim(argument, `"'`)))
		case "%time", "%timeit":
			statement = options.ReplaceAllString(argument, "")
		case "%matplotlib", "%config", "%load_ext", "%reload_ext", "%autoreload", "%precision", "%%time", "%%timeit", "%%capture":
			statement = "pass"
		default:
			return cell{}, tool.Invalid("%s is a magic of IPython's that is not known here; write it in plain Python, or as a ! line", magic)
		}
		python.WriteString(indent + statement + strings.Repeat("\n", strings.Count(line, "\n")))
	}
	if len(c.commands) > maxCommands {
		return cell{}, tool.Invalid("a cell may have %d shell lines; use a loop, or %%%%bash", maxCommands/2)
	}
	c.python = python.String()
	return c, nil
}

// shell returns the call that runs a command. The policy gets the command both
// as it is, and with a value that it cannot know wherever Python may put one.
// The kernel has it judged once more, with the values and the folder that it runs with.
func (c *cell) shell(command string, expand, capture bool) string {
	c.commands = append(c.commands, command)
	if expanded := expansion.ReplaceAllString(command, "$1$${value}"); expand && expanded != command {
		c.commands = append(c.commands, expanded)
	}
	truth := map[bool]string{true: "True", false: "False"}
	return fmt.Sprintf("__shell__(%s, %s, %s)", literal(command), truth[expand], truth[capture])
}

// literal writes a string as JSON does, which Python reads alike.
func literal(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

// firstLine returns a line with its ending, and those that a backslash joins to it.
func firstLine(source string) string {
	length := 0
	for line := range strings.Lines(source) {
		length += len(line)
		if !strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) {
			break
		}
	}
	return source[:length]
}

// firstStatement returns Python up to the first line end that is in no string and no brackets.
func firstStatement(source string) string {
	depth, quote := 0, ""
	for i := 0; i < len(source); i++ {
		switch b, rest := source[i], source[i:]; {
		case b == '\\':
			i++
		case quote != "" && strings.HasPrefix(rest, quote):
			i += len(quote) - 1
			quote = ""
		case quote != "":
		case strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, `'''`):
			quote = rest[:3]
			i += 2
		case b == '"' || b == '\'':
			quote = rest[:1]
		case b == '#':
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment) - 1
		case b == '(' || b == '[' || b == '{':
			depth++
		case b == ')' || b == ']' || b == '}':
			depth--
		case b == '\n' && depth <= 0:
			return source[:i+1]
		}
	}
	return source
}
