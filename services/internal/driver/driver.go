// Package driver is the contract between the syncer and a data system.
//
// A driver keeps no state that matters: the syncer may be killed between any
// two writes, and another replica then makes the same calls again. So each
// method works out what is left from what the data system says now, does a
// short piece of it (a second or two), and returns. It never waits for a move.
package driver

import (
	"context"
	"errors"
	"time"

	"github.com/handover-dev/handover/events"
)

// RoundTimeout is the time that all calls of one round have between them: Drain, Forget, Clear and Admit, or one of the others.
const RoundTimeout = 20 * time.Second

// SpareTimeout is the time that an eviction leaves for Spare. It must suffice also when the member itself hangs.
const SpareTimeout = 6 * time.Second

// Driver talks to one data system. Its methods are called one at a time, and the
// driver is closed and opened again when its pods change or a call fails.
//
// A method that returns a *events.Blocker returns nil once its goal is reached,
// and until then says what it waits for and what a person could do about it.
// An error means that the state is unknown; see [Fault] for the lasting ones, and [Abort].
//
// Where a method takes excluded, that is every member that Handover keeps data
// off, in the order in which they are to be emptied. None may be given data.
type Driver interface {
	// Survey reports what the members hold. It changes nothing.
	Survey(ctx context.Context) (Survey, error)

	// Check says what stands against keeping all data off the excluded members.
	// It changes nothing, and need not repeat Survey.Unhealthy.
	Check(ctx context.Context, excluded []Member) (Verdict, error)

	// Drain excludes the members and moves their data to the others. It goes on
	// being called while they are excluded, also when they are empty or forgotten.
	// It returns one entry for each, in the same order.
	Drain(ctx context.Context, excluded []Member) ([]Draining, error)

	// Prove gathers fresh, positive evidence that the member holds nothing and that
	// the rest is fully replicated. It changes nothing, and must work both before
	// and after Forget, since it is called right before the pod is stopped.
	Prove(ctx context.Context, member Member) (Proof, error)

	// Forget does what must happen while an empty member's pod still runs, such as
	// taking it out of a quorum. It proves the member empty again before any step that cannot be undone.
	Forget(ctx context.Context, member Member) (*events.Blocker, error)

	// Clear does what must happen once the pod is gone, and removes our exclusion unless it is Foreign.
	Clear(ctx context.Context, member Member) (*events.Blocker, error)

	// Admit removes our exclusions of the joining members, brings new or forgotten ones
	// into the cluster, and sees to it that they take a share of the data.
	Admit(ctx context.Context, joining, excluded []Member) (*events.Blocker, error)

	// Spare says whether the data system can do without the member in the named pod for a while, as
	// after an eviction. It changes nothing, and is called on a driver of its own, alongside any other.
	// A peer that has just stopped or restarted must be a doubt, even before the data system has noticed.
	Spare(ctx context.Context, pod string) (Absence, error)

	Swapper

	Close() error
}

// Member is a member as Handover recorded it before changing anything.
// For a member that has never run, only Name is set.
type Member struct {
	// Name is the name of its pod.
	Name string
	// ID and Address are those of an earlier survey. They outlive the pod.
	ID      string
	Address string
	// Foreign means that someone else had excluded it first. Their entry must stay, and
	// if they lift it, none is made in its place: nothing would remove that (rule OnlyOurs).
	Foreign bool
	// Stays means that it is evacuated: kept empty, but not to be removed.
	Stays bool
	// Returns means that its pod is made again under the same name, with empty volumes, and is then filled as a twin.
	// Clear is called for it once it has stopped, and before its volumes are touched; see [StillHolds].
	Returns bool
}

// Survey is a data system as it reports itself.
type Survey struct {
	// Identity is the same for every DataCluster that is a part of this data system.
	Identity string
	// Unit is the plural of what MemberState.Holds counts, such as "streams".
	Unit string
	// Members has an entry for each pod that the data system knows.
	Members []MemberState
	// Unhealthy says why the system is not whole and fully replicated, if so.
	Unhealthy *events.Blocker
	// Warnings are passed on to the user, such as exclusions of servers that are none of these pods.
	Warnings []string
}

// MemberState is one member in a survey.
type MemberState struct {
	// Name is the name of its pod.
	Name string
	// ID is the data system's own name for it.
	ID string
	// Address is the key of its entry in the exclusion list, if that is not the ID.
	Address string
	// Role is in the data system's own terms, such as "primary".
	Role  string
	Holds int64
	Down  bool
	// Excluded means that the data system's own exclusion list names it, whoever put it there.
	Excluded bool
}

// Verdict is the result of a check. With neither field set, the plan can start.
type Verdict struct {
	// Refusal is what waiting will not cure, such as too few members for the replication factor.
	Refusal *events.Blocker
	// Wait is what may pass.
	Wait *events.Blocker
	// Warnings go into the plan, such as what this data system cannot promise.
	Warnings []string
}

// Draining is how far one excluded member has come.
type Draining struct {
	// Synced means that the data system has been told to keep data off it.
	Synced bool
	// Queued means that it must wait until the members before it are removed.
	Queued bool
	// Holds is what is left on it, in Survey.Unit.
	Holds int64
	// Pending is nil once it is empty. The user sees it if the move stalls.
	Pending *events.Blocker
}

// Proof is the answer to whether a member may be removed. With no Doubt it may.
type Proof struct {
	// Evidence lists the observations, each a short sentence. It is kept in the operation's record.
	Evidence []string
	Doubt    *events.Blocker
	// KeepVolumes, if not "", says why its volumes may hold something even if the data system can
	// do without it, as when the member itself did not answer. Said once, with or without a Doubt,
	// it holds for the rest of the operation.
	KeepVolumes string
}

// Absence is what it would mean if a member stopped now. With a Doubt, the other fields need not be set.
type Absence struct {
	// Doubt says why the others are not known to be fully replicated and caught up.
	// What ails only the member itself is no doubt, or a broken member could never leave.
	Doubt *events.Blocker
	// SoleCopy, if not "", is what no other member has, such as "5461 slots".
	SoleCopy string
	// InMemory means that SoleCopy is on no volume, and ends with the member's process.
	InMemory bool
	// Unknown, if not "", says why there may be a sole copy that the driver cannot see, as in "it does not answer".
	Unknown string
}

// Fault is an error that lasts until a person acts, such as wrong credentials or
// a version that is too old. Requests are rejected while it does. Any other
// error is taken for passing. No error may quote a secret.
type Fault events.Blocker

func (f *Fault) Error() string { return events.Blocker(*f).String() }

// IsFault reports whether err is, or wraps, a [Fault].
func IsFault(err error) bool { return errors.As(err, new(*Fault)) }

// Abort is a [Fault] that ends the operation as failed, also past its point of no return: the
// members that are left are readmitted, and no more volumes are deleted. It is for what waiting
// cannot put right. One call returning it is enough, so it may be about something seen only once.
type Abort events.Blocker

func (a *Abort) Error() string { return a.Unwrap().Error() }
func (a *Abort) Unwrap() error { return (*Fault)(a) }

// ExclusionLifted is what a Foreign member waits for once its exclusion has gone. putBack says how to renew that.
func ExclusionLifted(member Member, putBack string) *events.Blocker {
	wayOut := "cancel the operation and ask again"
	if member.Stays {
		wayOut = "restore it and evacuate it again"
	}
	return &events.Blocker{
		Reason: "ExclusionLifted", Rule: events.OnlyOurs,
		Message: "someone else had excluded " + member.Name + ", and no longer does", Remedy: putBack + ", or " + wayOut,
	}
}
