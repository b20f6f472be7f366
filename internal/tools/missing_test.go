package tools

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/tool"
)

func TestAMissingPackageComesWithWhatToDo(t *testing.T) {
	const noScipy = "ModuleNotFoundError: No module named 'scipy'"
	var log strings.Builder
	m := &missingPackages{programs: []string{"python3", "python3-pandas"}, log: slog.New(slog.NewTextHandler(&log, nil))}
	for _, c := range []struct {
		output string
		egress []string
		want   string
	}{
		{noScipy, nil, "scipy is not installed. Python has its standard library and pandas. Nothing can be installed"},
		{noScipy, []string{"example.com"}, "Try pip install."},
		{"Retrying (Retry(total=0))\nNo matching distribution found for scipy", []string{"example.com"}, "Nothing can be installed"},
	} {
		env := &tool.Env{Profile: config.DefaultProfile()}
		env.Profile.Policy.Egress = c.egress
		result, err := m.explained(func(context.Context, *tool.Env, json.RawMessage) (tool.Result, error) {
			return tool.Result{Text: c.output}, nil
		})(t.Context(), env, nil)
		if err != nil || !strings.Contains(result.Text, c.want) {
			t.Errorf("got %q, %v; want %q", result.Text, err, c.want)
		}
	}
	if warnings := strings.Count(log.String(), "wanted=scipy"); warnings != 1 {
		t.Errorf("the operator was warned %d times", warnings)
	}
}
