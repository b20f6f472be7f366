//go:build linux && (amd64 || arm64)

package native

import (
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func TestCureFitsTheHost(t *testing.T) {
	for _, c := range []struct {
		file, content string
		fault         error
		want          string
	}{
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", unix.EACCES, "deploy/apparmor/toolgate"},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", unix.EPERM, "unprivileged_userns_clone=1"},
		{".dockerenv", "", unix.EPERM, "systempaths=unconfined"},
		{"other", "", unix.ENOSYS, "Linux 5.12"},
	} {
		if got := cure(c.fault, fstest.MapFS{c.file: {Data: []byte(c.content)}}, false); !strings.Contains(got, c.want) {
			t.Errorf("with %s the cure is %q, want it to say %q", c.file, got, c.want)
		}
	}
}
