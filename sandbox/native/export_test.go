//go:build linux && (amd64 || arm64)

package native

import "testing"

// ShowAsProgramFolder makes sandboxes see a folder as they see /usr.
func ShowAsProgramFolder(t *testing.T, folder string) {
	before := shown
	shown = append([]string{folder}, shown...)
	t.Cleanup(func() { shown = before })
}
