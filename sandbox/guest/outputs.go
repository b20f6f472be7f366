//go:build linux

package guest

import (
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	outputs = "outputs"
	// So many names are tried as scripts before one program runs, and so many bytes of each are read.
	maxScripts, maxScript = 32, 256 << 10
)

var makesOutputs = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(mkdir|makedirs)\b[^\n;&|]*\boutputs/?([^/\w]|$)|outputs/?['"]\)\.mkdir`)
})

// prepareOutputs makes the folder for a program that names it, or whose scripts
// do. A folder that was always there would litter mounted projects, and fail
// `mkdir outputs`, `git clone URL .` and `cat *`.
func (w *workspace) prepareOutputs(program string) {
	if !strings.Contains(program, outputs) {
		program = w.scriptsOf(program)
	}
	if strings.Contains(program, outputs) && !makesOutputs().MatchString(program) {
		_ = w.root.Mkdir(outputs, 0o755) // if it is not there after this, the program says so
	}
}

// scriptsOf joins the scripts that a program names or imports, and those that they do.
// It looks for each in the workspace, in the uploads and beside the scripts before it.
func (w *workspace) scriptsOf(program string) string {
	var all strings.Builder
	names, folders := appendScriptNames(nil, program), []string{".", "uploads"}
	for i := 0; i < len(names); i++ {
		for _, folder := range folders {
			name := path.Join(folder, strings.TrimPrefix(names[i], w.dir+"/"))
			if script := w.script(name); script != "" {
				all.WriteString(script + "\n")
				names, folders = appendScriptNames(names, script), append(folders, path.Dir(name))
				break
			}
		}
	}
	return all.String()
}

// script returns the start of a file that is one, or "".
func (w *workspace) script(name string) string {
	file, _, err := w.open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	if start, _ := io.ReadAll(io.LimitReader(file, 2)); isScript(name) || string(start) == "#!" {
		rest, _ := io.ReadAll(io.LimitReader(file, maxScript))
		return string(start) + string(rest)
	}
	return ""
}

func isScript(name string) bool {
	return slices.Contains([]string{".py", ".sh", ".js", ".mjs", ".rb", ".pl", ".R"}, path.Ext(name))
}

// appendScriptNames adds the words of a program that may be scripts, up to maxScripts in all.
func appendScriptNames(names []string, program string) []string {
	previous := ""
	for word := range strings.FieldsFuncSeq(program, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'(),;&|<>=`, r) }) {
		if previous == "import" || previous == "from" {
			word = strings.ReplaceAll(word, ".", "/") + ".py"
		}
		previous = word
		mayBe := isScript(word) || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "uploads/")
		if mayBe && len(names) < maxScripts && !slices.Contains(names, word) {
			names = append(names, word)
		}
	}
	return names
}
