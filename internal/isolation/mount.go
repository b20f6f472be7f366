package isolation

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"toolgate/internal/config"
	"toolgate/sandbox"
	"toolgate/sandbox/kubernetes"
)

// CheckMount refuses a host folder that is, holds or lies within a secret.
func CheckMount(cfg *config.Config, mount string) error {
	_, err := safeFolder(cfg, mount)
	return err
}

// safeFolder returns the real path of a folder that may be mounted.
func safeFolder(cfg *config.Config, mount string) (string, error) {
	if cfg.Sandbox.Backend == "kubernetes" {
		return "", refusal("is %s, but %v; remove it, and upload the files to the session", mount, kubernetes.ErrNoMounts)
	}
	folder := resolve(mount)
	for _, s := range secretsNear(cfg, folder) {
		// A link within the mount could be replaced, so its place counts as well as its target.
		for _, path := range []string{resolve(s.path), filepath.Join(resolve(filepath.Dir(s.path)), filepath.Base(s.path))} {
			if relation := relate(folder, path); relation != "" {
				return "", refusal("%s %s %s %s; mount a folder that has only the work in it", mount, relation, s.what, s.path)
			}
		}
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", refusal("%s is not a folder that this user can reach; create it, or correct the path", mount)
	}
	return folder, nil
}

func refusal(format string, args ...any) error {
	return &config.Error{Place: "workspace.mount", Problem: fmt.Sprintf(format, args...)}
}

func relate(folder, path string) string {
	switch holds, within := contains(folder, path), contains(path, folder); {
	case holds && within:
		return "is"
	case holds:
		return "holds"
	case within:
		return "lies within"
	}
	return ""
}

// contains compares identities as well as names, for file systems that ignore case.
func contains(outer, inner string) bool {
	outerInfo, _ := os.Stat(outer)
	for ; inner != outer; inner = filepath.Dir(inner) {
		if info, err := os.Stat(inner); err == nil && outerInfo != nil && os.SameFile(info, outerInfo) {
			break
		}
		if inner == filepath.Dir(inner) {
			return false
		}
	}
	return true
}

// resolve makes a path absolute, and follows links for as far as it exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	missing := ""
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(target, missing)
		}
		missing = filepath.Join(filepath.Base(path), missing)
	}
	return filepath.Join(path, missing)
}

// mounts lists the distinct mounts of all profiles and keys.
func mounts(cfg *config.Config) []config.Workspace {
	found := map[config.Workspace]bool{}
	for _, profile := range cfg.AllProfiles() {
		found[profile.Workspace] = true
	}
	maps.DeleteFunc(found, func(w config.Workspace, _ bool) bool { return w.Mount == "" })
	return slices.SortedFunc(maps.Keys(found), func(a, b config.Workspace) int { return strings.Compare(a.Mount, b.Mount) })
}

// CheckMounts applies CheckMount to every profile and key.
func CheckMounts(cfg *config.Config) error {
	for _, workspace := range mounts(cfg) {
		if err := CheckMount(cfg, workspace.Mount); err != nil {
			return err
		}
	}
	return nil
}

// tryMounts finds at start the mounts that the back end cannot make.
func tryMounts(ctx context.Context, pool *sandbox.Pool, cfg *config.Config) error {
	const session = "trial of a mount"
	for _, workspace := range mounts(cfg) {
		_, _, err := pool.Acquire(ctx, sandbox.Claim{Session: session, Mount: workspace.Mount, ReadOnly: workspace.ReadOnly})
		if err != nil {
			return fmt.Errorf("trying workspace.mount: %w", err)
		}
		pool.Discard(session)
	}
	return nil
}

// guarded checks a mount at every start, since keys come and go and links change.
type guarded struct {
	sandbox.Backend
	cfg *config.Config
}

func (g guarded) Start(ctx context.Context, spec sandbox.Spec) (_ sandbox.Process, err error) {
	if spec.Mount != "" {
		if spec.Mount, err = safeFolder(g.cfg, spec.Mount); err != nil {
			return nil, err
		}
	}
	return g.Backend.Start(ctx, spec)
}
