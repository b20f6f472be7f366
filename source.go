// Package toolgate is the root of the module. The program is in cmd/proxy.
package toolgate

import "embed"

// GuestSource is the part of this module that makes up a sandbox's guest. With
// it, a program built from source can compile a guest for containers long after the
// checkout has gone. It is here because only the root can embed go.mod.
//
//go:embed go.mod go.sum sandbox/guest sandbox/internal/charset sandbox/internal/wire sandbox/internal/relay sandbox/internal/guestmain
var GuestSource embed.FS
