package load

import (
	"slices"
	"sync"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
)

// bucketLength is the resolution in time of a recording that has buckets.
const bucketLength = 250 * time.Millisecond

// Buckets is the Results that sums requests up by the time at which they were sent. Its size does not depend on the
// rate.
type Buckets struct {
	// Emit gets a bucket as soon as all of its requests have ended.
	Emit func(start time.Time, bucket record.Bucket)

	mu sync.Mutex
	// open holds the buckets that have not been emitted, oldest first.
	open []*openBucket
}

type openBucket struct {
	record.Bucket
	start    time.Time
	inFlight int
}

// Sent implements Results.
func (b *Buckets) Sent(at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.open) == 0 || at.Sub(b.open[len(b.open)-1].start) >= bucketLength {
		b.open = append(b.open, &openBucket{start: at})
		b.emitComplete()
	}
	b.open[len(b.open)-1].inFlight++
}

// Ended implements Results.
func (b *Buckets) Ended(sent time.Time, sample record.Sample) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bucket := range slices.Backward(b.open) {
		if !sent.Before(bucket.start) {
			bucket.inFlight--
			bucket.Add(sent.Sub(bucket.start), sample)
			break
		}
	}
	b.emitComplete()
}

// emitComplete keeps the newest bucket, which may get more requests.
func (b *Buckets) emitComplete() {
	newest := b.open[len(b.open)-1]
	b.open = slices.DeleteFunc(b.open, func(bucket *openBucket) bool {
		complete := bucket != newest && bucket.inFlight == 0
		if complete {
			b.Emit(bucket.start, bucket.Bucket)
		}
		return complete
	})
}

// Flush emits the remaining buckets. Call it after the schedule has ended.
func (b *Buckets) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bucket := range b.open {
		b.Emit(bucket.start, bucket.Bucket)
	}
	b.open = nil
}
