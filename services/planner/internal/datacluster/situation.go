package datacluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// Recheck is the longest that anything waits to be looked at again. Events wake it sooner.
	Recheck = 2 * time.Second
	// Poll is for what no event announces.
	Poll = 200 * time.Millisecond
)

// Situation is all that a decision may know.
type Situation struct {
	View
	Now time.Time

	// Op is the operation to advance. It is nil during upkeep.
	Op *record.Record
	// Others are the cluster's other unfinished operations, oldest first, without dry runs.
	Others []*record.Record
	// Marked is the record of the operation that the cluster's status names, if it names one.
	Marked *record.Record
	// Attempts has, for each wish's id, the operations that were started for it.
	Attempts map[string][]*record.Record
	// Claims are the namespace's volume claims. They are read past the point of no return, and on [ReadClaims].
	Claims []*corev1.PersistentVolumeClaim

	// The rest are answers that this pass has got. They are never carried over to the next.
	Check *wire.CheckAnswer
	// WishChecks has the checks that upkeep made, by the id of the wish.
	WishChecks map[string]*wire.CheckAnswer
	Permit     *Permit
	Proof      *Proof
	// Matches has the coordinator's answers, by the outgoing member, and Consents those by the question's subject.
	Matches  map[string]*wire.MatchAnswer
	Consents map[string]wire.Consent
	Gate     *Gate
	// Volumes has the PersistentVolumes that were read, by name. One that does not exist is nil.
	Volumes map[string]*corev1.PersistentVolume
	// Unanswered says why a question got no answer.
	Unanswered *events.Blocker
	// Lock is nil until it has been asked for.
	Lock *Lock
	// Turn is the same for a place among the swaps of a zone.
	Turn *Lock
	// SyncerAlive means that it has answered an [AskStatus].
	SyncerAlive bool
	// Fenced means that this pass has applied a [Fence] or a [FenceResize].
	Fenced bool

	// warnings are the proposal's, for the plan.
	warnings []string
	unposted []unposted
}

// Permit is the tracker's answer about one pod.
type Permit struct {
	wire.Consent
	Pod wire.PodRef
}

// Proof is the syncer's answer about one member.
type Proof struct {
	wire.ProofAnswer
	Member   string
	Received time.Time
}

// Lock is the outcome of asking for a data system's lock.
type Lock struct {
	// HeldBy names the operation in the way, or is "" if the lock is ours.
	HeldBy string
}

// Mark returns the operation's own entry in the cluster's status, or nil if it has not started.
func (s *Situation) Mark() *v1alpha1.OperationStatus {
	if s.Cluster == nil || s.Op.DryRun() {
		return nil
	}
	mark := s.Cluster.Status.Operation
	// An ended mark with no plan on record is that of an earlier operation under the same id.
	if mark == nil || mark.ID != s.Op.ID || !mark.Active() && s.Op.Plan == nil {
		return nil
	}
	return mark
}

// Members returns the members whose goals the operation has set, in order.
func (s *Situation) Members() []v1alpha1.MemberIntent {
	return slices.DeleteFunc(slices.Clone(s.Intent().Members), func(m v1alpha1.MemberIntent) bool { return m.Operation != s.Op.ID })
}

// Committed reports whether the operation is past its point of no return, by either account.
func (s *Situation) Committed() bool {
	mark := s.Mark()
	return s.Op.PastPointOfNoReturn() || mark != nil && mark.Phase == v1alpha1.PhaseCommitted
}

// Commit passes the point of no return, and returns nil once that is done. The
// record comes first, as that is where it races with a cancellation.
func (s *Situation) Commit(because string) Action {
	if a := s.Note(events.Step{Name: events.StepPointOfNoReturn}, "point of no return: %s", because); a != nil {
		return a
	}
	if mark := *s.Mark(); mark.Phase == v1alpha1.PhaseRunning {
		mark.Phase = v1alpha1.PhaseCommitted
		return SetStatus{Operation: &mark, Members: s.Intent().Members}
	}
	return nil
}

// Aim changes the intent for one member.
func (s *Situation) Aim(member v1alpha1.MemberIntent) Action {
	intent := v1alpha1.Intent{Members: slices.Clone(s.Intent().Members)}
	*intent.Member(member.Name) = member
	return SetStatus{Operation: s.Mark(), Members: intent.Members}
}

// Note records a step, and returns nil if the record has it.
func (s *Situation) Note(step events.Step, format string, args ...any) Action {
	if s.Op.Did(step.Name, step.Member) {
		return nil
	}
	return Write{record.Step(step, format, args...)}
}

// Wait says what the operation waits for, unless it has just said so. It looks again
// after the given time at first, and less often as the wait goes on.
func (s *Situation) Wait(blocker events.Blocker, again time.Duration) Action {
	if s.Op.HasSaid(blocker, s.Now) {
		return Idle{max(again, min(s.Now.Sub(s.Op.Seen)/10, Recheck))}
	}
	return Write{record.Blocked(events.Waiting, blocker)}
}

// moment is how long a wait that usually passes by itself may last before it is worth an event.
const moment = 5 * time.Second

// WaitIfItLasts is [Situation.Wait] for what usually passes in a moment, and is then not worth an event.
func (s *Situation) WaitIfItLasts(blocker events.Blocker, again time.Duration) Action {
	if s.Op.State != events.Waiting && s.Now.Sub(s.Op.Seen) < moment {
		return Idle{again}
	}
	return s.Wait(blocker, Recheck)
}

// StillRunning is what waits for a member's pod to go.
func StillRunning(member string) events.Blocker {
	return events.Blocker{
		Reason: "PodStopping", Message: "pod " + member + " has not stopped yet",
		Remedy: "if that lasts, check its node and its finalizers",
	}
}

// Await waits for the syncer to take members to their goals. It stays quiet unless one of them has stalled, or the syncer is gone.
func (s *Situation) Await(members ...v1alpha1.MemberIntent) Action {
	for _, m := range members {
		if stalled := s.Goal(m.Name).Stalled; stalled != nil {
			return s.Wait(*stalled, Recheck)
		}
	}
	switch {
	case s.Now.Sub(s.Op.Seen) < record.RepeatInterval:
	case !s.Answered():
		return s.Wait(silent(wire.Syncer, "has not reported on "+s.Cluster.Name), Recheck)
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Recheck)
	case !s.SyncerAlive:
		return AskStatus{} // Its last report stays on the bus when it dies.
	}
	return Idle{Recheck}
}
