// Package guest is process 1 of every sandbox. It runs commands, Python, file
// operations and snapshots for the proxy at the other end of its standard streams.
//
// Tool code runs as the same user, so the guest defends itself: it cannot be
// traced or opened through /proc, it catches every signal, and it has made all
// its threads before a fork bomb can use up the pids. It runs only on Linux, and
// imports little because it is also built as a small program of its own.
package guest
