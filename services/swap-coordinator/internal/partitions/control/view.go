package control

import (
	"slices"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// view is one partition: its entry in the record, where it belongs, and what members report of it.
type view struct {
	*Partition
	id       partitions.Partition
	resource *v1alpha1.PartitionedResource
	members  map[string]*member
	// target is where it belongs, with the preferred leader first.
	target   []*member
	reported []reported
	// urgent means that it is short of copies, and moving that it counts against the throttle.
	urgent, moving bool
	// resting spares it this step.
	resting bool
}

type reported struct {
	by *member
	*partitions.Replica
}

func (c *Controller) look() {
	holders := c.holders(nil)
	placed := c.place(holders)
	first := map[string]int{}
	earlier := c.views
	c.views = c.views[:0]
	for i := range c.wish.Spec.Resources {
		resource := &c.wish.Spec.Resources[i]
		first[resource.Name] = len(c.views)
		all, places := c.record.Resources[resource.Name], placed[resource.Name]
		for number := range all {
			v := view{Partition: &all[number], id: partitions.Partition{Resource: resource.Name, Number: number}, resource: resource, members: c.members}
			if at := len(c.views); at < len(earlier) {
				v.target, v.reported = earlier[at].target[:0], earlier[at].reported[:0] // Saves most of a step's allocations.
			}
			for _, id := range places[number] {
				v.target = append(v.target, holders[id])
			}
			c.views = append(c.views, v)
		}
	}
	c.strays = map[string][]partitions.Partition{}
	for _, name := range sortedKeys(c.members) {
		m := c.members[name]
		for i := range m.report.Replicas {
			replica := &m.report.Replicas[i]
			if p := replica.Partition; p.Number < len(c.record.Resources[p.Resource]) {
				v := &c.views[first[p.Resource]+p.Number]
				v.reported = append(v.reported, reported{by: m, Replica: replica})
			} else {
				c.strays[name] = append(c.strays[name], p)
			}
		}
	}
	for i := range c.views {
		v := &c.views[i]
		v.resting = v.atRest()
		v.urgent = !v.resting && count(v.Synced, v.usable) < v.replicas()
	}
}

// atRest reports that a step would find nothing to do. That is so for most partitions of a large cluster, and far quicker to see.
func (v *view) atRest() bool {
	n := v.replicas()
	if n == 0 || len(v.target) != n || len(v.Synced) != n || len(v.reported) != n || len(v.Joining)+len(v.Unfit) > 0 ||
		v.Epoch == 0 || v.Deposed != "" || v.RollCall || v.Unborn || v.Serving != v.led() {
		return false
	}
	if v.led() && v.Leader != v.target[0].name || !v.led() && v.Leader != "" {
		return false
	}
	return !slices.ContainsFunc(v.target, func(m *member) bool {
		return m.twin != nil || !m.up() || !slices.Contains(v.Synced, m.name) || !v.settled(m.name)
	})
}

func (v *view) replicas() int { return int(v.resource.Replicas) }

func (v *view) led() bool { return v.resource.StateModel != v1alpha1.OnlineOffline }

// replica returns what a member reports, or nil.
func (v *view) replica(name string) *partitions.Replica {
	_, replica := v.find(name)
	return replica
}

// find returns a member and what it reports. It spares a large cluster's step most of its lookups in the map.
func (v *view) find(name string) (*member, *partitions.Replica) {
	for _, r := range v.reported {
		if r.by.name == name {
			return r.by, r.Replica
		}
	}
	return v.members[name], nil
}

func (v *view) highestEpoch() (highest uint64) {
	for _, r := range v.reported {
		highest = max(highest, r.Epoch)
	}
	return highest
}

func (v *view) targeted(name string) bool {
	return slices.ContainsFunc(v.target, func(m *member) bool { return m.name == name })
}

// wanted reports whether the member is to have a replica. A twin is to have all that its source has or is to have.
func (v *view) wanted(name string) bool {
	if v.targeted(name) {
		return true
	}
	m := v.members[name]
	return m.Role == Twin && v.replicas() > 0 && (v.targeted(m.Source) || slices.Contains(v.Synced, m.Source))
}

// broken reports whether the member's replica is known to be of no use just now.
func (v *view) broken(name string) bool {
	m, replica := v.find(name)
	return m.down() || m.disables(v.id) || replica != nil && replica.State == partitions.Error || v.wiped(name)
}

// wiped reports whether a member that should have the data has come back without it.
func (v *view) wiped(name string) bool {
	m, replica := v.find(name)
	return (replica == nil || replica.Epoch == 0) && !v.Unborn && m.up() && slices.Contains(v.Synced, name)
}

func (v *view) noteUnfit() {
	v.Unfit = nil
	for _, name := range v.Synced {
		if v.broken(name) && v.members[name].up() {
			v.Unfit = append(v.Unfit, name)
		}
	}
}

func (v *view) usable(name string) bool {
	m, _ := v.find(name)
	return m.up() && !v.broken(name)
}

// state is the one that a member which has the partition is to be in.
func (v *view) state(name string) partitions.State {
	switch {
	case !v.led():
		return partitions.Online
	case name == v.Leader:
		return partitions.Leader
	}
	return partitions.Standby
}

// settled reports whether the member has finished its transition in this epoch.
func (v *view) settled(name string) bool {
	m, replica := v.find(name)
	return replica != nil && replica.Epoch == v.Epoch && replica.Pending == "" && replica.State == v.state(name) && !m.disables(v.id)
}

// sound reports whether the member's replica can take another's place.
func (v *view) sound(name string) bool {
	return v.settled(name) && slices.Contains(v.Synced, name) && v.replica(name).Lag <= v.resource.MaxLag
}

// anchored reports whether the partition is served in this epoch.
func (v *view) anchored() bool {
	if v.led() {
		return v.Leader != "" && v.settled(v.Leader)
	}
	return slices.ContainsFunc(v.Synced, v.settled)
}

// targets counts the members where it belongs that pass a test.
func (v *view) targets(test func(string) bool) (n int) {
	for _, m := range v.target {
		if test(m.name) {
			n++
		}
	}
	return n
}

// whole reports whether it has all its replicas where they belong, so that any other can go (rule KeepReplication).
func (v *view) whole() bool {
	return v.replicas() == 0 && len(v.Synced) == 0 || v.anchored() && v.targets(v.sound) >= v.replicas()
}

// inTransition reports whether work that was started is not over. A copy that is given up counts until it is deleted.
func (v *view) inTransition() bool {
	return len(v.Joining) > 0 || v.Deposed != "" || v.RollCall ||
		slices.ContainsFunc(v.Synced, func(name string) bool { return v.usable(name) && !v.settled(name) && (v.Leader != "" || !v.led()) }) ||
		slices.ContainsFunc(v.reported, func(r reported) bool { return r.Pending == partitions.Dropped })
}

func count(names []string, test func(string) bool) (n int) {
	for _, name := range names {
		if test(name) {
			n++
		}
	}
	return n
}
