package judge_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/judge"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
)

const (
	maxRecovery = 10.0
	runEnds     = 40.0
)

// randomDrill makes a drill, and works out from the story alone, not from its events, whether it ought to pass.
func randomDrill(random *rand.Rand) (s *script, sound bool) {
	victims, survivors := 1+random.IntN(4), random.IntN(2)
	s = newScript(replicaSet, victims, survivors)
	s.header.Objectives.MaxRecovery = limit(maxRecovery)
	s.take(false)

	// The victims go one after another, each once the last is back, or all at once.
	inTurn := random.IntN(2) == 0
	sound = survivors > 0 || (inTurn && victims > 1)
	type event struct {
		at float64
		do func()
	}
	var events []event
	now := 1.0
	for i := range victims {
		evicted, name := now, fmt.Sprint("new-", i)
		created := evicted + 0.1
		events = append(events, event{evicted, func() { s.evict(evicted, fmt.Sprint("old-", i)) }})
		if random.IntN(5) == 0 {
			born := created
			events = append(events, event{born, func() { s.create(born, "rejected-"+name, "n2") }},
				event{born + 0.1, func() { s.exit(born+0.1, "rejected-"+name, corev1.PodFailed, 1) }})
			created += 0.2
		}
		events = append(events, event{created, func() { s.create(created, name, "n2") }})
		ready := evicted + 1 + 5*random.Float64()
		if random.IntN(8) == 0 {
			ready, sound = evicted+maxRecovery+1+60*random.Float64(), false
		}
		if ready < runEnds-3 {
			events = append(events, event{ready, func() { s.ready(ready, name, true) }})
		}
		if inTurn {
			now = min(ready, evicted+6) + 0.5
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return int((a.at - b.at) * 1e6) })
	for _, e := range events {
		e.do()
	}
	s.end(runEnds, result.EndedTimeout)
	return s, sound
}

// distort changes a recording as a real one can be changed. It reports false for a shuffle that no watch would deliver.
func distort(random *rand.Rand, s *script) (entries []record.Entry, possible bool) {
	s.sort()
	s.lag(0.05*random.Float64(), 0.05*random.Float64())
	mayBreak := []record.Watch{record.Pods, record.Slices}
	if busy := 20 * random.Float64(); random.IntN(4) == 0 {
		s.lag(busy, busy*random.Float64())
		mayBreak = mayBreak[1:] // a break of the pods' watch can hide all that shows its lag
	}
	for _, watch := range mayBreak {
		if from := 30 * random.Float64() * random.Float64(); random.IntN(2) == 0 {
			s.blind(watch, from, from+(runEnds-from)*random.Float64(), []record.Missed{record.Late, record.Lost}[random.IntN(2)])
		}
	}
	entries = s.recording()
	switch random.IntN(6) {
	case 0:
		lost := 1 + random.IntN(len(entries)-1)
		return slices.Delete(entries, lost, lost+1), true
	case 1:
		return entries[:1+random.IntN(len(entries)-1)], true
	case 2:
		tail := entries[len(s.initial)+2:]
		random.Shuffle(len(tail), func(i, j int) { tail[i], tail[j] = tail[j], tail[i] })
		return entries, true
	case 3:
		tail := entries[len(s.initial)+2 : len(entries)-1]
		random.Shuffle(len(tail), func(i, j int) {
			tail[i], tail[j] = tail[j], tail[i]
			tail[i].Seq, tail[j].Seq, tail[i].At, tail[j].At = tail[j].Seq, tail[i].Seq, tail[j].At, tail[i].At
		})
		return entries, false
	}
	return entries, true
}

var negativeTime = regexp.MustCompile(`"\w*(?:[^t]|[^A]t)[sS]econds":-|"(?:seconds|p50|p95|p99|max)":-`)

func TestNoOrderOrLossOfEventsGivesANegativeTimeADoublePairOrAFalsePass(t *testing.T) {
	verdicts := map[result.Verdict]int{}
	for seed := range uint64(1200) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, sound := randomDrill(random)
		if whole := s.judge(); (whole.Verdict == result.Pass) != sound {
			t.Fatalf("seed %d: the whole recording gives %s (%s), but sound is %v", seed, whole.Verdict, whole.Reason, sound)
		}
		entries, possible := distort(random, s)
		res := judge.Judge(timeline.Of(entries)).Result
		verdicts[res.Verdict]++

		encoded, err := json.Marshal(res)
		if err != nil || negativeTime.Match(encoded) {
			t.Fatalf("seed %d: %s in %s (%v)", seed, negativeTime.Find(encoded), encoded, err)
		}
		paired := map[string]bool{}
		for _, pod := range res.Pods {
			if pod.Replacement != nil && paired[pod.Replacement.UID] {
				t.Fatalf("seed %d: %s is paired twice", seed, pod.Replacement.UID)
			} else if pod.Replacement != nil {
				paired[pod.Replacement.UID] = true
			}
		}
		if possible && res.Verdict == result.Pass && !sound {
			t.Fatalf("seed %d: a false pass: %s", seed, encoded)
		}
		if possible && res.Verdict == result.Fail && sound {
			t.Fatalf("seed %d: a false fail: %s", seed, encoded)
		}
	}
	for _, verdict := range []result.Verdict{result.Pass, result.Fail, result.Inconclusive} {
		if verdicts[verdict] < 80 {
			t.Errorf("only %d runs ended %s, which is too few to show anything", verdicts[verdict], verdict)
		}
	}
}
