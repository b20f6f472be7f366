// Package native makes sandboxes from Linux namespaces, with nothing installed.
//
// A sandbox is the running program, started again. This package's init
// function recognises such a start, and builds the sandbox or serves as its
// guest without ever reaching main. So any program or test that imports the
// package can make sandboxes, provided that its other packages' init functions
// do no harm there and leave the standard streams alone.
package native

import "toolgate/sandbox"

// Options configure the back end.
type Options struct {
	Limits sandbox.Limits
	// Hide lists host paths that no sandbox may see, even if they lie within a
	// program folder. They need not exist yet.
	Hide []string
	// Packages is a host folder that sandboxes have, read-only, as sandbox.Packages.
	// It need not exist.
	Packages string
}
