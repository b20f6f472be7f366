package isolation

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"toolgate/internal/config"
	"toolgate/sandbox"
	"toolgate/sandbox/kubernetes"
)

const maxTemplateSize = config.MiB

var namespaceName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$`)

func openKubernetes(ctx context.Context, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	s := cfg.Sandbox
	if hasNetwork(s) {
		return nil, &config.Error{Place: "sandbox.network", Problem: "names a network, which a pod may not have; set it to none, and list hosts in policy.egress"}
	}
	if !namespaceName.MatchString(s.Kubernetes.Namespace) {
		return nil, &config.Error{Place: "sandbox.kubernetes.namespace", Problem: fmt.Sprintf("is %q; use up to 63 small letters, digits and hyphens", s.Kubernetes.Namespace)}
	}
	template, err := readTemplate(s.Kubernetes.PodTemplate)
	if err != nil {
		return nil, &config.Error{Place: "sandbox.kubernetes.pod_template", Problem: "cannot be used: " + err.Error()}
	}
	backend, err := kubernetes.New(ctx, kubernetes.Options{
		Namespace: s.Kubernetes.Namespace, Image: s.Image, Runtime: s.Runtime, Template: template, Limits: limits(s), Log: log,
	})
	if err != nil {
		return nil, err
	}
	return newPool(ctx, backend, cfg, log)
}

// readTemplate takes the setting for a manifest if it could be one, and else for a path.
func readTemplate(setting string) (kubernetes.Template, error) {
	if setting == "" || strings.ContainsAny(setting, "\n{") {
		return kubernetes.ParseTemplate([]byte(setting))
	}
	file, err := os.Open(setting)
	if err != nil {
		return kubernetes.Template{}, err
	}
	defer file.Close()
	manifest, err := io.ReadAll(io.LimitReader(file, int64(maxTemplateSize)+1))
	if err != nil {
		return kubernetes.Template{}, err
	}
	if config.Size(len(manifest)) > maxTemplateSize {
		return kubernetes.Template{}, fmt.Errorf("%s is larger than %s", setting, maxTemplateSize)
	}
	return kubernetes.ParseTemplate(manifest)
}
