package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// modelDriver is the [driver.Driver] of the model. It does what the contract asks, and protects its caller from nothing more.
type modelDriver struct {
	*dataSystem
	cluster driver.Cluster
}

func (d *dataSystem) open(_ context.Context, cluster driver.Cluster) (driver.Driver, error) {
	return modelDriver{d, cluster}, nil
}

func (modelDriver) Close() error { return nil }

// call runs do as a read or, if it has a name, as a write. The syncer holds its session's lock meanwhile.
func call[T any](ctx context.Context, w *world, name string, do func() T) (result T, err error) {
	if t := w.running; t != nil {
		t.exclusive = true
		defer func() { t.exclusive = false }()
	}
	run := func() error {
		result = do()
		return nil
	}
	if name == "" {
		err = w.read(ctx, run)
	} else {
		err = w.write(ctx, name, run)
	}
	return result, err
}

func names(members []driver.Member) []string {
	names := []string{}
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

func notRunning(name string) *events.Blocker {
	return &events.Blocker{Reason: "NotRunning", Message: name + " does not answer", Remedy: "look at its pod"}
}

func (d modelDriver) Survey(ctx context.Context) (driver.Survey, error) {
	return call(ctx, d.world, "", func() driver.Survey {
		survey := driver.Survey{Identity: d.identity, Unit: "partitions", Unhealthy: d.unhealthy()}
		for _, pod := range d.cluster.Pods {
			if m := d.member(pod.Name); m != nil {
				survey.Members = append(survey.Members, driver.MemberState{
					Name: m.name, ID: string(m.volume), Holds: int64(len(m.holds)), Down: !d.up(m), Excluded: d.list[m.name] != nobody,
				})
			}
		}
		return survey
	})
}

func (d modelDriver) Check(ctx context.Context, excluded []driver.Member) (driver.Verdict, error) {
	return call(ctx, d.world, "", func() (verdict driver.Verdict) {
		if room := d.room(names(excluded)); room < replicationFactor {
			verdict.Refusal = &events.Blocker{
				Reason: "TooFewMembers", Rule: events.KeepReplication,
				Message: fmt.Sprintf("%d members cannot hold %d copies", room, replicationFactor), Remedy: "keep more of them",
			}
		} else if i := slices.IndexFunc(excluded, func(m driver.Member) bool { return m.ID == "" }); i >= 0 {
			verdict.Wait = notRunning(excluded[i].Name)
		}
		return verdict
	})
}

// aborts fails once, as a driver does that has seen damage.
func (d modelDriver) aborts(call string) error {
	if d.abortIn != call {
		return nil
	}
	d.abortIn = ""
	return &driver.Abort{Reason: "Damaged", Message: "a write did damage", Remedy: "repair it"}
}

func (d modelDriver) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	if err := d.aborts("drain"); err != nil {
		return nil, err
	}
	return call(ctx, d.world, "drain", func() []driver.Draining {
		progress, turnTaken := make([]driver.Draining, len(excluded)), false
		for i, e := range excluded {
			d.world.ordered(order{verb: "drain", member: e.Name})
			m, p := d.member(e.Name), &progress[i]
			if m == nil {
				m = &member{}
			}
			if p.Holds = int64(len(m.holds)); d.inTurn && turnTaken && !e.Stays {
				p.Queued = true
				continue
			}
			turnTaken = turnTaken || !e.Stays
			d.keepOff(m, e, excluded)
			if p.Synced = true; p.Holds > 0 {
				p.Pending = notEmpty(m)
			}
		}
		return progress
	})
}

// keepOff has the data system move a member's data away, to none of the excluded.
func (d modelDriver) keepOff(m *member, e driver.Member, excluded []driver.Member) {
	switch goal := d.world.goal(e.Name); {
	case m.name == "": // It has never run, so there is no address to exclude.
	case d.inTurn:
		m.avoid = names(excluded)
	case e.Foreign && (d.list[e.Name] == nobody || d.list[e.Name] == late):
		d.list[e.Name] = unclear // Their entry has gone, and the one in its place will pass for theirs.
	case d.list[e.Name] == nobody && !goal.Excludes() && goal != v1alpha1.GoalHandedOver:
		d.list[e.Name] = late
	case d.list[e.Name] == nobody:
		d.list[e.Name] = handover
	}
}

func notEmpty(m *member) *events.Blocker {
	return &events.Blocker{
		Reason: "NotEmpty", Rule: events.ProvenEmpty,
		Message: fmt.Sprintf("%s still holds partition %d", m.name, m.holds[0]), Remedy: "see why the data system does not move it",
	}
}

func (d modelDriver) doubt(name string) *events.Blocker {
	switch m := d.member(name); {
	case m == nil && d.world.goal(name) != "" && roster.IsStandIn(name):
		return nil // It never started.
	case m == nil || !d.up(m):
		return notRunning(name)
	case len(m.holds) > 0:
		return notEmpty(m)
	}
	return d.unhealthy()
}

func (d modelDriver) Prove(ctx context.Context, e driver.Member) (driver.Proof, error) {
	if err := d.aborts("prove"); err != nil {
		return driver.Proof{}, err
	}
	return call(ctx, d.world, "", func() driver.Proof {
		if doubt := d.doubt(e.Name); doubt != nil {
			return driver.Proof{Doubt: doubt}
		}
		m := cmp.Or(d.member(e.Name), &member{})
		if m.suspect {
			doubt := events.Blocker{Reason: "Suspect", Message: e.Name + " may have been given data", Remedy: "look at its volume"}
			return driver.Proof{Doubt: &doubt, KeepVolumes: doubt.Message}
		}
		if m.provenIn = d.world.moves; d.world.goal(e.Name) == v1alpha1.GoalForgotten {
			m.sealed = time.Now()
		}
		proof := driver.Proof{Evidence: []string{e.Name + " holds no partition"}}
		if m.silent {
			proof.KeepVolumes = e.Name + " did not answer"
		}
		return proof
	})
}

// Spare finds no sole copy, since every partition of a whole model has several.
func (d modelDriver) Spare(ctx context.Context, _ string) (driver.Absence, error) {
	return call(ctx, d.world, "", func() driver.Absence { return driver.Absence{Doubt: d.unhealthy()} })
}

func (d modelDriver) Forget(ctx context.Context, e driver.Member) (*events.Blocker, error) {
	return call(ctx, d.world, "forget", func() *events.Blocker {
		d.world.ordered(order{verb: "forget", member: e.Name})
		m := d.member(e.Name)
		if m != nil && m.forgotten {
			return nil
		}
		doubt := d.doubt(e.Name)
		if doubt == nil && m != nil {
			m.forgotten, m.letGo = true, true
		}
		return doubt
	})
}

func (d modelDriver) Clear(ctx context.Context, e driver.Member) (*events.Blocker, error) {
	var refusal error
	pending, err := call(ctx, d.world, "clear", func() *events.Blocker {
		if m := d.member(e.Name); e.Returns && m != nil && len(m.holds) > 0 {
			refusal = driver.StillHolds(e, "a partition")
		} else {
			d.readmit(e)
		}
		return nil
	})
	return pending, cmp.Or(err, refusal)
}

func (d modelDriver) Admit(ctx context.Context, joining, _ []driver.Member) (*events.Blocker, error) {
	return call(ctx, d.world, "admit", func() (pending *events.Blocker) {
		for _, e := range joining {
			d.readmit(e)
			switch m := d.member(e.Name); {
			case m == nil || e.ID == "" && !d.up(m):
				pending = notRunning(e.Name)
			case d.list[e.Name] == nobody:
				m.forgotten, m.avoid, m.aside = false, nil, d.world.idle(e.Name)
				d.land(m)
			default:
				m.forgotten = false
			}
		}
		return pending
	})
}

// readmit removes the entry of a member that was surveyed before Handover excluded it, unless that is said to be another's.
func (d modelDriver) readmit(e driver.Member) {
	o := order{verb: "readmit", member: e.Name}
	if e.ID != "" && !e.Foreign {
		o.removes = d.list[e.Name]
		delete(d.list, e.Name)
	}
	d.world.ordered(o)
}
