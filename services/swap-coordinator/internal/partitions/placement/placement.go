// Package placement decides which logical ids hold each partition's replicas.
//
// It is rendezvous hashing with bounded loads. The result depends on nothing but the logical ids, their zones
// and capacities, and the resources: not on history, order or pod names. So a swap changes nothing in it.
package placement

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
)

// Slot is a place for replicas.
type Slot struct {
	LogicalID, Zone string
	// Capacity does not limit what it has no key for.
	Capacity map[string]int64
}

// Resource is what is to be placed.
type Resource struct {
	Name                 string
	Partitions, Replicas int
	Weights              map[string]int64
}

// Placement has, for each partition of each resource, the logical ids that are to hold it.
// The first is to lead. There are fewer than the resource's replicas only if no more fit.
type Placement map[string][][]string

// slack lets a slot have a tenth more than the mean. With none, one slot's coming or going would shift replicas among all the others.
const slack = 1.1

// Place puts a partition's replicas in as many zones as capacity allows, and within that spreads each resource evenly.
func Place(slots []Slot, resources []Resource) Placement {
	slots = slices.SortedFunc(slices.Values(slots), func(a, b Slot) int { return cmp.Compare(a.LogicalID, b.LogicalID) })
	bins, zones := make([]bin, len(slots)), map[string]int{}
	for i, slot := range slots {
		if _, known := zones[slot.Zone]; !known {
			zones[slot.Zone] = len(zones)
		}
		bins[i] = bin{id: slot.LogicalID, seed: hash(slot.LogicalID), zone: zones[slot.Zone], free: maps.Clone(slot.Capacity)}
	}
	placement := Placement{}
	for _, resource := range slices.SortedFunc(slices.Values(resources), func(a, b Resource) int { return cmp.Compare(a.Name, b.Name) }) {
		placement[resource.Name] = place(bins, len(zones), resource)
	}
	return placement
}

type bin struct {
	id   string
	seed uint64
	zone int
	free map[string]int64
	// load and room count replicas of the resource that is being placed.
	load, room int
}

// place gives every partition its first replica before any has a second, so that leaders are spread too, and none goes without.
func place(bins []bin, zones int, resource Resource) [][]string {
	for i := range bins {
		bins[i].load, bins[i].room = 0, bins[i].fits(resource)
	}
	chosen, placed := make([][]int, resource.Partitions), make([][]string, resource.Partitions)
	seed, inZone := hash(resource.Name), make([]int, zones)
	for round := 1; round <= min(resource.Replicas, len(bins)); round++ {
		mean := float64(round*resource.Partitions) / float64(len(bins))
		share := max(int(mean*slack), (round*resource.Partitions+len(bins)-1)/len(bins))
		for number, taken := range chosen {
			clear(inZone)
			for _, i := range taken {
				inZone[bins[i].zone]++
			}
			if best := pick(bins, mix(seed+uint64(number)), taken, inZone, share); best >= 0 {
				bins[best].load++
				chosen[number], placed[number] = append(taken, best), append(placed[number], bins[best].id)
			}
		}
	}
	for _, b := range bins {
		for key := range b.free {
			b.free[key] -= int64(b.load) * resource.Weights[key]
		}
	}
	return placed
}

// pick prefers the zone with the fewest of the partition's replicas, then the slot least over its share, then the highest score.
func pick(bins []bin, partition uint64, taken, inZone []int, share int) int {
	best, bestCrowd, bestExcess, bestScore := -1, 0, 0, uint64(0)
	for i := range bins {
		b := &bins[i]
		crowd, excess, score := inZone[b.zone], max(0, b.load+1-share), mix(partition^b.seed)
		better := best < 0 || crowd < bestCrowd || crowd == bestCrowd && (excess < bestExcess || excess == bestExcess && score > bestScore)
		if better && b.load < b.room && !slices.Contains(taken, i) {
			best, bestCrowd, bestExcess, bestScore = i, crowd, excess, score
		}
	}
	return best
}

func (b bin) fits(resource Resource) int {
	room := int64(resource.Partitions)
	for key, free := range b.free {
		if weight := resource.Weights[key]; weight > 0 {
			room = min(room, free/weight)
		}
	}
	return int(room)
}

// Changing hash or mix would move every replica of every cluster.

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return mix(h.Sum64())
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
