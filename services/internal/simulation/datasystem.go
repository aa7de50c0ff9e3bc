package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
)

const (
	partitions        = 6
	replicationFactor = 3
	// proofReach is the longest that a proof can be acted on: the wait for
	// the answer, its life in the planner, and the wait for the resize.
	proofReach = 40 * time.Second
)

// owner is who made an entry in the exclusion list. The data system does not know; the rules do.
type owner int

const (
	nobody owner = iota
	handover
	someoneElse
	// unclear is someone else, at a moment when no look at the list could tell their entry from Handover's.
	unclear
	// late is Handover, in a pass that was overtaken. The pass must take the entry back.
	late
)

func (o owner) isOthers() bool { return o == someoneElse || o == unclear }

// dataSystem is a model of a replicated store, whose members are the pods of all StatefulSets.
type dataSystem struct {
	world *world
	// inTurn means that it has no exclusion list and empties one member at a time, as JetStream does.
	inTurn bool
	// identity is "" for one that reports none, and so has no lock.
	identity string
	// frozen means that no data moves.
	frozen bool
	// abortIn names the call, "drain" or "prove", that is next to end the operation.
	abortIn string
	members []*member
	list    map[string]owner
}

type member struct {
	name   string
	volume types.UID
	holds  []int
	// aside means that it is given no data until it has taken another's place. Until then its copies are staged.
	aside  bool
	staged []int
	// disowned means that it was swapped out when its DataCluster was deleted.
	disowned bool
	// spare is a server outside all StatefulSets.
	spare bool
	down  bool
	// Proofs ask to keep the volumes of one that is suspect, with a doubt, and of one that is silent, with none.
	suspect, silent bool

	// avoid is set by an order to empty it, and names those that must not get its data.
	avoid []string
	// forgotten is what the data system says now. Unlike letGo, it ends if the member joins again.
	forgotten, letGo bool
	// provenIn is the move of its latest proof, and sealed the time of the latest that could allow its pod to be stopped.
	provenIn int
	// comparedIn is the move in which it was last found to be a whole twin.
	comparedIn int
	sealed     time.Time
}

func newDataSystem(w *world) *dataSystem { return &dataSystem{world: w, list: map[string]owner{}} }

func (d *dataSystem) member(name string) *member {
	if i := slices.IndexFunc(d.members, func(m *member) bool { return m.name == name }); i >= 0 {
		return d.members[i]
	}
	return nil
}

func (d *dataSystem) join(name string, volume types.UID) {
	m := d.member(name)
	if m == nil {
		m = &member{name: name, aside: d.world.idle(name)}
		d.members = append(d.members, m)
	}
	m.volume, m.forgotten = volume, false
	if goal := d.world.goal(name); !goal.Excludes() && !d.world.idle(name) {
		m.letGo, m.sealed = false, time.Time{}
	}
	delete(d.world.history.released, volume)
}

// excuseLateEntries is for when the pass that made one cannot take it back. It then passes for someone else's.
func (d *dataSystem) excuseLateEntries() {
	for name, owner := range d.list {
		if owner == late {
			d.list[name] = unclear
		}
	}
}

// disown is for a member that was swapped out when its DataCluster is deleted. It stays out, and is a person's to deal with.
func (d *dataSystem) disown(name string) {
	if d.list[name] != nobody {
		d.list[name] = unclear
	}
	if m := d.member(name); m != nil {
		m.forgotten, m.disowned = false, true
	}
}

func (d *dataSystem) loseVolume(name string) {
	d.members = slices.DeleteFunc(d.members, func(m *member) bool { return m.name == name })
}

func (d *dataSystem) up(m *member) bool {
	pod := get[corev1.Pod](d.world, m.name)
	return m.spare || !m.down && pod != nil && kube.IsReady(pod)
}

// reachable reports whether data can get to a member at all. None does just after its last
// proof: no order of steps closes that race, so each driver must close it, or document it.
func (d *dataSystem) reachable(m *member) bool {
	return !m.aside && d.up(m) && time.Since(m.sealed) > proofReach && (m.spare || d.world.keeps(m.name))
}

// room counts the members that could hold data if these held none.
func (d *dataSystem) room(excluded []string) int {
	room := 0
	for _, name := range d.world.places() {
		if d.list[name] == nobody && !slices.Contains(excluded, name) && !d.world.idle(name) {
			room++
		}
	}
	return room + d.count(func(m *member) bool { return m.spare })
}

func (d *dataSystem) count(counts func(*member) bool) int {
	n := 0
	for _, m := range d.members {
		if counts(m) {
			n++
		}
	}
	return n
}

// copies counts a partition's copies on the members that count.
func (d *dataSystem) copies(partition int, counts func(*member) bool) int {
	return d.count(func(m *member) bool { return slices.Contains(m.holds, partition) && counts(m) })
}

func anyMember(*member) bool { return true }

func (d *dataSystem) unhealthy() *events.Blocker {
	for partition := range partitions {
		if live := d.copies(partition, d.up); live < replicationFactor {
			return &events.Blocker{
				Reason: "UnderReplicated", Rule: events.KeepReplication,
				Message: fmt.Sprintf("partition %d has %d of %d copies", partition, live, replicationFactor), Remedy: "start the members that are down",
			}
		}
	}
	return nil
}

// place gives a copy of the partition to the emptiest member that may take it, and reports whether there is one.
func (d *dataSystem) place(partition int, avoid []string) bool {
	var best *member
	for _, m := range d.members {
		if (best == nil || len(m.holds) < len(best.holds)) && !slices.Contains(m.holds, partition) &&
			!m.forgotten && d.list[m.name] == nobody && !slices.Contains(avoid, m.name) && d.reachable(m) {
			best = m
		}
	}
	if best != nil {
		best.holds = append(best.holds, partition)
		d.world.wrote()
	}
	return best != nil
}

// moveOneCopy is the data system's own work: it replaces a lost copy, or moves one off a member that is excluded or gone.
func (d *dataSystem) moveOneCopy() {
	if d.frozen {
		return
	}
	for partition := range partitions {
		if d.copies(partition, anyMember) < replicationFactor && d.place(partition, nil) {
			return
		}
	}
	for _, m := range d.members {
		if len(m.holds) == 0 {
			m.avoid = nil
		} else if m.avoid != nil || d.list[m.name] != nobody || !m.spare && !d.world.keeps(m.name) {
			if d.place(m.holds[0], m.avoid) {
				m.holds = m.holds[1:]
				return
			}
		}
	}
}

// land moves a copy from the fullest member to an empty one, whether or not that is excluded or forgotten.
func (d *dataSystem) land(m *member) {
	fullest := slices.MaxFunc(d.members, func(a, b *member) int { return len(a.holds) - len(b.holds) })
	if len(m.holds) == 0 && len(fullest.holds) > 0 && d.reachable(m) {
		m.holds, fullest.holds, m.forgotten = []int{fullest.holds[0]}, fullest.holds[1:], false
		d.world.wrote()
	}
}
