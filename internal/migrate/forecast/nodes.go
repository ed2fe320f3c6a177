package forecast

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/migrate/check"
	"github.com/spotchaos/spotchaos/internal/say"
)

// market is one machine type in one zone. The cloud runs out of a market as a whole.
type market struct{ machineType, zone string }

type node struct {
	market
	name string
	// lastRoom and lastMarketRoom are set if the pods need a new node after the loss of this one, or of its market.
	lastRoom, lastMarketRoom bool
}

// spotNodes is where the pods run, or would run.
type spotNodes struct {
	all    []node
	byName map[string]int
	// drawn remembers the hits of pods whose nodes are not known.
	drawn map[spread]hitCounts
	seed  uint64
}

func newSpotNodes(all []node, seed uint64) *spotNodes {
	n := &spotNodes{all, map[string]int{}, map[spread]hitCounts{}, seed}
	for i, each := range all {
		n.byName[each.name] = i
	}
	return n
}

func (n *spotNodes) markets() int {
	return len(sets.New(lists.Map(n.all, func(each node) market { return each.market })...))
}

func (n *spotNodes) zones() int {
	return len(sets.New(lists.Map(n.all, func(each node) string { return each.zone })...))
}

// machineTypes leaves out the nodes that have none.
func (n *spotNodes) machineTypes() []string {
	return sets.List(sets.New(lists.Map(n.all, func(each node) string { return each.machineType })...).Delete(""))
}

// findNodes takes the spot nodes. A cluster that has none is taken as if its nodes were spot nodes.
func (f *forecaster) findNodes() *spotNodes {
	workers := lists.Where(f.Set.Cluster.Nodes.Sorted(), func(n *snapshot.Node) bool { return !n.ControlPlane() })
	for _, pool := range f.Pools {
		workers = append(workers, pool.Nodes(f.cloud)...)
	}
	chosen, source := lists.Where(workers, func(n *snapshot.Node) bool { return provider.Identify(n).Spot }),
		"the spot nodes of the input"
	if len(chosen) == 0 {
		chosen, source = workers, "the nodes of the input, as if they were spot nodes"
	}
	all := f.describe(chosen, workers)
	if len(all) == 0 {
		source = "assumed, with 4 cores each; set --node-pool"
		const coresEach, mostInZone = 4, 300
		inZone := min(math.Ceil(sum(f.all, func(w check.Workload) float64 { return w.CPUCores })/coresEach/3), mostInZone)
		for i := range 3 * max(len(f.MachineTypes), 2, int(inZone)) {
			all = append(all, node{market: market{zone: fmt.Sprint(i % 3)}, name: fmt.Sprint(i)})
		}
	}
	if len(f.MachineTypes) > 0 {
		inZone := map[string]int{}
		for i := range all {
			all[i].machineType = f.MachineTypes[inZone[all[i].zone]%len(f.MachineTypes)]
			inZone[all[i].zone]++
		}
	}
	nodes := newSpotNodes(all, f.Input.Seed)
	f.assume("Spot nodes", fmt.Sprintf("%s of %s in %s", say.Count(len(all), "node"),
		say.Count(max(len(nodes.machineTypes()), 1), "machine type"), say.Count(nodes.zones(), "zone")), source)
	return nodes
}

// describe compares only the sums of requests and of room. `spotchaos capacity` gives the exact answer.
func (f *forecaster) describe(chosen, workers []*snapshot.Node) []node {
	roomOf := func(n *snapshot.Node) check.Demand { return check.DemandOf(n.Allocatable) }
	var spare check.Demand
	for _, n := range workers {
		spare.Add(roomOf(n))
	}
	for _, w := range f.all {
		spare.Add(check.Demand{CPUCores: -w.CPUCores, MemoryGiB: -w.MemoryGiB})
	}
	marketRoom, marketSize := map[market]check.Demand{}, map[market]int{}
	for _, n := range chosen {
		m := market{n.MachineType(), n.Zone()}
		room := marketRoom[m]
		room.Add(roomOf(n))
		marketRoom[m], marketSize[m] = room, marketSize[m]+1
	}
	needsNode := func(lost check.Demand, nodes int) bool {
		return nodes == len(workers) || (lost != check.Demand{} && (lost.CPUCores > spare.CPUCores ||
			lost.MemoryGiB > spare.MemoryGiB))
	}
	return lists.Map(chosen, func(n *snapshot.Node) node {
		m := market{n.MachineType(), n.Zone()}
		return node{m, n.Name, needsNode(roomOf(n), 1), needsNode(marketRoom[m], marketSize[m])}
	})
}

// withAnotherType gives every second node of each zone a new machine type.
func (n *spotNodes) withAnotherType() *spotNodes {
	all, seen := slices.Clone(n.all), map[market]int{}
	for i, each := range all {
		if seen[each.market]++; seen[each.market]%2 == 0 {
			all[i].machineType += "+"
		}
	}
	return newSpotNodes(all, n.seed)
}

// withAnotherZone moves every second node to a new zone.
func (n *spotNodes) withAnotherZone() *spotNodes {
	all := slices.Clone(n.all)
	for i := 1; i < len(all); i += 2 {
		all[i].zone += "+"
	}
	return newSpotNodes(all, n.seed)
}

// hit is the loss of one node or one market, as one Service feels it.
type hit struct {
	pods             int
	isMarket, noRoom bool
}

// hitCounts says how many nodes and markets there are whose loss would be each hit.
type hitCounts map[hit]float64

func (e hitCounts) add(nodes []node, placement []int, weight float64) {
	onNode, inMarket := map[int]int{}, map[market]hit{}
	for _, i := range placement {
		onNode[i]++
		inMarket[nodes[i].market] = hit{inMarket[nodes[i].market].pods + 1, true, nodes[i].lastMarketRoom}
	}
	for i, pods := range onNode {
		e[hit{pods, false, nodes[i].lastRoom}] += weight
	}
	for _, h := range inMarket {
		e[h] += weight
	}
}

// spread is pods whose nodes are not known.
type spread struct {
	pods                       int
	apartOnNodes, apartInZones bool
	inOneZone                  bool
}

// hitCountsOf takes the nodes that the pods have now, if they are all known.
func (n *spotNodes) hitCountsOf(s spread, names []string) hitCounts {
	if known := lists.Where(names, func(name string) bool {
		_, found := n.byName[name]
		return found
	}); len(known) == s.pods {
		e := hitCounts{}
		e.add(n.all, lists.Map(known, func(name string) int { return n.byName[name] }), 1)
		return e
	}
	if n.drawn[s] == nil {
		const work, mostDraws = 2_000_000, 4000
		random, draws := rand.New(rand.NewPCG(n.seed, 1)), min(max(work/(s.pods*len(n.all)), 1), mostDraws)
		n.drawn[s] = hitCounts{}
		for range draws {
			n.drawn[s].add(n.all, n.place(s, random), 1/float64(draws))
		}
	}
	return n.drawn[s]
}

// place gives each pod a random node among those that its spread allows.
func (n *spotNodes) place(s spread, random *rand.Rand) (placement []int) {
	onNode, inZone := make([]int, len(n.all)), map[string]int{}
	zone := n.all[random.IntN(len(n.all))].zone
	crowding := func(i int) int {
		if s.inOneZone && n.all[i].zone != zone {
			return math.MaxInt
		}
		return either(s.apartInZones, inZone[n.all[i].zone]*s.pods, 0) + either(s.apartOnNodes, onNode[i], 0)
	}
	for range s.pods {
		i := slices.MinFunc(random.Perm(len(n.all)), func(a, b int) int { return cmp.Compare(crowding(a), crowding(b)) })
		placement, onNode[i], inZone[n.all[i].zone] = append(placement, i), onNode[i]+1, inZone[n.all[i].zone]+1
	}
	return placement
}
