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
	tuneCollector(func(live int64) { debug.SetGCPercent(int(min(max(garbage*100/live, leastPercent), mostPercent))) })
}

// tuneHeapForManifests collects a small heap seldom, because reading manifests makes far more garbage than it keeps.
// A large heap is collected more often than usual, and grows only by half.
func tuneHeapForManifests() {
	const percent, leastLimit = 200, 680 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		tuneCollector(func(live int64) {
			debug.SetGCPercent(percent)
			debug.SetMemoryLimit(max(leastLimit, live*3/2))
		})
	}
}

// tuneCollector calls tune now and after each collection, unless the user has set GOGC.
func tuneCollector(tune func(liveBytes int64)) {
	if os.Getenv("GOGC") != "" {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	tune(max(int64(sample[0].Value.Uint64()), 1))
	runtime.AddCleanup(new(*int), tuneCollector, tune)
}
