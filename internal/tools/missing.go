package tools

import (
	"context"
	"encoding/json"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"toolgate/internal/config"
	"toolgate/internal/tool"
)

// maxWarnings bounds the names that a model can have the proxy remember and log.
const maxWarnings = 100

var (
	noModule = regexp.MustCompile(`ModuleNotFoundError: No module named '(\w{1,64})'|Missing optional dependency '([\w-]{1,64})'|Import (\w{1,64})\W+ failed`)
	noIndex  = regexp.MustCompile(`(?s)Retrying \(Retry.*No matching distribution found for (\w[\w.-]{0,63})|python3?: No module named (pip)\b`)
)

// missingPackages turns Python's and pip's bare errors into what the model and the operator can act on.
type missingPackages struct {
	sandbox  config.Sandbox
	programs []string
	log      *slog.Logger

	mu     sync.Mutex
	warned []string
}

func (m *missingPackages) explained(run tool.Func[tool.Result]) tool.Func[tool.Result] {
	return func(ctx context.Context, env *tool.Env, args json.RawMessage) (tool.Result, error) {
		result, err := run(ctx, env, args)
		if err != nil || env.FromCode {
			return result, err
		}
		next := "Nothing can be installed from here: do without it, or tell the user that the operator can add it with `toolgate sandbox install`."
		name := firstGroup(noIndex, result.Text)
		if name == "" {
			name = firstGroup(noModule, result.Text)
			if hasNetwork(m.sandbox) || len(env.Profile.Policy.Egress) > 0 {
				next = "Try pip install."
			}
		}
		if name != "" {
			result.Note("%s is not installed. %s %s", name, m.inventory(), next)
			m.warn(name)
		}
		return result, nil
	}
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return strings.Join(match[1:], "")
	}
	return ""
}

func (m *missingPackages) inventory() string {
	if _, packages := tool.SplitPackages(m.programs); len(packages) > 0 {
		return "Python has its standard library and " + strings.Join(packages, ", ") + "."
	}
	return "Python has its standard library, but none of the usual packages."
}

func (m *missingPackages) warn(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.warned) < maxWarnings && !slices.Contains(m.warned, name) {
		m.warned = append(m.warned, name)
		m.log.Warn("a model wanted a Python package that the sandbox lacks; add the usual ones with `toolgate sandbox install`, "+
			"or others with `toolgate sandbox install PACKAGE`", "wanted", name)
	}
}
