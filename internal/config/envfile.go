package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	assignment = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:'([^']*)'|"((?:[^"\\]|\\.)*)"|(.*))`)
	escaped    = regexp.MustCompile("\\\\([\"\\\\`$])")
	lineEnd    = regexp.MustCompile(`\r\n?`)
)

// EnvFile returns the path of the .env that goes with a config file.
func EnvFile(configFile string) string { return filepath.Join(filepath.Dir(configFile), ".env") }

// ReadEnvFile returns the variables of a .env, or none if there is no such file.
// It reads values as systemd's EnvironmentFile does: in either kind of quotes or
// bare, with nothing expanded. Libraries for .env files expand a $.
func ReadEnvFile(path string) (map[string]string, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil // a folder of that name is most likely Python's virtual environment
	}
	data, err := readFile(path, MiB)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w); run as the user that serves", path, err)
	}
	variables := map[string]string{}
	for _, m := range assignment.FindAllStringSubmatch(lineEnd.ReplaceAllString(string(ToUTF8(data)), "\n"), -1) {
		variables[m[1]] = m[2] + escaped.ReplaceAllString(m[3], "$1") + strings.TrimSpace(m[4])
	}
	return variables, nil
}
