package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const maxEnvFile = 1 << 20

func (c configFlag) envFile() string { return filepath.Join(filepath.Dir(c.Config), ".env") }

// adoptEnvFile sets the variables of the .env beside the config file that are not set yet, and counts them.
func (c configFlag) adoptEnvFile() (adopted int, err error) {
	if c.Config == "" {
		return 0, nil
	}
	text, err := readEnvFile(c.envFile())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("the config's .env cannot be read; run as the user that serves: %w", err)
	}
	for name, value := range parseEnvFile(text) {
		if _, set := os.LookupEnv(name); !set && os.Setenv(name, value) == nil {
			adopted++
		}
	}
	return adopted, nil
}

func readEnvFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fs.ErrNotExist // such as Python's virtual environment
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxEnvFile+1))
	if len(text) > maxEnvFile {
		return "", fmt.Errorf("%s is larger than 1MiB", path)
	}
	return string(text), err
}

var (
	assignment = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:'([^']*)'|"((?:[^"\\]|\\.)*)"|(.*))`)
	escaped    = regexp.MustCompile("\\\\([\"\\\\`$])")
)

// parseEnvFile reads values as systemd's EnvironmentFile does: in either kind of
// quotes or bare, with nothing expanded. Libraries for .env files expand a $.
func parseEnvFile(text string) map[string]string {
	variables := map[string]string{}
	for _, m := range assignment.FindAllStringSubmatch(strings.TrimPrefix(text, "\uFEFF"), -1) {
		variables[m[1]] = m[2] + escaped.ReplaceAllString(m[3], "$1") + strings.TrimSpace(m[4])
	}
	return variables
}
