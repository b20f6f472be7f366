package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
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
	file, err := readSettingsFile(source.File)
	if err != nil {
		return nil, err
	}
	settings, env := koanf.New("."), newEnvironment(source.Environ)
	lay(settings, file.tree)
	variables, err := env.layOver(settings, file.text)
	if err != nil {
		return nil, err
	}
	flags := layer{"listen": source.Flags.Listen, "data_dir": source.Flags.DataDir}
	maps.DeleteFunc(flags, func(_ string, value any) bool { return value == "" })
	lay(settings, flags)

	c, err := build(settings.Raw(), env, source.Flags.Upstream)
	if err != nil {
		return nil, blame(err, variables)
	}
	c.File, c.SHA256 = source.File, file.sha256
	return c, nil
}

// lay puts a layer on top of settings: maps merge, and all else replaces.
func lay(settings *koanf.Koanf, l layer) { _ = settings.Load(l, nil) } // Read cannot fail

// A layer is a tree of settings, and a koanf.Provider of it.
type layer map[string]any

func (l layer) Read() (map[string]any, error) { return l, nil }
func (l layer) ReadBytes() ([]byte, error)    { return nil, errors.ErrUnsupported }

func build(tree map[string]any, env environment, upstreamFlag string) (*Config, error) {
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
	c.PublicURL = strings.TrimRight(c.PublicURL, "/")
	c.Sandbox.PoolSize = min(c.Sandbox.PoolSize, c.Sandbox.Max)
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, c.resolveUpstreams(upstreamFlag, env)
}

type settingsFile struct {
	tree   layer
	text   []byte // in UTF-8
	sha256 string // of the file as it is saved
}

func readSettingsFile(path string) (settingsFile, error) {
	if path == "" {
		return settingsFile{}, nil
	}
	data, err := readFile(path, maxFileSize)
	if err != nil {
		return settingsFile{}, fault(path, "cannot be read (%v); check --config, or write a file with toolgate init", err)
	}
	text := ToUTF8(data)
	tree, err := parseYAML(text)
	if err != nil {
		return settingsFile{}, fault(path, "is not valid YAML: %s", explainYAML(err, text))
	}
	fields, ok := tree.(map[string]any)
	if !ok && tree != nil {
		return settingsFile{}, fault(path, "must hold settings, as in listen: 127.0.0.1:8686")
	}
	return settingsFile{fields, text, fmt.Sprintf("%x", sha256.Sum256(data))}, nil
}
