//go:build linux

package guest

import (
	"regexp"
	"strings"
	"sync"
)

const outputs = "outputs"

var makesOutputs = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(mkdir|makedirs)\b[^\n;&|]*\boutputs/?([^/\w]|$)|outputs/?['"]\)\.mkdir`)
})

// prepareOutputs makes the folder for a program that names it. A folder that was
// always there would litter mounted projects, and fail a plain `mkdir outputs`.
func (w *workspace) prepareOutputs(program string) {
	if strings.Contains(program, outputs) && !makesOutputs().MatchString(program) {
		_ = w.root.Mkdir(outputs, 0o755) // if it is not there after this, the program says so
	}
}
