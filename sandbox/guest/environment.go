//go:build linux

package guest

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// defaults keep programs from waiting for a person, from colouring their
// output, and from starting a thread for each of the host's cores. They let pip
// install for the user.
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
	"PIP_RETRIES":                   "2",
	"PYTHONUNBUFFERED":              "1",
	"PYTHONDONTWRITEBYTECODE":       "1",
}

// What a model is told about, if it is installed. Packages go by the names that import them.
var (
	notablePrograms = strings.Fields("bash python3 pip git node npm go cargo gcc make curl wget jq rg sqlite3")
	notablePackages = strings.Fields("numpy pandas matplotlib scipy openpyxl docx pptx pypdf reportlab requests")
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
	env["PYTHONUSERBASE"] = cmp.Or(configured["PYTHONUSERBASE"], home+"/.local")
	env["PATH"] += ":" + env["PYTHONUSERBASE"] + "/bin"
	if unix.Access(wire.Packages+"/bin/python3", unix.X_OK) == nil {
		env["PATH"] = wire.Packages + "/bin:" + env["PATH"]
	}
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
	var dirs []string
	if real, err := filepath.EvalSymlinks(python); err == nil && strings.HasPrefix(python, wire.Packages) {
		dirs, python = []string{wire.Packages + "/packages"}, real
	}
	own, _ := filepath.Glob(filepath.Dir(filepath.Dir(python)) + "/lib/python3*/site-packages")
	dirs = append(dirs, own...)
	if strings.HasPrefix(python, "/usr/bin/") { // Debian's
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
