package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// limitHeapGrowth is for the commands that run in a pod with a memory limit. A small heap may double between
// collections, as usual in Go, and a large heap grows by less. GOMEMLIMIT would act only after the heap is
// fragmented, and would then collect all the time.
func limitHeapGrowth() {
	const garbage, leastPercent, mostPercent = 40 << 20, 15, 100
	if os.Getenv("GOGC") != "" {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(sample[0].Value.Uint64(), 1)
	debug.SetGCPercent(int(min(max(garbage*100/live, leastPercent), mostPercent)))
	runtime.AddCleanup(new(*int), func(struct{}) { limitHeapGrowth() }, struct{}{}) // again after the next collection
}
