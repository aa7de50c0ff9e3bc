package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func slots(n, zones int) (all []Slot) {
	for i := range n {
		all = append(all, Slot{LogicalID: fmt.Sprint("db-", i), Zone: fmt.Sprint("z", i%zones)})
	}
	return all
}

// A release that placed otherwise would move the data of every cluster.
func TestPlacementNeverChanges(t *testing.T) {
	placed := Place(slots(6, 3), []Resource{{Name: "orders", Partitions: 12, Replicas: 3}})
	require.Equal(t, "[[db-2 db-0 db-1] [db-5 db-4 db-0] [db-4 db-0 db-2] [db-5 db-1 db-3]]", fmt.Sprint(placed["orders"][:4]))
}

func TestRandomClusters(t *testing.T) {
	for seed := range uint64(300) {
		chance := rand.New(rand.NewPCG(seed, 0))
		zones := 1 + chance.IntN(4)
		all, limited := slots(1+chance.IntN(12), zones), seed%2 == 0
		for i := range all {
			if limited {
				all[i].Capacity = map[string]int64{"DISK": chance.Int64N(100)}
			}
		}
		var resources []Resource
		for _, name := range []string{"a", "b"} {
			resources = append(resources, Resource{Name: name, Partitions: 1 + chance.IntN(30), Replicas: chance.IntN(5), Weights: map[string]int64{"DISK": chance.Int64N(5), "CPU": 1}})
		}
		placed := Place(all, resources)

		used := map[string]int64{}
		for _, resource := range resources {
			for _, ids := range placed[resource.Name] {
				require.Len(t, slices.Compact(slices.Sorted(slices.Values(ids))), len(ids), "seed %d: one slot has two replicas", seed)
				inZone := map[string]bool{}
				for _, slot := range all {
					if slices.Contains(ids, slot.LogicalID) {
						used[slot.LogicalID] += resource.Weights["DISK"]
						inZone[slot.Zone] = true
					}
				}
				if !limited {
					require.Len(t, ids, min(resource.Replicas, len(all)), "seed %d", seed)
					require.Len(t, inZone, min(len(ids), zones), "seed %d: the zones of %s", seed, ids)
				}
			}
		}
		for _, slot := range all {
			require.True(t, !limited || used[slot.LogicalID] <= slot.Capacity["DISK"], "seed %d: %s is over its capacity", seed, slot.LogicalID)
		}

		chance.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		slices.Reverse(resources)
		require.Equal(t, placed, Place(all, resources), "seed %d: the order matters", seed)
	}
}

func TestAFullZoneGivesWayToReplication(t *testing.T) {
	all := slots(4, 3)
	all[1].Capacity = map[string]int64{"DISK": 0}
	for _, ids := range Place(all, []Resource{{Name: "a", Partitions: 8, Replicas: 3, Weights: map[string]int64{"DISK": 1}}})["a"] {
		require.ElementsMatch(t, []string{"db-0", "db-2", "db-3"}, ids)
	}
}

func TestItIsEvenAndMovesLittle(t *testing.T) {
	for _, members := range []int{6, 30, 90} {
		resources := []Resource{{Name: "a", Partitions: 50 * members, Replicas: 3}}
		before, after := Place(slots(members, 3), resources)["a"], Place(slots(members+1, 3), resources)["a"]
		replicas, leads, moved, needed := map[string]int{}, map[string]int{}, 0, 0
		for number, ids := range before {
			leads[ids[0]]++
			for _, id := range ids {
				replicas[id]++
			}
			for _, id := range after[number] {
				if id == fmt.Sprint("db-", members) {
					needed++
				}
				if !slices.Contains(ids, id) {
					moved++
				}
			}
		}
		t.Logf("%d members: %d to %d replicas each; a new one takes %d, and %d move", members,
			slices.Min(slices.Collect(maps.Values(replicas))), slices.Max(slices.Collect(maps.Values(replicas))), needed, moved)
		require.LessOrEqual(t, slices.Max(slices.Collect(maps.Values(replicas))), 165)
		require.LessOrEqual(t, slices.Max(slices.Collect(maps.Values(leads))), 55)
		require.Greater(t, needed, 75)
		require.Less(t, moved, 2*needed)
	}
}

// BenchmarkPlace places 10,000 partitions with 3 replicas on 200 members. The target is under a second.
func BenchmarkPlace(b *testing.B) {
	all := slots(200, 3)
	for i := range all {
		all[i].Capacity = map[string]int64{"DISK": 200}
	}
	for b.Loop() {
		Place(all, []Resource{{Name: "orders", Partitions: 10_000, Replicas: 3, Weights: map[string]int64{"DISK": 1}}})
	}
}
