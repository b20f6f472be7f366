package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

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
