package config

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/knadh/koanf/v2"
)

const envPrefix = "TOOLGATE_"

// notSettings matches the variable that names the file, and those that
// Kubernetes sets for a service called toolgate.
var notSettings = regexp.MustCompile(`^TOOLGATE_(CONFIG|([A-Z0-9]+_)*(SERVICE_HOST|PORT)(_[A-Z0-9]+)*)$`)

// A variable is one setting that comes from the environment.
type variable struct{ name, place string }

// layOver sets the variables that are settings, wholes before their parts, and returns
// them. One that is no setting is an error, unless the file uses it as ${NAME}.
func (env environment) layOver(settings *koanf.Koanf, file []byte) ([]variable, error) {
	var variables []variable
	for _, name := range slices.Sorted(maps.Keys(env)) {
		path, ours := strings.CutPrefix(name, envPrefix)
		if !ours || notSettings.MatchString(name) {
			continue
		}
		v := variable{name: name}
		tree, err := v.nest(reflect.TypeFor[document](), strings.Split(path, "__"), env[name], settings.Raw())
		if err == nil {
			variables = append(variables, v)
			lay(settings, tree.(map[string]any))
		} else if !bytes.Contains(file, []byte("${"+name+"}")) {
			return nil, err
		}
	}
	return variables, nil
}

// nest returns the tree that sets the value at path within a setting of type t,
// and notes its place. below is what that setting holds so far, and may be edited.
func (v *variable) nest(t reflect.Type, path []string, value string, below any) (any, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if len(path) == 0 {
		return v.leaf(t, value)
	}
	name := strings.ToLower(path[0])
	switch t.Kind() {
	case reflect.Slice:
		return v.nestItem(t.Elem(), path, value, below)
	case reflect.Map:
		t = t.Elem()
		if t.Kind() == reflect.String {
			name = path[0] // a header or a variable keeps its letter case
		}
	case reflect.Struct:
		field, known := settingsOf(t)[name]
		if !known {
			return nil, fault(v.name, "is not a setting; did you mean %s? Two underscores separate the levels",
				join(v.place, nearestPath(name, t)))
		}
		t = shapeOf(field)
	default:
		return nil, fault(v.name, "is not a setting; %s has no parts", v.place)
	}
	v.place = join(v.place, name)
	fields, _ := below.(map[string]any)
	tree, err := v.nest(t, path[1:], value, fields[name])
	return map[string]any{name: tree}, err
}

// nestItem returns the whole list with one item changed, since koanf replaces lists.
func (v *variable) nestItem(t reflect.Type, path []string, value string, below any) (any, error) {
	i, err := strconv.ParseUint(path[0], 10, 16)
	if err != nil {
		return nil, fault(v.name, "names no item of the list %s; number its items from 0", v.place)
	}
	v.place = item(v.place, int(i))
	items, _ := below.([]any)
	items = append(items, make([]any, max(int(i)+1-len(items), 0))...)
	tree, err := v.nest(t, path[1:], value, items[i])
	merged := koanf.New(".")
	lay(merged, layer{"item": items[i]})
	lay(merged, layer{"item": tree})
	items[i] = merged.Raw()["item"]
	return items, err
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
			if trimmed := strings.TrimSpace(word); trimmed != "" {
				items = append(items, trimmed)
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

// blame adds the variable that set the faulty value, if one did.
func blame(err error, variables []variable) error {
	if e, ok := errors.AsType[*Error](err); ok {
		for _, v := range slices.Backward(variables) {
			if rest, ok := strings.CutPrefix(e.Place, v.place); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return fault(e.Place, "%s (set by %s)", e.Problem, v.name)
			}
		}
	}
	return err
}
