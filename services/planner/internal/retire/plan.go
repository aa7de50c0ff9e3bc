package retire

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/words"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// These keep a plan within one message, and the rehearsals for it within one pass.
const (
	maxPlannedPods = 500
	maxBlockers    = 50
	maxRehearsals  = 40
)

// begin takes an operation to its plan, or to an end.
func begin(s *situation) action {
	if why := s.unwanted(); why != "" && !s.resumed() {
		return end(events.Cancelled, "%s, before anything was changed", why)
	}
	if refusal := s.flawInNodes(); refusal != nil {
		return write{record.Blocked(events.Rejected, *refusal)}
	}
	if a := s.inquire(); a != nil {
		return a
	}
	switch refusals := s.refusals(); {
	case len(refusals) > 0 && s.op.Request.Source == record.SourceAnnotation && !s.resumed():
		return s.wait(refusals[0]) // The annotation stands, so a rejection would only be followed by another.
	case s.op.Plan == nil:
		plan := s.plan()
		return write{events.Progress{Kind: events.Planned, Message: plan.Steps[0], Plan: &plan}}
	case len(refusals) > 0 && !s.resumed():
		return write{record.Blocked(events.Rejected, refusals[0])}
	case !s.op.DryRun():
		return nil
	case len(s.op.Plan.Blockers) > 0:
		return end(events.Succeeded, "dry run: this would wait, because %s", s.op.Plan.Blockers[0].Message)
	}
	return end(events.Succeeded, "dry run: nothing is in the way, and nothing was changed")
}

// resumed reports whether a node has the operation's mark, which it can have before the record says so.
func (s *situation) resumed() bool {
	return !s.op.DryRun() && slices.ContainsFunc(s.nodes, func(n *node) bool { return markedBy(n.Node) == s.op.ID })
}

func (s *situation) flawInNodes() *events.Blocker {
	const list = "list them with: kubectl get nodes --show-labels"
	switch {
	case s.resumed():
	case len(s.missing) > 0:
		return &events.Blocker{Reason: "NodeNotFound", Message: "there is no node " + record.List(s.missing), Remedy: list}
	case len(s.nodes) == 0:
		return &events.Blocker{Reason: "NodeNotFound", Message: "no node matches " + s.op.Request.Data.Selector, Remedy: list}
	case len(s.nodes) > events.MaxRetiredNodes:
		return &events.Blocker{
			Reason: "TooManyNodes", Message: fmt.Sprintf("%d nodes match", len(s.nodes)),
			Remedy: fmt.Sprintf("narrow the selector to %d or fewer, and cordon the others first", events.MaxRetiredNodes),
		}
	}
	return nil
}

// inquire returns the next question for the plan. Of each workload's pods, one stands for all.
func (s *situation) inquire() action {
	for _, n := range s.nodes {
		if n.volumes == nil {
			return readVolumes{}
		}
	}
	asked := map[string]bool{}
	for _, p := range s.with(events.FateReplace, events.FateMove, events.FateEvict) {
		workload := p.String()
		if owner := metav1.GetControllerOfNoCopy(p); owner != nil && p.fate != events.FateReplace {
			workload = string(owner.UID)
		}
		switch {
		case asked[workload], len(asked) == maxRehearsals, p.fate == events.FateReplace && p.inSwap():
			continue
		case !s.mayTry(p.key()):
		case p.fate == events.FateReplace:
			return replace{pod: p, dryRun: true}
		default:
			return evict{pod: p, dryRun: true}
		}
		asked[workload] = true
	}
	return nil
}

// refusals are what no wait would cure.
func (s *situation) refusals() (refusals []events.Blocker) {
	if len(s.elsewhere) == 0 {
		refusals = append(refusals, events.Blocker{
			Reason: "NoNodeLeft", Message: "no other node is Ready and takes pods", Remedy: "add or uncordon one first, or retire fewer",
		})
	}
	for _, p := range s.with(events.FateBlocks) {
		refusals = append(refusals, *p.refusal)
	}
	for _, n := range s.nodes {
		refusals = append(refusals, n.volumes.stranded...)
	}
	return refusals
}

// delays are what the operation would wait for.
func (s *situation) delays() (delays []events.Blocker) {
	for _, n := range s.nodes {
		if busy := s.busy(n); busy != nil {
			delays = append(delays, *busy)
		}
		if members := n.with(events.FateReplace); len(members) > 0 && n.zone() != "" && !slices.Contains(s.elsewhere, n.zone()) {
			delays = append(delays, events.Blocker{
				Reason: "NoRoom", Message: fmt.Sprintf("%s must stay in %s, where no other node takes pods", members[0], n.zone()),
				Remedy: "add a node there, or let an autoscaler do it",
			})
		}
	}
	for _, p := range s.with(fates...) {
		if blocker := s.tried[p.key()]; blocker != nil && p.refusal == nil {
			delays = append(delays, *blocker)
		}
	}
	if sessions := s.with(events.FateSession); len(sessions) > 0 {
		delays = append(delays, sessionsRun(sessions))
	}
	return delays
}

func (s *situation) plan() events.Plan {
	var plan events.Plan
	var pods []*pod
	for _, n := range s.nodes {
		plan.Nodes, pods = append(plan.Nodes, n.Name), append(pods, n.pods...)
		plan.Warnings = append(plan.Warnings, n.volumes.unused...)
	}
	slices.SortStableFunc(pods, byFate)
	for _, p := range pods[:min(len(pods), maxPlannedPods)] {
		plan.Pods = append(plan.Pods, events.PlannedPod{Node: p.Spec.NodeName, Namespace: p.Namespace, Name: p.Name, Fate: p.fate, Message: p.told})
	}
	bare := slices.DeleteFunc(s.with(events.FateEvict), func(p *pod) bool { return metav1.GetControllerOfNoCopy(p) != nil })
	if len(bare) > 0 {
		plan.Warnings = append(plan.Warnings, "no controller makes "+names(bare)+" again")
	}
	for _, p := range s.with(events.FateReplace, events.FateMove) {
		plan.Warnings = append(plan.Warnings, kube.PreemptionWarning(p.Pod)...)
	}
	plan.Warnings = plan.Warnings[:min(len(plan.Warnings), maxBlockers)]
	if s.late() {
		plan.Warnings = append(plan.Warnings, "answers came slowly, so more may be in the way than is listed")
	}
	if more := len(pods) - maxPlannedPods; more > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%d more pods are not listed", more))
	}
	plan.Blockers = append(s.refusals(), s.delays()...)
	plan.Blockers = plan.Blockers[:min(len(plan.Blockers), maxBlockers)]
	plan.Steps = s.steps(record.List(plan.Nodes))
	return plan
}

func (s *situation) steps(nodes string) []string {
	steps := []string{"cordon " + nodes}
	add := func(fate events.Fate, noun, format string) {
		if pods := s.with(fate); len(pods) > 0 {
			steps = append(steps, fmt.Sprintf(format, words.Count(len(pods), noun)))
		}
	}
	add(events.FateRefill, "idle game server", "replace %s elsewhere")
	add(events.FateReplace, "data member", "replace %s, side by side across DataClusters")
	add(events.FateMove, "data member", "evict %s, and wait for each to catch up")
	deadline := time.Duration(s.op.Request.Data.DeadlineSeconds) * time.Second
	switch {
	case deadline == 0:
		add(events.FateSession, "session", "wait for %s to end")
	case s.op.Request.Data.Force:
		add(events.FateSession, "session", "wait up to "+deadline.String()+" for %s to end, and then end what is left by force")
	default:
		add(events.FateSession, "session", "wait up to "+deadline.String()+" for %s to end, and then stop and say what is left")
	}
	add(events.FateEvict, "pod", "evict %s, as the budgets allow")
	return append(steps, "mark "+nodes+" as retired")
}

func names(pods []*pod) string {
	var all []string
	for _, p := range pods {
		all = append(all, p.String())
	}
	return record.List(all)
}
