package drivertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

const (
	// patience is generous, since it costs nothing when a test passes.
	patience = 2 * time.Minute
	// Polling starts as fast as the syncer's, and slows down less.
	firstPause, lastPause = 50 * time.Millisecond, 250 * time.Millisecond
	// callsPerDriver is how many calls a driver lives for, as if the syncer kept being killed.
	callsPerDriver = 5
)

// Operator plays the syncer and the planner. It repeats every call that reached
// its goal on a freshly opened driver, as they do after a crash.
type Operator struct {
	t      *testing.T
	open   driver.Open
	system System
	driver driver.Driver
	calls  int
	// round ends when the syncer would give up on the calls of one attempt.
	round context.Context
	// idle names the pods that do not hold their logical id, and unscheduled one more that has never run.
	idle        map[string]bool
	unscheduled string
}

// NewOperator returns an operator that fails t when a goal is not reached.
func NewOperator(t *testing.T, open driver.Open, system System) *Operator {
	o := &Operator{t: t, open: open, system: system, idle: map[string]bool{}}
	t.Cleanup(o.Reopen)
	return o
}

// Reopen makes the next call use a new driver, as is due when the pods have changed.
func (o *Operator) Reopen() {
	if o.driver != nil {
		_ = o.driver.Close() // Its connections may be broken, which is why it goes.
	}
	o.driver, o.calls = nil, 0
}

// Driver returns an open driver, good until the operator's next call.
func (o *Operator) Driver() driver.Driver {
	o.t.Helper()
	o.Await("the driver to open", func(driver.Driver) error { return nil })
	return o.driver
}

// Await calls try until it returns nil.
func (o *Operator) Await(what string, try func(driver.Driver) error) {
	o.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := firstPause; ; pause = min(pause*5/4, lastPause) {
		err := o.attempt(try)
		if err == nil {
			return
		}
		require.True(o.t, time.Now().Before(deadline), "waiting for %s: %v", what, err)
		time.Sleep(pause)
	}
}

func (o *Operator) attempt(try func(driver.Driver) error) error {
	var cancel context.CancelFunc
	o.round, cancel = context.WithTimeout(o.t.Context(), driver.RoundTimeout)
	defer cancel()
	if o.calls >= callsPerDriver {
		o.Reopen()
	}
	if o.driver == nil {
		opened, err := o.open(o.round, o.cluster())
		if err != nil {
			return err
		}
		o.driver = opened
	}
	o.calls++
	err := try(o.driver)
	if err != nil && !errors.As(err, new(blocked)) {
		o.Reopen()
	}
	return err
}

// awaitTwice reaches a goal, and then again with a driver that knows nothing of it.
func (o *Operator) awaitTwice(what string, try func(driver.Driver) error) {
	o.t.Helper()
	o.Await(what, try)
	o.Reopen()
	o.Await(what+", a second time", try)
}

// blocked is a call that worked but has not reached its goal.
type blocked struct{ events.Blocker }

func (b blocked) Error() string { return b.String() }

func (o *Operator) outcome(blocker *events.Blocker, err error) error {
	if err != nil || blocker == nil {
		return err
	}
	require.NotEmpty(o.t, blocker.Reason, "the reason of %q", blocker)
	require.NotEmpty(o.t, blocker.Message, "the message of %s", blocker.Reason)
	return blocked{*blocker}
}

// Survey returns a survey, healthy or not.
func (o *Operator) Survey() (survey driver.Survey) {
	o.t.Helper()
	o.Await("a survey", func(d driver.Driver) (err error) {
		survey, err = d.Survey(o.round)
		return err
	})
	return survey
}

// AwaitHealthy returns the first survey that is healthy and has that many members, all up.
func (o *Operator) AwaitHealthy(size int) (survey driver.Survey) {
	o.t.Helper()
	o.Await("a healthy system", func(d driver.Driver) (err error) {
		survey, err = d.Survey(o.round)
		if err := o.outcome(survey.Unhealthy, err); err != nil {
			return err
		}
		if len(survey.Members) != size || slices.ContainsFunc(survey.Members, func(m driver.MemberState) bool { return m.Down }) {
			return fmt.Errorf("want %d members up, have %+v", size, survey.Members)
		}
		return nil
	})
	return survey
}

// AwaitServing waits until each of the members holds data and is not excluded.
func (o *Operator) AwaitServing(members []driver.Member) {
	o.t.Helper()
	for _, member := range members {
		o.Await(member.Name+" to hold data", func(d driver.Driver) error {
			survey, err := d.Survey(o.round)
			if state, _ := stateOf(survey, member.Name); err == nil && (state.Holds == 0 || state.Excluded) {
				return fmt.Errorf("its state is %+v", state)
			}
			return err
		})
	}
}

// State returns the member's entry in a new survey.
func (o *Operator) State(member driver.Member) driver.MemberState {
	o.t.Helper()
	state, ok := stateOf(o.Survey(), member.Name)
	require.True(o.t, ok, "the survey has no %s", member.Name)
	return state
}

func stateOf(survey driver.Survey, name string) (driver.MemberState, bool) {
	for _, state := range survey.Members {
		if state.Name == name {
			return state, true
		}
	}
	return driver.MemberState{}, false
}

// Member records a member as the planner does. The pods below it must run.
func (o *Operator) Member(ordinal int) driver.Member {
	o.t.Helper()
	return o.Named(o.system.Cluster().Pods[ordinal].Name)
}

// Leavers records the members that a shrink to size removes, highest ordinal first.
func (o *Operator) Leavers(size int) (leaving []driver.Member) {
	o.t.Helper()
	for ordinal := len(o.system.Cluster().Pods) - 1; ordinal >= size; ordinal-- {
		leaving = append(leaving, o.Member(ordinal))
	}
	return leaving
}

// Check returns the first verdict that does not say to wait.
func (o *Operator) Check(excluded []driver.Member) (verdict driver.Verdict) {
	o.t.Helper()
	o.Await("a verdict", func(d driver.Driver) (err error) {
		if verdict, err = d.Check(o.round, excluded); verdict.Refusal != nil {
			return err
		}
		return o.outcome(verdict.Wait, err)
	})
	return verdict
}

// Drain drains until every member is queued, or synced and empty. The first is never queued.
func (o *Operator) Drain(excluded []driver.Member) {
	o.t.Helper()
	o.awaitTwice("the drain", func(d driver.Driver) error { return o.drained(d, excluded) })
}

func (o *Operator) drained(d driver.Driver, excluded []driver.Member) error {
	draining, err := d.Drain(o.round, excluded)
	if err != nil {
		return err
	}
	require.Len(o.t, draining, len(excluded))
	require.False(o.t, draining[0].Queued, "nothing is before the first member")
	for i, entry := range draining {
		switch {
		case entry.Queued:
		case entry.Pending != nil:
			return o.outcome(entry.Pending, nil)
		case !entry.Synced:
			return fmt.Errorf("%s is not synced", excluded[i].Name)
		default:
			require.Zero(o.t, entry.Holds, "%s has nothing pending", excluded[i].Name)
		}
	}
	return nil
}

// Proof waits for the proof that the member is empty.
func (o *Operator) Proof(member driver.Member) (proof driver.Proof) {
	o.t.Helper()
	o.Await("the proof for "+member.Name, func(d driver.Driver) (err error) {
		proof, err = d.Prove(o.round, member)
		return o.outcome(proof.Doubt, err)
	})
	require.NotEmpty(o.t, proof.Evidence, "a proof rests on evidence")
	return proof
}

// Prove is Proof, for its evidence.
func (o *Operator) Prove(member driver.Member) []string {
	o.t.Helper()
	return o.Proof(member).Evidence
}

// Spare waits until the data system can do without the pod.
func (o *Operator) Spare(pod string) (absence driver.Absence) {
	o.t.Helper()
	o.Await(pod+" to be spared", func(d driver.Driver) (err error) {
		absence, err = d.Spare(o.round, pod)
		return o.outcome(absence.Doubt, err)
	})
	return absence
}

// Forget calls Forget until it is done.
func (o *Operator) Forget(member driver.Member) {
	o.t.Helper()
	o.awaitTwice(member.Name+" to be forgotten", func(d driver.Driver) error {
		return o.outcome(d.Forget(o.round, member))
	})
}

// Admit calls Admit until it is done. As in the syncer, each round first drains the excluded.
func (o *Operator) Admit(joining, excluded []driver.Member) {
	o.t.Helper()
	o.awaitTwice("the admission", func(d driver.Driver) error {
		var draining error
		if len(excluded) > 0 {
			if draining = o.drained(d, excluded); draining != nil && !errors.As(draining, new(blocked)) {
				return draining
			}
		}
		return cmp.Or(o.outcome(d.Admit(o.round, joining, excluded)), draining)
	})
}

// Shrink is a whole scale-down.
func (o *Operator) Shrink(size int) {
	o.t.Helper()
	leaving := o.Leavers(size)
	require.Nil(o.t, o.Check(leaving).Refusal)
	o.Remove(leaving)
}

// Remove is a scale-down that has passed its check.
func (o *Operator) Remove(leaving []driver.Member) {
	o.t.Helper()
	size := len(o.system.Cluster().Pods) - len(leaving)
	for i, member := range leaving {
		o.Drain(leaving[i:])
		o.Prove(member)
		o.Forget(member)
		o.Await("a drain that includes a forgotten member", func(d driver.Driver) error {
			_, err := d.Drain(o.round, leaving[i:])
			return err
		})
		require.Empty(o.t, o.Proof(member).KeepVolumes, "%s answered throughout", member.Name)
		o.system.Stop(size + len(leaving) - 1 - i)
		o.Reopen()
	}
	for _, member := range leaving {
		o.Clear(member)
	}
}

// Grow is a whole scale-up, during which the evacuated members are kept empty.
func (o *Operator) Grow(size int, evacuated ...driver.Member) {
	o.t.Helper()
	var joining []driver.Member
	for ordinal := len(o.system.Cluster().Pods); ordinal < size; ordinal++ {
		o.system.Start(ordinal)
		joining = append(joining, driver.Member{Name: o.system.Cluster().Pods[ordinal].Name})
	}
	o.Reopen()
	o.Admit(joining, evacuated)
}
