package swap

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

var (
	planned   = events.Progress{Kind: events.Planned, Plan: &events.Plan{}}
	held      = record.Blocked(events.Waiting, events.Blocker{Reason: ReasonHeld})
	lagging   = events.Blocker{Reason: "Lagging", Message: "keys/3 is behind", Partition: "keys/3"}
	committed = record.Step(events.Step{Name: events.StepCommitted, Member: "new-0"}, "committed")
)

func add(r *record.Record, entries ...events.Progress) *record.Record {
	for _, p := range entries {
		p.Number = len(r.Events) + 1
		r.Apply(p)
	}
	return r
}

func accepted(request events.Request, entries ...events.Progress) *record.Record {
	first := events.Progress{Kind: events.Accepted, Operation: string(request.Verb), Verb: request.Verb, Request: &request}
	return add(add(&record.Record{}, first), entries...)
}

func swapThat(entries ...events.Progress) *record.Record {
	return accepted(events.Swap("demo", "db-0", "new-0"), append([]events.Progress{planned}, entries...)...)
}

func completion(dryRun bool) *record.Record {
	request := events.Complete("demo", "swap")
	request.Data.DryRun = dryRun
	return accepted(request)
}

// advance decides until the completion ends or waits.
func advance(op, target *record.Record, gate ...events.Blocker) *record.Record {
	for !op.Ended() {
		on, entry := complete(op, target, gate)
		if on == nil {
			break
		}
		add(on, entry)
	}
	return op
}

func TestCompletionsReleaseASwapOnceAndEndWithItsCommit(t *testing.T) {
	target, first, second := swapThat(held), completion(false), completion(false)
	advance(first, target)
	require.True(t, target.Did(events.StepReleased, ""))
	released := len(target.Events)
	advance(second, target)
	require.Len(t, target.Events, released)

	add(target, record.Blocked(events.Waiting, lagging))
	require.Equal(t, &lagging, advance(first, target).Blocker)
	require.Equal(t, events.Waiting, first.State)

	add(target, committed)
	for _, op := range []*record.Record{first, second, completion(false)} {
		require.Equal(t, events.Succeeded, advance(op, target).State)
	}
	require.Len(t, target.Events, released+2)
}

func TestADryRunListsTheGateAndReleasesNothing(t *testing.T) {
	target := swapThat(held)
	op := advance(completion(true), target, lagging)
	require.Equal(t, []events.Blocker{lagging}, op.Plan.Blockers)
	require.Equal(t, "dry run: this would wait, because keys/3 is behind", op.Message)
	require.Contains(t, advance(completion(true), target).Message, "the gate is open")
	require.False(t, target.Did(events.StepReleased, ""))
}

func TestWhatCannotBeCompleted(t *testing.T) {
	undoing := record.Step(events.Step{Name: events.StepUndoing}, "turning back")
	for reason, target := range map[string]*record.Record{
		"OperationNotFound": {},
		"NotASwap":          accepted(events.Replace("demo", "db-0"), planned),
		"AlreadyEnded":      swapThat(events.Progress{Kind: events.Cancelled}),
		"Undoing":           swapThat(undoing),
	} {
		op := advance(completion(false), target)
		require.Equal(t, events.Rejected, op.State, reason)
		require.Equal(t, reason, op.Blocker.Reason)
	}

	target := swapThat(held)
	op := advance(completion(false), target)
	require.Equal(t, events.Failed, advance(op, add(target, undoing)).State, "a cancellation has won the race")
}
