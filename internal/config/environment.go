package config

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const envPrefix = "TOOLGATE_"

// environment is the process's variables, by name.
type environment map[string]string

func newEnvironment(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = strings.TrimRight(value, "\r\n") // left by an .env file from Windows, or by echo
	}
	return env
}

// notSettings matches the variable that names the file, and those that
// Kubernetes sets for a service called toolgate.
var notSettings = regexp.MustCompile(`^TOOLGATE_(CONFIG|([A-Z0-9]+_)*(SERVICE_HOST|PORT)(_[A-Z0-9]+)*)$`)

// A variable is one setting that comes from the environment.
type variable struct {
	name  string
	place string
	tree  map[string]any
}

// settings returns the variables that are settings, wholes before their parts.
// One that is no setting is an error, unless the file uses it as ${NAME}.
func (env environment) settings(file []byte) ([]variable, error) {
	var variables []variable
	for _, name := range slices.Sorted(maps.Keys(env)) {
		path, ours := strings.CutPrefix(name, envPrefix)
		if !ours || notSettings.MatchString(name) {
			continue
		}
		v := variable{name: name}
		tree, err := v.nest(reflect.TypeFor[document](), strings.Split(path, "__"), env[name])
		if err == nil {
			v.tree = tree.(map[string]any)
			variables = append(variables, v)
		} else if !bytes.Contains(file, []byte("${"+name+"}")) {
			return nil, err
		}
	}
	return variables, nil
}

// positions changes some items of a list, by index.
type positions map[int]any

// nest returns the tree that sets the value at path below a setting of type t.
func (v *variable) nest(t reflect.Type, path []string, value string) (any, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if len(path) == 0 {
		return v.leaf(t, value)
	}
	name := strings.ToLower(path[0])
	switch t.Kind() {
	case reflect.Slice:
		i, err := strconv.ParseUint(name, 10, 16)
		if err != nil {
			return nil, fault(v.name, "names no item of the list %s; number its items from 0", v.place)
		}
		v.place = item(v.place, int(i))
		tree, err := v.nest(t.Elem(), path[1:], value)
		return positions{int(i): tree}, err
	case reflect.Map:
		if t = t.Elem(); t.Kind() == reflect.String {
			name = path[0] // a header or a variable keeps its letter case
		}
	case reflect.Struct:
		known := settingsOf(t)
		if _, ok := known[name]; !ok {
			return nil, fault(v.name, "is not a setting; did you mean %s? Two underscores separate the levels",
				join(v.place, nearestPath(name, t)))
		}
		t = shapeOf(known[name])
	default:
		return nil, fault(v.name, "is not a setting; %s has no parts", v.place)
	}
	v.place = join(v.place, name)
	tree, err := v.nest(t, path[1:], value)
	return map[string]any{name: tree}, err
}

// nearestPath also looks one level down, as admin_token most likely means admin.token.
func nearestPath(name string, t reflect.Type) string {
	var paths []string
	for outer, field := range settingsOf(t) {
		paths = append(paths, outer)
		if field.Type.Kind() == reflect.Struct {
			for inner := range settingsOf(field.Type) {
				paths = append(paths, join(outer, inner))
			}
		}
	}
	slices.Sort(paths)
	return nearest(name, paths)
}

// leaf reads a list or a map as YAML. A list may leave out its brackets.
func (v *variable) leaf(t reflect.Type, value string) (any, error) {
	switch {
	case t.Kind() == reflect.Slice && !strings.HasPrefix(value, "["):
		items := []any{}
		for word := range strings.SplitSeq(value, ",") {
			if word = strings.TrimSpace(word); word != "" {
				items = append(items, word)
			}
		}
		return items, nil
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map, t.Kind() == reflect.Struct && len(settingsOf(t)) > 0:
		tree, err := parseYAML([]byte(value))
		if err != nil {
			return nil, fault(v.name, "is not valid YAML: %v", err)
		}
		return tree, nil
	}
	return value, nil
}

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// expand replaces each ${NAME} in one of the file's values. $${ stands for ${.
func (d *decoder) expand(place, text string) (_ string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		value, failure := d.lookUp(place, strings.Trim(match, "${}"))
		err = cmp.Or(err, failure)
		return value
	})
	return text, err
}

func (d *decoder) lookUp(place, name string) (string, error) {
	value, set := d.environment[name]
	switch {
	case name == "":
		return "", fault(place, "has a ${ that is not of the form ${NAME}; write $${ to keep it as text")
	case LooksSecret(name) && strings.HasSuffix(place, ".instructions"):
		return "", fault(place, "would put ${%s}, which looks like a secret, into every prompt; remove it", name)
	case !set:
		return "", fault(place, "uses ${%s}, which is not set; set it in the environment, or write $${%[1]s} to keep it as text", name)
	case LooksSecret(name) && !strings.HasPrefix(place, "sandbox.env."):
		d.secrets = append(d.secrets, value)
	}
	return value, nil
}

// absolute resolves a path against the working folder, or against home after a tilde.
func (env environment) absolute(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := env.home()
		return filepath.Join(home, path[1:]), err
	}
	return filepath.Abs(path)
}

func (env environment) home() (string, error) {
	if home := env["HOME"]; home != "" {
		return home, nil
	}
	return os.UserHomeDir()
}

// stateDir returns where this system keeps a program's state for its user.
func (env environment) stateDir() string {
	switch {
	case filepath.IsAbs(env["XDG_STATE_HOME"]):
		return filepath.Join(env["XDG_STATE_HOME"], "toolgate")
	case runtime.GOOS == "windows":
		return filepath.Join(cmp.Or(env["LOCALAPPDATA"], "~/AppData/Local"), "toolgate")
	case runtime.GOOS == "darwin":
		return "~/Library/Application Support/toolgate"
	default:
		return "~/.local/state/toolgate"
	}
}
