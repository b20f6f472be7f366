//go:build !linux || !(amd64 || arm64)

package native

import (
	"fmt"
	"runtime"

	"toolgate/sandbox"
)

// New fails here: there are no namespaces to be had.
func New(Options) (sandbox.Backend, error) {
	return nil, fmt.Errorf("the native sandbox needs Linux on amd64 or arm64, and this is %s/%s; start Docker or Podman instead",
		runtime.GOOS, runtime.GOARCH)
}
