package tool

import (
	"fmt"
	"strings"
	"time"

	"toolgate/sandbox"
)

// noteRoom is kept free in a result for what a tool has to say about it.
const noteRoom = 320

// MaxOutput is how many bytes of output fit a result without its being cut.
func (e *Env) MaxOutput() int { return max(e.ResultLimit-noteRoom, 1) }

// Path names a place in the workspace, under the profile's deny_paths.
func (e *Env) Path(name string) sandbox.Path {
	return sandbox.Path{Name: name, Deny: e.Policy.DenyPaths()}
}

// ResultOf words what a program did within the time that it was given.
func ResultOf(out sandbox.Output, timeout time.Duration) Result {
	result := Result{Text: out.Text, ExitStatus: &out.ExitStatus}
	switch {
	case out.TimedOut:
		result.Outcome = TimedOut
		result.Note("Timed out after %s and was killed. Do not repeat it as it is: do less, or run it in the background.", timeout)
	case out.ExitStatus != 0:
		result.Outcome = Failed
		result.Note("exit status %d", out.ExitStatus)
	}
	if out.Encoding != "" {
		result.NoteEncoding(out.Encoding)
	}
	if out.Limit != "" {
		result.Note("It ran into the sandbox's %s limit.", out.Limit)
	}
	if out.Reset {
		result.Note("Python was restarted: earlier variables are gone.")
	}
	return result
}

// Note adds a remark, on a line of its own and in brackets.
func (r *Result) Note(format string, args ...any) {
	if r.Text != "" && !strings.HasSuffix(r.Text, "\n") {
		r.Text += "\n"
	}
	r.Text += "[" + fmt.Sprintf(format, args...) + "]"
}

// NoteEncoding names the encoding that Text was converted from.
func (r *Result) NoteEncoding(name string) {
	r.Note("Decoded from %s, which its bytes suggest; it is not UTF-8.", name)
}

// SplitPackages parts the programs of a sandbox from its Python packages.
func SplitPackages(all []string) (programs, packages []string) {
	for _, name := range all {
		if module, ok := strings.CutPrefix(name, "python3-"); ok {
			packages = append(packages, module)
		} else {
			programs = append(programs, name)
		}
	}
	return programs, packages
}

// Uploads is the folder of the files that users send.
const Uploads = "uploads"

// UploadsIn returns the source of a program's output, if the program names the
// uploads folder. What a program really reads can't be known.
func UploadsIn(program string) Source {
	if strings.Contains(program, Uploads) {
		return Source{FromFile, Uploads + "/"}
	}
	return Source{}
}
