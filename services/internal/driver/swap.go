package driver

import (
	"context"

	"github.com/handover-dev/handover/events"
)

// Swapper is the part of a [Driver] that sees a swap through, N -> N+1 -> N.
//
//	CheckSwap, then Fill and Compare until the commit, then HandOver, Prove and Forget for the source
//	                                 or until it is undone, then Abandon
//
// From Forget on, Drain and Forget go on being called for a source whose pod stays, and Clear once that is gone.
// The twin may be a member that was swapped out before, or one that Returns.
// Either pod may be killed at any moment, and the source may never come back.
type Swapper interface {
	// CheckSwap says what stands against a swap, and changes nothing. The twin's pod does not exist yet if it is
	// a stand-in. A source that is down is no reason to wait, since a swap may be the cure, unless it has a sole copy.
	// The warnings say what this data system cannot promise.
	CheckSwap(ctx context.Context, swap Swap) (SwapVerdict, error)

	// Fill brings the twin into the cluster, and has it copy all that the source has. It takes no copy
	// and no role from anyone, and goes on being called, perhaps for days, while the swap is held.
	Fill(ctx context.Context, swap Swap) (Filling, error)

	// Compare is the gate: it looks afresh at whether the twin could take the source's place now, and changes
	// nothing. If the source is down, the twin is held against the recorded assignment, never against nothing.
	Compare(ctx context.Context, swap Swap) (Comparison, error)

	// HandOver follows the commit. It gives the twin the source's roles, and then takes the copies off the source, each only
	// while the others suffice (rule KeepReplication). What a source that has vanished would have had to do counts as done.
	HandOver(ctx context.Context, swap Swap) (Draining, error)

	// Abandon undoes what Fill did, which may be nothing. It must also finish if the twin's pod is gone.
	Abandon(ctx context.Context, swap Swap) (*events.Blocker, error)
}

// Swap is a member and the twin that is to take its place.
type Swap struct {
	// The twin's ID and Address are set only after the commit.
	Source, Twin Member
	// Assignment is what CheckSwap returned.
	Assignment string
	// Excluded are the other members that Handover keeps data off.
	Excluded []Member
}

// MaxAssignment is the length of the longest [SwapVerdict.Assignment].
const MaxAssignment = 4096

// SwapVerdict is the result of a check before a swap.
type SwapVerdict struct {
	Verdict
	// Assignment is whatever the driver must be told later to know what the source had, should that die.
	// It is stored in the DataCluster's status. A data system that remembers this by itself needs none.
	Assignment string
}

// Filling is how far a twin has come.
type Filling struct {
	// Missing is what it has yet to copy, in Survey.Unit.
	Missing int64
	// Pending is nil once it has all that it can have before the commit.
	Pending *events.Blocker
}

// Comparison is the answer to whether a swap may commit. It may with some Evidence and no Blockers.
type Comparison struct {
	// Blockers has all that is in the way. Those about one partition name it.
	Blockers []events.Blocker
	// Evidence lists the observations, each a short sentence.
	Evidence []string
}

// The reasons that the blockers of every driver's [Comparison] use, where they fit.
const (
	ReasonWrongState        = "WrongState"
	ReasonLagging           = "Lagging"
	ReasonPendingTransition = "PendingTransition"
	ReasonTwinDown          = "TwinDown"
)

// ReasonStillHolds is that of [StillHolds].
const ReasonStillHolds = "StillHolds"

// StillHolds is Clear's error for a member that Returns, and was given something between its last proof and its stop.
// Its pod is then started again on its old volumes, and emptied once more.
func StillHolds(member Member, what string) *Fault {
	return &Fault{
		Reason: ReasonStillHolds, Rule: events.ProvenEmpty, Message: member.Name + " was given " + what + " as it stopped",
		Remedy: "wait: it is started again with its volumes, and emptied once more",
	}
}
