//go:build linux

// Guestmain is the guest as a program of its own, to be copied into containers.
package main

import "toolgate/sandbox/guest"

func main() { guest.Main() }
