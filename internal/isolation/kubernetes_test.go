package isolation

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/config"
)

func TestSettingsThatAPodCannotKeepAreRefused(t *testing.T) {
	dir := t.TempDir()
	// Should a check be missing, the back end finds no cluster.
	t.Setenv("KUBECONFIG", filepath.Join(dir, "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	file := filepath.Join(dir, "pod.yaml")
	if err := os.WriteFile(file, []byte("spec:\n  hostPID: true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	template := func(setting string) func(*config.Config) {
		return func(c *config.Config) { c.Sandbox.Kubernetes.PodTemplate = setting }
	}
	for want, change := range map[string]func(*config.Config){
		"cannot mount its folders": func(c *config.Config) { c.Profiles["chat"].Workspace.Mount = dir },
		"policy.egress":            func(c *config.Config) { c.Sandbox.Network = "bridge" },
		"hyphens":                  func(c *config.Config) { c.Sandbox.Kubernetes.Namespace = "../default" },
		`"hostNetwork"`:            template("spec: {hostNetwork: true}"),
		`"hostPID"`:                template(file),
		"missing.yaml":             template(filepath.Join(dir, "missing.yaml")),
	} {
		cfg := config.Default()
		cfg.Sandbox.Backend = "kubernetes"
		change(cfg)
		_, err := Try(t.Context(), cfg, slog.New(slog.DiscardHandler))
		if _, ours := errors.AsType[*config.Error](err); !ours || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault in the settings about %s", err, want)
		}
	}
}
