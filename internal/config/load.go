package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"
)

const maxFileSize = 32 * MiB

// Source says where settings come from.
type Source struct {
	File    string   // "" for none
	Environ []string // as os.Environ returns it
	Flags   Flags
}

// Flags are the settings that the command line can give. Empty ones are not given.
type Flags struct {
	Upstream string // a base URL, which replaces the configured upstreams
	Listen   string
	DataDir  string
}

// document is the top level of the settings. Profiles and keys wait until what
// they are laid over is known.
type document struct {
	Config
	ProfileEntries map[string]deferred `koanf:"profiles"`
	KeyEntries     []deferred          `koanf:"keys"`
}

// shapeOf returns the type that describes a setting's parts.
func shapeOf(field reflect.StructField) reflect.Type {
	switch field.Name {
	case "ProfileEntries":
		return reflect.TypeFor[map[string]Profile]()
	case "KeyEntries":
		return reflect.TypeFor[[]keyEntry]()
	}
	return field.Type
}

// Load reads, merges and checks the settings. Every error is an *Error.
func Load(source Source) (*Config, error) {
	data, file, err := readFile(source.File)
	if err != nil {
		return nil, err
	}
	env := newEnvironment(source.Environ)
	variables, err := env.settings(data)
	if err != nil {
		return nil, err
	}
	layers := []layer{file}
	for _, v := range variables {
		layers = append(layers, v.tree)
	}
	settings := koanf.New(".")
	for _, l := range append(layers, source.Flags.layer()) {
		if err := settings.Load(l, nil, koanf.WithMergeFunc(mergeMaps)); err != nil {
			return nil, err
		}
	}
	c, err := build(settings.Raw(), env, source.Flags)
	if err != nil {
		return nil, blame(err, variables)
	}
	if source.File != "" {
		sum := sha256.Sum256(data)
		c.File, c.SHA256 = source.File, hex.EncodeToString(sum[:])
	}
	return c, nil
}

func build(tree map[string]any, env environment, flags Flags) (*Config, error) {
	d := &decoder{environment: env}
	doc := document{Config: *Default()}
	err := d.decode("", tree, &doc)
	if err != nil {
		return nil, err
	}
	c := new(doc.Config)
	if c.Profiles, err = d.profiles(doc.ProfileEntries); err != nil {
		return nil, err
	}
	if err := c.checkTeams(); err != nil {
		return nil, err
	}
	if c.Keys, err = d.keys(c, doc.KeyEntries); err != nil {
		return nil, err
	}
	c.secrets = d.secrets
	if c.DataDir, err = env.absolute(cmp.Or(c.DataDir, env.stateDir())); err != nil {
		return nil, fault("data_dir", "cannot be worked out (%v); set it, or pass --data-dir", err)
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, c.settleUpstreams(flags.Upstream, env)
}

func readFile(path string) ([]byte, layer, error) {
	if path == "" {
		return nil, nil, nil
	}
	data, err := readAtMost(path, maxFileSize)
	if err != nil {
		return nil, nil, fault(path, "cannot be read (%v); check --config, or write a file with toolgate init", err)
	}
	tree, err := parseYAML(data)
	if err != nil {
		return nil, nil, fault(path, "is not valid YAML: %s", explainYAML(err, data))
	}
	settings, ok := tree.(map[string]any)
	if !ok && tree != nil {
		return nil, nil, fault(path, "must hold settings, as in listen: 127.0.0.1:8686")
	}
	return data, settings, nil
}

func readAtMost(path string, limit Size) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if Size(len(data)) > limit {
		return nil, errors.New("it is larger than " + limit.String())
	}
	return data, err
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

// A layer is a tree of settings, and a koanf.Provider of it.
type layer map[string]any

func (l layer) Read() (map[string]any, error) { return l, nil }
func (l layer) ReadBytes() ([]byte, error)    { return nil, errors.ErrUnsupported }

func (f Flags) layer() layer {
	l := layer{"listen": f.Listen, "data_dir": f.DataDir}
	maps.DeleteFunc(l, func(_ string, value any) bool { return value == "" })
	return l
}

func mergeMaps(upper, lower map[string]any) error {
	for name, value := range upper {
		lower[name] = merge(value, lower[name])
	}
	return nil
}

func merge(upper, lower any) any {
	switch upper := upper.(type) {
	case map[string]any:
		merged, ok := lower.(map[string]any)
		if !ok {
			merged = map[string]any{}
		}
		_ = mergeMaps(upper, merged)
		return merged
	case positions:
		list, _ := lower.([]any)
		for i, value := range upper {
			list = append(list, make([]any, max(i+1-len(list), 0))...)
			list[i] = merge(value, list[i])
		}
		return list
	}
	return upper
}
