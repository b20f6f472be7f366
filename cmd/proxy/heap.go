package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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
		afterEachCollection(limitGarbage)
	}
	return func() { runtime.KeepAlive(ballast) }
}

// limitGarbage keeps large requests from being matched by as much garbage. Their
// bytes hold no pointers and cost a collection nothing, so they earn it no delay.
func limitGarbage() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	live, scanned := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	debug.SetGCPercent(int(min(max(100*(2*heapHeadroom+4*scanned)/max(live, 1), 10), 100)))
}

func afterEachCollection(do func()) {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		do()
		afterEachCollection(do)
	}, struct{}{})
}
