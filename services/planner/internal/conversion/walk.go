package conversion

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/services/planner/internal/rollout"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

var paused = events.Blocker{Reason: "Paused", Message: "the rollout is paused", Remedy: "set the YurtCluster's spec.rollout.paused to false"}

// decideRollout is the plan that walks the nodes.
func decideRollout(s *situation) action {
	switch {
	case s.ahead != "":
		return s.queue()
	case s.config == nil && len(s.running) > 0:
		return idle{recheck}
	case s.cluster == nil && s.op.Plan != nil:
		return end(events.Succeeded, "the YurtCluster is gone")
	case s.config == nil:
		return end(events.Cancelled, "the YurtCluster is gone, or no longer valid")
	}
	members, policy := s.members(), s.config.Rollout
	var soaked time.Duration
	if s.op.State == events.Waiting && s.op.Blocker.Reason == yurt.ReasonSoaking {
		soaked = s.now.Sub(s.op.Seen)
	}
	d := rollout.Decide(rollout.Policy{
		MaxUnavailable: policy.MaxUnavailable, MaxFailures: policy.MaxFailures, Soak: policy.Soak, Paused: policy.Paused,
	}, members, soaked)

	// A batch is seen through its soak even if the spec has changed, or each edit would let another node start at once.
	switch {
	case s.op.Plan == nil:
		return planRollout(s.standings)
	case d.Verdict == rollout.Busy:
		return idle{recheck}
	case d.Verdict == rollout.Soak:
		return s.wait(events.Blocker{
			Reason: yurt.ReasonSoaking, Message: fmt.Sprintf("%s must stay Ready for %s", yurt.Some(d.Names), policy.Soak),
			Remedy: "the YurtCluster's spec.rollout.soak sets how long",
		}, d.Left)
	case d.Verdict == rollout.Soaked:
		return step(events.StepSoaked, "", "%s stayed Ready", yurt.Some(d.Names))
	case d.Verdict == rollout.Finished && len(d.Names) == 0:
		return end(events.Succeeded, "no node is left to change")
	case !s.current() && d.Verdict == rollout.Halted && slices.ContainsFunc(d.Names, s.isSettled):
		// Only this record knows that the node failed its soak. The next rollout would take it for proof that the change works.
		return s.wait(s.blame(yurt.ReasonStillHalted, "the rollout has halted at", d.Names), 0)
	case !s.current():
		return end(events.Cancelled, "generation %d of the YurtCluster takes over", s.cluster.Generation)
	case d.Verdict == rollout.Finished:
		return write{record.Blocked(events.Failed, s.blame("NodesLeftBehind", "all nodes are done but", d.Names))}
	case d.Verdict == rollout.Halted:
		return s.wait(s.blame(yurt.ReasonHalted, "the rollout has halted at", d.Names), 0)
	case d.Verdict == rollout.Paused:
		return s.wait(paused, 0)
	case d.Verdict == rollout.Stranded:
		return s.wait(offline(d.Names, s.config), 0)
	}
	if unprepared := yurt.Unprepared(s.cluster); unprepared != nil {
		return s.wait(*unprepared, recheck)
	}
	var batch start
	for _, name := range d.Names {
		batch.requests = append(batch.requests, childRequest(s.standing(name)))
	}
	return batch
}

func childRequest(node yurt.Standing) events.Request {
	request := events.Revert(node.Node.Name)
	if node.Goal.Role != "" {
		request = events.Convert(node.Node.Name, node.Goal.Role)
	}
	request.Source = record.SourceYurtCluster
	return request
}

// index finds a node among the standings, which are sorted by name.
func (s *situation) index(name string) (int, bool) {
	return slices.BinarySearchFunc(s.standings, name, func(node yurt.Standing, name string) int { return cmp.Compare(node.Node.Name, name) })
}

func (s *situation) standing(name string) yurt.Standing {
	i, _ := s.index(name)
	return s.standings[i]
}

func (s *situation) isSettled(name string) bool { return s.standing(name).Settled() }

// history returns the nodes whose batch has soaked, and the steps that started a child since.
func history(op *record.Record) (soaked map[string]bool, latest []*events.Step) {
	soaked = map[string]bool{}
	for _, p := range op.Events {
		switch {
		case p.Step == nil:
		case p.Step.Name == events.StepChildStarted:
			latest = append(latest, p.Step)
		case p.Step.Name == events.StepSoaked:
			for _, started := range latest {
				soaked[started.Member] = true
			}
			latest = nil
		}
	}
	return soaked, latest
}

// members puts reverts first, then the cloud nodes, on which the edge may depend. In each group the control plane comes last.
func (s *situation) members() []rollout.Member {
	soaked, latest := history(s.op)
	soaking := map[string]bool{}
	for _, started := range latest {
		soaking[started.Member] = true
	}
	var ranks [6][]rollout.Member
	for _, node := range s.standings {
		name := node.Node.Name
		m := rollout.Member{Name: name, Group: string(node.Goal.Role), Undo: node.Goal.Role == ""}
		switch {
		case node.State == yurt.Abandoned:
			continue
		case node.State == yurt.Changing || s.running[name]:
			m.State = rollout.Running
		case node.State == yurt.Pending:
			m.State = rollout.Pending
		case node.State == yurt.Offline:
			m.State = rollout.Offline
		case node.State == yurt.Failed, soaking[name] && (node.State == yurt.Drifted || node.Settled() && !kube.IsNodeReady(node.Node)):
			m.State = rollout.Failed
		case node.State == yurt.Refused:
			m.State = rollout.Skipped
		case soaking[name]:
			m.State = rollout.Soaking
		case soaked[name]:
			m.State = rollout.Done
		case node.State == yurt.Plain:
			continue
		default:
			m.State = rollout.Settled
		}
		rank := 2 * slices.Index([]events.NodeRole{"", events.CloudNode, events.EdgeNode}, node.Goal.Role)
		if yurt.IsControlPlane(node.Node) {
			rank++
		}
		ranks[rank] = append(ranks[rank], m)
	}
	return slices.Concat(ranks[:]...)
}

func due(node yurt.Standing) bool { return node.State == yurt.Pending || node.State == yurt.Offline }

func planRollout(standings []yurt.Standing) action {
	names, count := map[events.NodeRole][]string{}, 0
	for _, node := range standings {
		if due(node) {
			names[node.Goal.Role] = append(names[node.Goal.Role], node.Node.Name)
			count++
		}
	}
	plan := &events.Plan{}
	for _, role := range []events.NodeRole{"", events.CloudNode, events.EdgeNode} {
		if len(names[role]) > 0 {
			plan.Steps = append(plan.Steps, fmt.Sprintf("make %s of %s", noun(role), yurt.Some(names[role])))
		}
	}
	return write{events.Progress{Kind: events.Planned, Message: fmt.Sprintf("change %d of %d nodes, a canary first", count, len(standings)), Plan: plan}}
}

// blame names the nodes, and tells the first one's story.
func (s *situation) blame(reason, lead string, names []string) events.Blocker {
	first := s.standing(names[0])
	blocker := events.Blocker{Message: names[0] + ": it stopped being Ready after its change", Remedy: "the rollout goes on once it is Ready again, is deselected, or is to get another hub"}
	if first.Trouble != nil {
		blocker = troubleOf(first)
	}
	blocker.Reason, blocker.Message = reason, fmt.Sprintf("%s %s. %s", lead, yurt.Some(names), blocker.Message)
	return blocker
}

func offline(names []string, config *yurt.Config) events.Blocker {
	blocker := events.Blocker{Reason: yurt.ReasonOffline, Message: "not Ready, or being retired: " + yurt.Some(names), Remedy: "each gets its turn when it is back"}
	if config.Deleting {
		blocker.Remedy += ", or is left as it is if you set spec.rollout.abandonOfflineNodes, or its annotation " + v1alpha1.AbandonAnnotation + "=true"
	}
	return blocker
}
