// Package guestbin supplies the guest as a static Linux program.
//
// A release is built with the tag embedguest after `go generate`, and carries
// the guests. Any other build carries their source, and compiles on first use.
package guestbin

//go:generate env CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -trimpath "-ldflags=-s -w" -o bin/guest-amd64 ../guestmain
//go:generate env CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build -trimpath "-ldflags=-s -w" -o bin/guest-arm64 ../guestmain
