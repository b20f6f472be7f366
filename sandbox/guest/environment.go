//go:build linux

package guest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// defaults keep programs from waiting for a person, from colouring their
// output, and from starting a thread for each of the host's cores. They let pip
// install into the home folder.
var defaults = environment{
	"PATH":                          "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	"LC_CTYPE":                      "C.UTF-8", // LANG would have every program load eleven more files
	"TERM":                          "dumb",
	"NO_COLOR":                      "1",
	"PAGER":                         "cat",
	"GIT_PAGER":                     "cat",
	"GIT_EDITOR":                    "true",
	"GIT_TERMINAL_PROMPT":           "0",
	"MPLBACKEND":                    "Agg",
	"OMP_NUM_THREADS":               "1",
	"PIP_BREAK_SYSTEM_PACKAGES":     "1",
	"PIP_DISABLE_PIP_VERSION_CHECK": "1",
	"PIP_NO_CACHE_DIR":              "1",
	"PYTHONUNBUFFERED":              "1",
	"PYTHONDONTWRITEBYTECODE":       "1",
}

// What a model is told about, if it is installed.
var (
	notablePrograms = strings.Fields("bash python3 pip git node npm go cargo gcc make curl wget jq rg sqlite3")
	notablePackages = strings.Fields("numpy pandas matplotlib scipy openpyxl requests")
)

const home = "/tmp/home"

type environment map[string]string

// newEnvironment layers the defaults, the image's variables and the configured
// ones. The image's HOME is passed over, because its root is read-only.
func newEnvironment(configured map[string]string) environment {
	env := maps.Clone(defaults)
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	env["HOME"] = home
	env["PATH"] += ":" + home + "/.local/bin"
	maps.Copy(env, configured)
	if env["LANG"] != "" && configured["LC_CTYPE"] == "" {
		delete(env, "LC_CTYPE") // it would override the locale that was chosen
	}
	return env
}

func (e environment) pairs() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// find returns the path of a program, or "".
func (e environment) find(program string) string {
	for _, dir := range filepath.SplitList(e["PATH"]) {
		if path := filepath.Join(dir, program); filepath.IsAbs(path) && unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}

func (e environment) programs() (found []string) {
	for _, program := range notablePrograms {
		if e.find(program) != "" {
			found = append(found, program)
		}
	}
	if python := e.find("python3"); python != "" {
		found = append(found, packagesOf(python)...)
	}
	return found
}

// packagesOf looks where an interpreter's packages are usually kept, which is
// far quicker than asking it.
func packagesOf(python string) (found []string) {
	prefix := filepath.Dir(filepath.Dir(python))
	dirs, _ := filepath.Glob(prefix + "/lib/python3*/site-packages")
	if python == "/usr/bin/python3" { // Debian's
		local, _ := filepath.Glob("/usr/local/lib/python3*/dist-packages")
		dirs = slices.Concat(dirs, local, []string{"/usr/lib/python3/dist-packages"})
	}
	for _, name := range notablePackages {
		if slices.ContainsFunc(dirs, func(dir string) bool { return unix.Access(dir+"/"+name, unix.R_OK) == nil }) {
			found = append(found, "python3-"+name)
		}
	}
	return found
}
