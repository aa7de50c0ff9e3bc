package valkey

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/handover-dev/handover/services/internal/driver"
)

const (
	assignmentFormat = 1
	// sampleSize is how many of a shard's slots are recorded. All of them might not fit.
	sampleSize = 16
	// roomForNodes is the part of [driver.MaxAssignment] that the nodes' ids share.
	roomForNodes = 3000
)

// assignment is the source's place in the cluster when the swap began.
type assignment struct {
	Format int `json:"format"`
	// Node is the source's id, if the cluster listed it.
	Node string `json:"node,omitempty"`
	// Slots are some of its shard's, by which that is found whoever leads it. An empty source has none.
	Slots []int `json:"slots,omitempty"`
	// Copies is how many the shard must have in sync without the source.
	Copies int   `json:"copies"`
	Keys   int64 `json:"keys"`
	// Nodes has the beginning of each node's id but the twin's, with spaces between.
	Nodes string `json:"nodes"`
}

// assign records the source's place. The cluster lists at most one stranger, which is the source's own node.
func (t *topology) assign(swap driver.Swap, declaredCopies int) assignment {
	a := assignment{Format: assignmentFormat}
	var home *shard
	absent := 0
	if source := t.byName(swap.Source.Name); slices.Contains(t.members, source) {
		a.Node, home = source.id, t.shardOf(source)
	} else {
		// A primary that was failed over leaves no trace of its shard, except that this is a copy short.
		home, absent = slices.MinFunc(t.serving(), bySize), 1
		for _, n := range t.strangers {
			a.Node, home = n.id, cmp.Or(t.shardOf(t.byID(n.follows)), home)
		}
	}
	if home != nil && home.serves() {
		all := home.primary.slots.list()
		for some := range slices.Chunk(all, len(all)/sampleSize+1) {
			a.Slots = append(a.Slots, some[0])
		}
		a.Copies, a.Keys = cmp.Or(declaredCopies, home.regulars()+absent), home.primary.keys
	}

	ids := []string{a.Node}
	for _, s := range t.members {
		if s.name() != swap.Twin.Name && s.id != a.Node {
			ids = append(ids, s.id)
		}
	}
	width := min(8, max(1, roomForNodes/len(ids)-1))
	for i, id := range ids {
		ids[i] = id[:min(width, len(id))]
	}
	a.Nodes = strings.Join(ids, " ")
	return a
}

func parseAssignment(text string) (a assignment, err error) {
	if json.Unmarshal([]byte(text), &a) != nil || a.Format != assignmentFormat {
		return assignment{}, &driver.Fault{
			Reason: "UnknownAssignment", Message: "this blacklist-syncer cannot read the swap's record of what the source had",
			Remedy: "run the version that began the swap",
		}
	}
	return a, nil
}

// isNew reports whether a node is known to have joined since.
func (a assignment) isNew(id string) bool {
	return a.Nodes != "" && !slices.ContainsFunc(strings.Fields(a.Nodes), func(start string) bool { return strings.HasPrefix(id, start) })
}

// home returns the shard that owns most of the recorded slots, or nil if no primary that answers does.
func (a assignment) home(t *topology) *shard {
	return find(t.shards, func(sh *shard) bool { return 2*count(a.Slots, sh.primary.slots.contains) > len(a.Slots) })
}
