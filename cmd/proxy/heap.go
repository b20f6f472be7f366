package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// heapHeadroom is how much garbage may gather, on top of what GOGC allows.
const heapHeadroom = 24 << 20

// paceCollector suits the garbage collector to a server whose live heap is a
// few megabytes: at the usual pace it would run every hundred requests. A higher
// GOGC would also double what thousands of open streams take. So the collector
// is shown a block that is never touched, and therefore never resident.
//
// It first gives back what starting up has left behind. Call release at the end.
func paceCollector() (release func()) {
	debug.FreeOSMemory()
	var ballast []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, heapHeadroom)
	}
	return func() { runtime.KeepAlive(ballast) }
}
