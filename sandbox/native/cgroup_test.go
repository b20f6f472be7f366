//go:build linux && (amd64 || arm64)

package native

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFindCgroups(t *testing.T) {
	for name, c := range map[string]struct {
		membership string
		folders    map[string]string // with their cgroup.subtree_control
		want       cgroups
	}{
		"v1 with joined controllers": {
			"5:cpu,cpuacct:/a\n4:memory:/b\n3:pids:/\n0::/\n",
			map[string]string{"cpu/a": "", "memory/b": "", "pids": ""},
			cgroups{"cpu": "cpu/a", "memory": "memory/b", "pids": "pids"},
		},
		"v1 without pids": {"4:memory:/\n", map[string]string{"memory": ""}, nil},
		"v2, delegated": {
			"0::/service/toolgate-proxy\n",
			map[string]string{".": "cpu memory pids", "service": "cpu io memory pids", "service/toolgate-proxy": ""},
			cgroups{"cpu": "service", "memory": "service", "pids": "service"},
		},
		"v2, a desktop user's": {
			"0::/user/terminal\n",
			map[string]string{".": "cpu memory pids", "user": "memory pids", "user/terminal": ""},
			cgroups{"memory": "user", "pids": "user"},
		},
		"v2, in a scope that systemd keeps": {
			"0::/user.slice/session-1.scope\n",
			map[string]string{".": "cpu memory pids", "user.slice": "cpu memory pids", "user.slice/session-1.scope": ""},
			nil,
		},
		"v2, in a service that has too few controllers": {
			"0::/system.slice/a.service/toolgate-proxy\n",
			map[string]string{".": "memory pids", "system.slice": "memory pids", "system.slice/a.service": "pids", "system.slice/a.service/toolgate-proxy": ""},
			nil,
		},
		"v2, not ours": {"0::/session\n", map[string]string{".": "cpu memory pids"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			root, files := t.TempDir(), fstest.MapFS{}
			for folder, control := range c.folders {
				files[filepath.Join(folder, "cgroup.procs")] = &fstest.MapFile{}
				files[filepath.Join(folder, "cgroup.controllers")] = &fstest.MapFile{Data: []byte(control)}
				files[filepath.Join(folder, "cgroup.subtree_control")] = &fstest.MapFile{Data: []byte(control)}
			}
			if err := os.CopyFS(root, files); err != nil {
				t.Fatal(err)
			}
			got := findCgroupsIn(root, c.membership)
			for controller, folder := range got {
				got[controller] = strings.TrimPrefix(folder, root+"/")
			}
			if !maps.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}
