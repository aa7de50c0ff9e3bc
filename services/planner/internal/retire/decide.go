package retire

import (
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// decide returns the next thing to do for an unfinished retirement.
func decide(s *situation) action {
	if !s.begun() {
		if a := begin(s); a != nil {
			return a
		}
	}
	if len(s.nodes) == 0 && !s.op.Did(events.StepUndoing, "") {
		return s.succeed()
	}
	for _, next := range []func() action{s.turnBack, s.cordon, s.follow, s.moveMembers, s.meetDeadline, s.evictRest, s.tally, s.retire} {
		if a := next(); a != nil {
			return a
		}
	}
	return s.await()
}

// begun reports whether it is too late for a rejection, which says that nothing was changed.
func (s *situation) begun() bool {
	return s.op.Plan != nil && (s.resumed() || slices.ContainsFunc(s.op.Events, func(p events.Progress) bool { return p.Step != nil && p.Step.Node != "" }))
}

func (s *situation) succeed() action {
	retired := slices.DeleteFunc(slices.Clone(s.op.Plan.Nodes), func(name string) bool { return slices.Contains(s.missing, name) })
	switch {
	case len(retired) == 0:
		return end(events.Succeeded, "%s left the cluster meanwhile", record.List(s.missing))
	case len(retired) == 1:
		return end(events.Succeeded, "%s is retired, and may be removed", retired[0])
	}
	return end(events.Succeeded, "%s are retired, and may be removed", record.List(retired))
}

// cordon closes all the nodes before anything moves, so that nothing lands on one that is about to go.
// Every operation takes them in the same order, so no two wait for each other.
func (s *situation) cordon() action {
	for _, n := range s.nodes {
		if markedBy(n.Node) != s.op.ID {
			if busy := s.busy(n); busy != nil {
				return s.wait(*busy)
			}
			return change{n, s.markFor(n).put}
		}
		how := "is cordoned"
		if !hasOurCordon(n.Node) {
			how = "was cordoned by someone else"
		}
		if a := s.note(n.step(events.StepCordoned), "%s %s, and takes no new pod or player", n.Name, how); a != nil {
			return a
		}
	}
	if s.changed {
		return idle{time.Millisecond} // More pods may have come until the cordon.
	}
	return nil
}

// markFor leaves out the request's force: what anyone who may annotate a node can write must not end sessions.
func (s *situation) markFor(n *node) mark {
	m := mark{Format: markFormat, Operation: s.op.ID, Source: s.op.Request.Source, DeadlineSeconds: s.op.Request.Data.DeadlineSeconds}
	for _, p := range n.leaving() {
		if toleratesCordon(p.Pod) {
			m.Tolerant = append(m.Tolerant, p.UID)
		}
	}
	return m
}

// busy names the operation that has the node (rule OneAtATime).
func (s *situation) busy(n *node) *events.Blocker {
	other := markedBy(n.Node)
	if r := yurt.RecordOf(n.Node); r != nil && r.Change != nil {
		other = r.Change.Operation
	} else if other == s.op.ID || !s.running[other] {
		return nil
	}
	return &events.Blocker{
		Reason: "Queued", Rule: events.OneAtATime, Message: fmt.Sprintf("operation %s has %s first", other, n.Name), Remedy: "wait for it, or cancel it",
	}
}

// meetDeadline is rule SessionsFinish: only force ends a session. The time runs from the last cordon, when the games are told.
func (s *situation) meetDeadline() action {
	data, sessions := s.op.Request.Data, s.with(events.FateSession)
	deadline := time.Duration(data.DeadlineSeconds) * time.Second
	switch {
	case deadline == 0 || len(sessions) == 0 || s.now.Sub(s.cordoned()) < deadline:
		return nil
	case data.Force:
		return endSession{sessions[0]}
	}
	left := fmt.Sprintf("after %s, a session still runs on %s", deadline, names(sessions))
	if others := s.with(events.FateBlocks, events.FateReplace, events.FateMove, events.FateRefill, events.FateEvict); len(others) > 0 {
		left += "; also left: " + names(others)
	}
	return write{record.Blocked(events.Failed, events.Blocker{
		Reason: "DeadlineExceeded", Rule: events.SessionsFinish, Message: left,
		Remedy: "the cordon stays, and replacements go on: retire again to wait longer, add --force to end sessions, or use kubectl uncordon",
	})}
}

// cordoned is when this planner learned of the last cordon, by its own clock (rule NoForeignClocks).
func (s *situation) cordoned() (last time.Time) {
	for i, p := range s.op.Events {
		if p.Step != nil && p.Step.Name == events.StepCordoned {
			last = s.op.SeenAt(i)
		}
	}
	return last
}

// evictRest comes last on each node, since a member or a game may need its neighbours to the end. It
// keeps to one zone at a time, as two would only take turns under a budget with a topology key.
func (s *situation) evictRest() action {
	var zone *string
	for _, n := range s.nodes {
		rest := n.with(events.FateEvict)
		if len(rest) == 0 || len(rest) < len(n.leaving()) || s.movesFrom(n) || zone != nil && *zone != n.zone() {
			continue
		}
		zone = new(n.zone())
		for _, p := range rest {
			if !p.stopping() && s.mayTry(p.key()) {
				return evict{pod: p}
			}
		}
	}
	return nil
}

// tally puts it on the record when fewer pods are left on a node.
func (s *situation) tally() action {
	for _, n := range s.nodes {
		left := int64(len(n.leaving()))
		moved := events.Movement{Total: left, Unit: "pods"}
		last := s.op.Latest(events.StepVacating, n.Name)
		if last != nil {
			moved.Total = max(left, last.Step.Moved.Total)
		}
		if moved.Done = moved.Total - left; moved.Total > 0 && (last == nil || last.Step.Moved.Done < moved.Done) {
			step := n.step(events.StepVacating)
			step.Moved = &moved
			return write{record.Step(step, "%s: %s have left", n.Name, moved)}
		}
	}
	return nil
}

// retire marks each node that this pass has read, after its cordon, to hold nothing that matters.
func (s *situation) retire() action {
	for _, n := range s.nodes {
		switch {
		case len(n.leaving()) > 0 || s.movesFrom(n):
		case n.volumes == nil:
			return readVolumes{}
		case len(n.volumes.stranded) == 0:
			evidence := []string{n.Name + " is cordoned", "no member, game server or other pod is left to move", "no pod waits for a volume on it"}
			for _, p := range n.with(events.FateStay) {
				evidence = append(evidence, fmt.Sprintf("%s %s", p, p.told))
			}
			evidence = append(evidence, n.volumes.unused...)
			return retireNode{n, evidence[:min(len(evidence), maxBlockers)]}
		}
	}
	return nil
}

// await names the first thing in the way: what needs a person comes before what passes by itself.
func (s *situation) await() action {
	var blockers []events.Blocker
	for _, p := range s.with(events.FateBlocks) {
		blockers = append(blockers, *p.refusal)
	}
	blockers = append(blockers, s.membersAwaited()...)
	for _, n := range s.nodes {
		if n.volumes != nil && len(n.leaving()) == 0 {
			blockers = append(blockers, n.volumes.stranded...)
		}
	}
	for _, p := range s.with(events.FateReplace, events.FateMove, events.FateEvict) {
		if blocker := s.tried[p.key()]; blocker != nil {
			blockers = append(blockers, *blocker)
		}
	}
	if sessions := s.with(events.FateSession); len(sessions) > 0 {
		blockers = append(blockers, sessionsRun(sessions))
	}
	// The rest usually passes in a moment, and is then not worth an event.
	if len(blockers) == 0 && (s.op.State == events.Waiting || s.now.Sub(s.op.Seen) > record.RepeatInterval) {
		blockers = s.stragglers()
	}
	if len(blockers) == 0 || s.saidBeforeLastSteps(blockers[0]) {
		return idle{poll}
	}
	return s.wait(blockers[0])
}

// saidBeforeLastSteps keeps a long wait from being repeated after each step, while steps follow each other.
func (s *situation) saidBeforeLastSteps(blocker events.Blocker) bool {
	for _, p := range slices.Backward(s.op.Events) {
		if p.Kind == events.Waiting {
			return s.op.State != events.Waiting && p.Blocker.Reason == blocker.Reason && s.now.Sub(s.op.Seen) < record.RepeatInterval
		}
	}
	return false
}

func (s *situation) stragglers() (blockers []events.Blocker) {
	for _, c := range s.children {
		if c.Unfinished() {
			blockers = append(blockers, events.Blocker{Reason: "Replacing", Message: c.member() + " is being replaced", Remedy: "follow that with: " + watch(c.Record)})
		}
	}
	if idle := s.with(events.FateRefill); len(idle) > 0 {
		blockers = append(blockers, events.Blocker{
			Reason: "NoReplacement", Message: "no other game server is Ready in the place of " + names(idle),
			Remedy: fmt.Sprintf("if that lasts, see why with: kubectl describe fleet %s -n %s", idle[0].Labels[v1alpha1.FleetLabel], idle[0].Namespace),
		})
	}
	for _, n := range s.nodes {
		if stopping := slices.DeleteFunc(n.leaving(), func(p *pod) bool { return !p.stopping() }); len(stopping) > 0 {
			blockers = append(blockers, events.Blocker{
				Reason: "PodStopping", Message: fmt.Sprintf("%s has yet to stop %s", n.Name, names(stopping)),
				Remedy: "if that lasts because the node is off for good, give it the taint node.kubernetes.io/out-of-service:NoExecute",
			})
		}
	}
	return blockers
}

func sessionsRun(sessions []*pod) events.Blocker {
	return events.Blocker{
		Reason: "SessionRunning", Rule: events.SessionsFinish, Message: "a session runs on " + names(sessions),
		Remedy: "wait for it to end, or delete the pod to end it now",
	}
}

func end(kind events.Kind, format string, args ...any) action {
	return write{events.Progress{Kind: kind, Message: fmt.Sprintf(format, args...)}}
}
