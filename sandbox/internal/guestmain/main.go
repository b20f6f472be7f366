//go:build linux

// Guestmain is the guest as a program of its own, to be copied into containers.
//
//	guest                    serves on its standard streams
//	guest relayed            serves through a pod's relay
//	guest relay ADDRESS...   is that relay
package main

import (
	"fmt"
	"os"

	"toolgate/sandbox/guest"
	"toolgate/sandbox/internal/relay"
)

func main() {
	switch {
	case len(os.Args) == 1:
		guest.Main()
	case os.Args[1] == "relayed":
		must(relay.Join())
		guest.Main()
	default:
		must(relay.Run(os.Args[2:]))
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
