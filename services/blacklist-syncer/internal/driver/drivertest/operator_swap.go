package drivertest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/driver"
)

// cluster is the system's, with the operator's knowledge of which pods are idle.
func (o *Operator) cluster() driver.Cluster {
	cluster := o.system.Cluster()
	cluster.Pods = slices.Clone(cluster.Pods)
	for i, pod := range cluster.Pods {
		cluster.Pods[i].Idle = o.idle[pod.Name]
	}
	if o.unscheduled != "" {
		cluster.Pods = append(cluster.Pods, driver.Pod{Namespace: Namespace, Name: o.unscheduled, Idle: o.idle[o.unscheduled]})
	}
	return cluster
}

// SetIdle says whether the named pod is [driver.Pod.Idle] from now on.
func (o *Operator) SetIdle(pod string, idle bool) {
	o.idle[pod] = idle
	o.Reopen()
}

// Named records a member as the planner does.
func (o *Operator) Named(pod string) driver.Member {
	o.t.Helper()
	state := o.State(driver.Member{Name: pod})
	return driver.Member{Name: state.Name, ID: state.ID, Address: state.Address, Foreign: state.Excluded}
}

// AwaitWhole returns the first survey that is healthy, with that many members up beside the idle ones.
func (o *Operator) AwaitWhole(size int) (survey driver.Survey) {
	o.t.Helper()
	o.Await("a whole system", func(d driver.Driver) (err error) {
		survey, err = d.Survey(o.round)
		if err := o.outcome(survey.Unhealthy, err); err != nil {
			return err
		}
		up := slices.DeleteFunc(slices.Clone(survey.Members), func(m driver.MemberState) bool { return m.Down || o.idle[m.Name] })
		if len(up) != size {
			return fmt.Errorf("want %d members up, have %+v", size, survey.Members)
		}
		return nil
	})
	return survey
}

// CheckSwap returns the first verdict that does not say to wait.
func (o *Operator) CheckSwap(swap driver.Swap) (verdict driver.SwapVerdict) {
	o.t.Helper()
	o.Await("a verdict on the swap", func(d driver.Driver) (err error) {
		if verdict, err = d.CheckSwap(o.round, swap); verdict.Refusal != nil {
			return err
		}
		return o.outcome(verdict.Wait, err)
	})
	require.LessOrEqual(o.t, len(verdict.Assignment), driver.MaxAssignment)
	return verdict
}

// BeginSwap returns a swap that has passed its check. The twin is idle from now on, and need not run.
func (o *Operator) BeginSwap(source driver.Member, twin string) driver.Swap {
	o.t.Helper()
	o.SetIdle(twin, true)
	swap := driver.Swap{Source: source, Twin: driver.Member{Name: twin}}
	verdict := o.CheckSwap(swap)
	require.Nil(o.t, verdict.Refusal)
	swap.Assignment = verdict.Assignment
	return swap
}

// Compare returns the gate's first answer, open or shut.
func (o *Operator) Compare(swap driver.Swap) (comparison driver.Comparison) {
	o.t.Helper()
	o.Await("a comparison", func(d driver.Driver) (err error) {
		comparison, err = d.Compare(o.round, swap)
		return err
	})
	for _, blocker := range comparison.Blockers {
		_ = o.outcome(&blocker, nil) // It checks the blocker's fields.
	}
	return comparison
}

// Fill fills the twin until the gate is open.
func (o *Operator) Fill(swap driver.Swap) {
	o.t.Helper()
	o.awaitTwice(swap.Twin.Name+" to be filled", func(d driver.Driver) error {
		filling, err := d.Fill(o.round, swap)
		if err := o.outcome(filling.Pending, err); err != nil {
			return err
		}
		comparison, err := d.Compare(o.round, swap)
		if err != nil {
			return err
		} else if len(comparison.Blockers) > 0 {
			return o.outcome(&comparison.Blockers[0], nil)
		}
		require.NotEmpty(o.t, comparison.Evidence, "an open gate rests on evidence")
		return nil
	})
}

// Commit gives the twin the source's logical id, and returns the swap as the driver is told it from then on.
func (o *Operator) Commit(swap driver.Swap) driver.Swap {
	o.t.Helper()
	swap.Twin = o.Named(swap.Twin.Name)
	swap.Twin.Foreign = false
	o.SetIdle(swap.Twin.Name, false)
	o.SetIdle(swap.Source.Name, true)
	return swap
}

// HandOver calls HandOver until the source is empty.
func (o *Operator) HandOver(swap driver.Swap) {
	o.t.Helper()
	o.awaitTwice(swap.Source.Name+" to hand over", func(d driver.Driver) error {
		left, err := d.HandOver(o.round, swap)
		if err := o.outcome(left.Pending, err); err != nil {
			return err
		} else if !left.Synced {
			return errors.New("not synced")
		}
		require.Zero(o.t, left.Holds, "%s has nothing pending", swap.Source.Name)
		return nil
	})
}

// Complete is all that follows an open gate. The source's pod stays, idle.
func (o *Operator) Complete(swap driver.Swap) {
	o.t.Helper()
	o.HandOver(o.Commit(swap))
	o.Prove(swap.Source)
	o.Forget(swap.Source)
	o.KeepOut(swap.Source)
}

// Abandon calls Abandon until it is done.
func (o *Operator) Abandon(swap driver.Swap) {
	o.t.Helper()
	o.awaitTwice("the swap to be undone", func(d driver.Driver) error {
		return o.outcome(d.Abandon(o.round, swap))
	})
}

// KeepOut makes the calls that go on for an idle member, until it is empty, forgotten and proven so.
func (o *Operator) KeepOut(member driver.Member) {
	o.t.Helper()
	o.awaitTwice(member.Name+" to be kept out", func(d driver.Driver) error {
		if err := o.drained(d, []driver.Member{member}); err != nil {
			return err
		}
		proof, err := d.Prove(o.round, member)
		return cmp.Or(o.outcome(proof.Doubt, err), o.outcome(d.Forget(o.round, member)))
	})
}

// Clear calls Clear until it is done.
func (o *Operator) Clear(member driver.Member) {
	o.t.Helper()
	o.Reopen()
	o.awaitTwice(member.Name+" to be cleared", func(d driver.Driver) error { return o.outcome(d.Clear(o.round, member)) })
}

// holds is a goal for Await: the named member holds exactly that much.
func (o *Operator) holds(pod string, count int64) func(driver.Driver) error {
	return func(d driver.Driver) error {
		survey, err := d.Survey(o.round)
		if state, _ := stateOf(survey, pod); err == nil && state.Holds != count {
			return fmt.Errorf("want it to hold %d, and its state is %+v", count, state)
		}
		return err
	}
}
