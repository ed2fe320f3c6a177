package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// limitHeapGrowth is for the commands that run in a pod with a memory limit.
// It lets a small heap double between collections, as Go does, and a large one grow by less.
// A memory limit would not do: it acts only once garbage has left holes in the heap, and then collects without pause.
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
