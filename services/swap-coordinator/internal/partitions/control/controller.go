package control

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions/placement"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// Controller decides for one cluster. It is not safe for concurrent use.
type Controller struct {
	record Record
	// term is the first revision of this controller. A report from before it may be about to be overtaken by another's orders.
	term    uint64
	members map[string]*member
	wish    Wish
	now     time.Time
	probe   string

	placedSlots     []placement.Slot
	placedResources []placement.Resource
	placed          placement.Placement

	// views are all partitions as of the last step, and strays the replicas that belong to none of them.
	views  []view
	strays map[string][]partitions.Partition
}

// New takes over a record, which may be empty. The caller has made sure that no earlier controller can
// write it any more. floor is above every revision of a record that may have been lost.
func New(record Record, floor uint64, now time.Time) *Controller {
	record.Revision = max(record.Revision+1, floor)
	c := &Controller{record: record, term: record.Revision, members: map[string]*member{}, now: now}
	for name, enrolment := range record.Members {
		c.members[name] = &member{name: name, Enrolment: enrolment, heard: now}
	}
	return c
}

// Record returns what is to be stored. It is good until the next Step.
func (c *Controller) Record() Record { return c.record }

// Step decides, and reports whether the record has changed. If so, another step may do more.
func (c *Controller) Step(wish Wish, now time.Time) (changed bool) {
	c.wish, c.now = wish, now
	c.enrol()
	changed = c.layOut()
	c.look()
	if c.outrun() {
		c.record.Resources, c.term = nil, c.record.Revision+1
		changed = c.layOut()
		c.look()
	}

	s := c.newStepper()
	// Throttles are spent on missing copies first.
	for _, urgent := range []bool{true, false} {
		for i := range c.views {
			if v := &c.views[i]; v.urgent == urgent && !v.resting {
				before := *v.Partition
				s.step(v)
				v.noteUnfit()
				changed = changed || !before.equal(v.Partition)
			}
		}
	}

	enrolments := make(map[string]Enrolment, len(c.members))
	for name, m := range c.members {
		enrolments[name] = m.Enrolment
	}
	changed = changed || !reflect.DeepEqual(enrolments, c.record.Members) || wish.Intent > c.record.Intent
	c.record.Members, c.record.Intent = enrolments, max(c.record.Intent, wish.Intent)
	if changed {
		c.record.Revision++
	}
	return changed
}

// layOut gives the record the resources of the spec. The replicas of any other are left as they are, offline.
func (c *Controller) layOut() (changed bool) {
	resources := map[string][]Partition{}
	for _, resource := range c.wish.Spec.Resources {
		all := c.record.Resources[resource.Name]
		if len(all) != int(resource.Partitions) {
			all, changed = make([]Partition, resource.Partitions), true
		}
		resources[resource.Name] = all
	}
	changed = changed || len(resources) != len(c.record.Resources)
	c.record.Resources = resources
	return changed
}

// outrun reports whether a member knows of later decisions than the record, as when NATS was restored from a backup.
// It takes the revision past theirs.
func (c *Controller) outrun() (behind bool) {
	for _, m := range c.members {
		if m.up() && m.report.Revision > c.record.Revision {
			c.record.Revision, behind = m.report.Revision, true
		}
	}
	return behind || slices.ContainsFunc(c.views, func(v view) bool { return len(v.Synced) > 0 && v.highestEpoch() > v.Epoch })
}

// holders returns the member that is given the replicas of each logical id.
func (c *Controller) holders(excluded []string) map[string]*member {
	holders := map[string]*member{}
	for _, name := range sortedKeys(c.members) {
		m := c.members[name]
		// A member that is being swapped keeps its place even if it is dead, or its twin would be held against nothing.
		placed := m.Address != "" && !m.Overdue && (!m.lost || !m.down()) || m.twin != nil
		if m.Role == Holder && placed && holders[m.LogicalID] == nil && !slices.Contains(excluded, name) {
			holders[m.LogicalID] = m
		}
	}
	return holders
}

func (c *Controller) place(holders map[string]*member) placement.Placement {
	slots, resources := slotsOf(holders), resourcesOf(c.wish.Spec)
	if c.placed == nil || !reflect.DeepEqual(slots, c.placedSlots) || !reflect.DeepEqual(resources, c.placedResources) {
		c.placedSlots, c.placedResources, c.placed = slots, resources, placement.Place(slots, resources)
	}
	return c.placed
}

func slotsOf(holders map[string]*member) (slots []placement.Slot) {
	for _, id := range sortedKeys(holders) {
		slots = append(slots, placement.Slot{LogicalID: id, Zone: holders[id].Zone, Capacity: holders[id].Capacity})
	}
	return slots
}

func resourcesOf(spec v1alpha1.PartitionsDriver) (resources []placement.Resource) {
	for _, r := range spec.Resources {
		weights := map[string]int64{}
		for key, weight := range r.Weights {
			weights[key] = int64(weight)
		}
		resources = append(resources, placement.Resource{Name: r.Name, Partitions: int(r.Partitions), Replicas: int(r.Replicas), Weights: weights})
	}
	return resources
}

func (c *Controller) leaseSeconds() int32 {
	return cmp.Or(c.wish.Spec.LeaseSeconds, defaultLeaseSeconds)
}
