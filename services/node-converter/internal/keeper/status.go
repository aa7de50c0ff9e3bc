package keeper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	handover "github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	maxMessage     = 2000
	maxNodeMessage = 1000
)

// overview is all that the status is made from.
type overview struct {
	cluster *v1alpha1.YurtCluster
	now     time.Time
	// Either invalid or the rest is set.
	invalid   error
	config    *yurt.Config
	standings []yurt.Standing
	// obstacle is why no node may be changed, and foreign are the cluster objects that are someone else's.
	obstacle *events.Blocker
	foreign  []string
	// rollout is the latest event of the one that is under way.
	rollout events.Progress
}

// concernsNodes reports whether any node needs the cluster objects.
func (o *overview) concernsNodes() bool {
	return slices.ContainsFunc(o.standings, func(s yurt.Standing) bool { return s.State != yurt.Plain && s.State != yurt.Abandoned })
}

func (o *overview) named(states ...yurt.State) (names []string) {
	for _, s := range o.standings {
		if slices.Contains(states, s.State) {
			names = append(names, s.Node.Name)
		}
	}
	return names
}

// status changes only when something has happened, so that a settled cluster is never written.
func (o *overview) status() v1alpha1.YurtClusterStatus {
	status := *o.cluster.Status.DeepCopy()
	status.ObservedGeneration, status.Operation, status.Warnings = o.cluster.Generation, o.rollout.Operation, nil
	set := func(kind string, holds bool, why events.Blocker) {
		c := metav1.Condition{
			Type: kind, Status: truth(holds), Reason: why.Reason, Message: kube.Shorten(why.String(), maxMessage),
			ObservedGeneration: o.cluster.Generation, LastTransitionTime: metav1.NewTime(o.now),
		}
		if holds || kind == handover.ConditionReady || kind == v1alpha1.ConditionPrepared {
			meta.SetStatusCondition(&status.Conditions, c)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}

	obstacle, summary := o.obstacle, events.Blocker{}
	var stall *events.Blocker
	if o.invalid != nil {
		obstacle = &events.Blocker{Reason: v1alpha1.ReasonInvalidConfiguration, Message: o.invalid.Error(), Remedy: "no node is touched until that is mended"}
		status.Phase, stall = v1alpha1.PhaseInvalid, obstacle
	} else {
		status.Nodes, status.NodeConditions = o.nodes()
		status.Warnings, stall = o.warnings(), cmp.Or(obstacle, o.stall())
		status.Phase, summary = o.progress(status.Nodes)
	}

	status.FailureReason, status.FailureMessage = "", ""
	if stall != nil {
		summary = *stall
		status.FailureReason, status.FailureMessage = stall.Reason, kube.Shorten(stall.String(), maxMessage)
	}
	switch {
	case obstacle != nil:
		set(v1alpha1.ConditionPrepared, false, *obstacle)
	case o.concernsNodes():
		set(v1alpha1.ConditionPrepared, true, events.Blocker{Reason: "Prepared", Message: "nodes may be changed"})
	default:
		set(v1alpha1.ConditionPrepared, false, events.Blocker{Reason: yurt.ReasonNoNodes, Message: "the cluster objects are made once a node is selected"})
	}
	settled := status.Phase == v1alpha1.PhaseSucceed && stall == nil
	set(handover.ConditionReady, settled, summary)
	set(handover.ConditionReconciling, !settled && stall == nil, summary)
	set(handover.ConditionStalled, stall != nil, summary)
	return status
}

func (o *overview) progress(n v1alpha1.NodeCounts) (v1alpha1.Phase, events.Blocker) {
	left := n.Changing + n.Pending + n.Offline + n.Troubled
	phase, summary := v1alpha1.PhaseConverting, events.Blocker{Reason: "Converting", Message: fmt.Sprintf("%d of %d nodes are converted", n.Converted, n.Selected)}
	switch {
	case o.config.Deleting:
		phase, summary = v1alpha1.PhaseDeleting, events.Blocker{Reason: "Deleting", Message: fmt.Sprintf("nodes left to revert: %d", left)}
	case left == 0:
		summary.Reason = "Converted"
		return v1alpha1.PhaseSucceed, summary
	case left > n.Selected-n.Converted:
		summary.Message += fmt.Sprintf(", and %d left to revert", left-n.Selected+n.Converted)
	}
	if held := o.held(); held != nil {
		summary.Reason, summary.Message, summary.Remedy = held.Reason, summary.Message+"; "+held.Message, held.Remedy
	} else if changing := o.named(yurt.Changing); len(changing) > 0 {
		summary.Message += "; changing " + yurt.Some(changing)
	}
	return phase, summary
}

// held is what the rollout waits for. That of an earlier spec is about to end, unless it soaks, or its soak has failed.
func (o *overview) held() *events.Blocker {
	if b := o.rollout.Blocker; b != nil &&
		(b.Reason == yurt.ReasonSoaking || b.Reason == yurt.ReasonStillHalted || strings.HasPrefix(o.rollout.Operation, yurt.Edition(o.cluster)+"-")) {
		return b
	}
	return nil
}

// stall is what needs a person.
func (o *overview) stall() *events.Blocker {
	if held := o.held(); held != nil && yurt.Halts(held.Reason) {
		return held
	}
	first := slices.IndexFunc(o.standings, func(s yurt.Standing) bool { return s.Trouble != nil })
	if first < 0 || len(o.named(yurt.Pending, yurt.Changing)) > 0 {
		return nil
	}
	node, stall := o.standings[first], *o.standings[first].Trouble
	stall.Reason = "Node" + string(node.State)
	stall.Message = fmt.Sprintf("in trouble: %s. %s: %s", yurt.Some(o.named(yurt.Failed, yurt.Refused, yurt.Drifted)), node.Node.Name, stall.Message)
	return &stall
}

func (o *overview) warnings() (warnings []string) {
	var both []string
	for _, s := range o.standings {
		if s.Goal.Role == events.CloudNode && o.config.InBothSets(s.Node) {
			both = append(both, s.Node.Name)
		}
	}
	if len(both) > 0 {
		warnings = append(warnings, "in both sets, and so cloud nodes: "+yurt.Some(both))
	}
	if abandoned := o.named(yurt.Abandoned); len(abandoned) > 0 {
		warnings = append(warnings, "abandoned, and left as they are: "+yurt.Some(abandoned))
	}
	if len(o.foreign) > 0 {
		warnings = append(warnings, "made by someone else, and left as they are: "+yurt.Some(o.foreign))
	}
	return append(warnings, spec.Warnings(o.config)...)
}

// listed are the states in the order in which they get room in nodeConditions.
var listed = []yurt.State{yurt.Failed, yurt.Drifted, yurt.Refused, yurt.Changing, yurt.Offline, yurt.Abandoned, yurt.Pending, yurt.Converted, yurt.Plain}

var reasons = map[events.NodeRole]string{
	"": v1alpha1.ReasonNodeRevert, events.CloudNode: v1alpha1.ReasonCloudNodeConvert, events.EdgeNode: v1alpha1.ReasonEdgeNodeConvert,
}

func (o *overview) nodes() (counts v1alpha1.NodeCounts, conditions map[string]v1alpha1.NodeCondition) {
	byState, before := map[yurt.State][]yurt.Standing{}, o.cluster.Status.NodeConditions
	for _, s := range o.standings {
		if s.Goal.Role != "" {
			counts.Selected++
		}
		// A plain node is listed only if it was, which says that its revert is done.
		if _, was := before[s.Node.Name]; was || s.State != yurt.Plain {
			byState[s.State] = append(byState[s.State], s)
		}
	}
	count := func(state yurt.State) int32 { return int32(len(byState[state])) }
	counts.Converted, counts.Changing, counts.Pending, counts.Offline = count(yurt.Converted), count(yurt.Changing), count(yurt.Pending), count(yurt.Offline)
	counts.Troubled = count(yurt.Failed) + count(yurt.Refused) + count(yurt.Drifted)

	conditions = map[string]v1alpha1.NodeCondition{}
	for _, state := range listed {
		for _, s := range byState[state] {
			if len(conditions) < v1alpha1.MaxNodeConditions {
				conditions[s.Node.Name] = o.nodeCondition(s, before[s.Node.Name])
			} else if state != yurt.Plain {
				counts.Unlisted++
			}
		}
	}
	return counts, conditions
}

func (o *overview) nodeCondition(s yurt.Standing, c v1alpha1.NodeCondition) v1alpha1.NodeCondition {
	status, reason := truth(s.Settled()), reasons[s.Goal.Role]
	if status != c.Status || reason != c.Reason {
		c.Status, c.Reason, c.LastTransitionTime = status, reason, metav1.NewTime(o.now)
	}
	if c.Message = string(s.State); s.Settled() {
		c.ObservedGeneration = o.cluster.Generation
	} else {
		c.Message += ": " + kube.Shorten(s.Explain(), maxNodeMessage)
	}
	return c
}

func truth(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}
