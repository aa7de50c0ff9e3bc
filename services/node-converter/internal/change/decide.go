// Package change takes one node through its change, and checks converted nodes for drift.
//
// All that it must remember is the record on the Node. A node has at most one Job, since the Job's
// name comes from the node's (rule OneAtATime), and a Job that is lost is made again with the same order.
package change

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// poll is for what no fact announces, such as an image that cannot be pulled.
const poll = 2 * time.Second

const linux = string(corev1.Linux)

// view is all that a decision rests on. It was read live.
type view struct {
	node    *corev1.Node
	record  *yurt.Record
	command *wire.NodeCommand
	// config is nil unless there is a valid spec, and edition is empty unless nodes may be changed for it.
	config  *yurt.Config
	edition string

	// job is the node's Job, or nil.
	job     *batchv1.Job
	jobPods []*corev1.Pod
	// overdue means that the spec's timeout has passed with the Job not started, or with the node silent while its pods restart.
	overdue bool
	// crowded means that enough Jobs are running for a check to wait.
	crowded bool

	// These are read only when they can matter.
	pods       []*corev1.Pod
	unapproved []string
	// refusal is why the last eviction or write of this pass was turned down.
	refusal *events.Blocker
	evicted bool
}

// decision is one thing to do. With none, the pass ends.
type decision struct {
	// node is the Node as it should be written, and event is posted once it is.
	node  *corev1.Node
	event *kube.Event
	run   *work
	// clear deletes the node's Job.
	clear bool
	evict []*corev1.Pod

	again time.Duration
}

func decide(v *view) decision {
	switch {
	case v.record != nil && v.record.Later():
		return decision{}
	case v.record != nil && v.record.Change != nil:
		return v.proceed()
	case v.commanded():
		return v.begin()
	case v.config != nil && v.record.CheckDue(v.node) && v.config.Assess(v.node).State == yurt.Converted && kube.IsNodeReady(v.node):
		return v.check()
	}
	return decision{clear: v.job != nil && v.job.DeletionTimestamp == nil}
}

// commanded is false for a command that is late or repeated, since the node is then no longer Pending for its edition.
func (v *view) commanded() bool {
	c := v.command
	return c != nil && v.edition != "" && c.Edition == v.edition && c.Node == v.node.UID && v.config.Assess(v.node).State == yurt.Pending
}

func (v *view) begin() decision {
	if v.record == nil {
		v.record = &yurt.Record{}
	}
	goal := v.config.GoalOf(v.node)
	change := &yurt.Change{Operation: v.command.Operation, Goal: goal, Hub: v.config.Hubs[goal.Role].Enabled}
	switch v.record.Change = change; {
	case change.Hub && cmp.Or(v.node.Status.NodeInfo.OperatingSystem, linux) != linux:
		// Its Job could never start, so it would halt the rollout, and then hold up the deletion.
		return v.reported(hostwork.Report{
			Outcome: hostwork.Refused, Reason: hostwork.UnsupportedLayout, Message: "it runs " + v.node.Status.NodeInfo.OperatingSystem + ", and the hub runs only on Linux",
		})
	case change.Hub:
		change.Stage = yurt.Converting
	case !v.record.Touched:
		return v.finish("")
	case v.restartsPods():
		change.Stage = yurt.Bypassing
	default:
		change.Stage = yurt.Reverting
	}
	return v.note(nil, &kube.Event{Reason: string(change.Stage), Message: change.Operation + ": " + change.Stage.Explain()})
}

// restartsPods goes by the role whose hub comes or goes.
func (v *view) restartsPods() bool {
	role := v.record.Role
	if v.record.Change.Hub {
		role = v.record.Change.Goal.Role
	}
	return v.config != nil && v.config.Hubs[role].RestartPods
}

var actions = map[yurt.Stage]hostwork.Action{yurt.Converting: hostwork.Convert, yurt.Bypassing: hostwork.Bypass, yurt.Reverting: hostwork.Revert}

func (v *view) proceed() decision {
	change := v.record.Change
	step := change.Operation + "/" + string(change.Stage)
	switch {
	case v.job != nil && stepOf(v.job) == step:
		return v.await()
	case v.job != nil && v.job.DeletionTimestamp == nil:
		return decision{clear: true}
	case v.config == nil:
		return v.wait(&events.Blocker{Reason: "NoValidSpec", Message: "its change goes on once there is a valid YurtCluster", Remedy: yurt.MendSpec})
	case change.Stage == yurt.RestartingPods:
		return v.restartPods()
	case v.job != nil:
		return v.wait(&events.Blocker{
			Reason: "Queued", Rule: events.OneAtATime, Message: "the pods of an earlier Job " + v.job.Name + " are still stopping", Remedy: lookAt(v.job),
		})
	case change.Stage == yurt.Converting && v.config.GoalOf(v.node) != change.Goal:
		// The order cannot be made again, and the new one must not pass its canary by.
		v.record.Change, v.record.Revision, v.record.Touched = nil, "", true
		return v.note(nil, nil)
	case v.refusal != nil:
		return v.wait(v.refusal)
	}
	return decision{run: &work{step: step, order: spec.Order(v.config, actions[change.Stage], change.Operation, v.node, change.Goal.Role)}}
}

func (v *view) await() decision {
	switch end := outcomeOf(v); {
	case end.report != nil && end.report.Outcome == hostwork.Done:
		return v.advance(*end.report)
	case end.report != nil:
		return v.reported(*end.report)
	case end.failure != nil:
		return v.fail(yurt.Failed, *end.failure)
	case end.lost && v.job.DeletionTimestamp == nil:
		return decision{clear: true}
	default:
		return v.wait(end.waiting)
	}
}

func (v *view) advance(report hostwork.Report) decision {
	change := v.record.Change
	change.Waiting, change.Stale = nil, yurt.Period{Until: report.RedirectedAt}
	if !change.Hub && !report.RedirectedAt.IsZero() {
		change.Stale = yurt.Period{From: report.RedirectedAt, Until: report.BypassedAt}
	}
	if change.Stage == yurt.Reverting || change.Stage == yurt.Converting && !v.restartsPods() {
		return v.finish(v.stalePods())
	}
	v.record.Revision, v.record.Touched, change.Stage = "", true, yurt.RestartingPods
	return v.note(nil, nil)
}

func (v *view) reported(report hostwork.Report) decision {
	state, blocker := yurt.Failed, events.Blocker{Reason: string(report.Reason), Message: kube.Shorten(report.Message, maxMessage)}
	switch report.Outcome {
	case hostwork.Refused:
		state, blocker.Message = yurt.Refused, "refused, with nothing written: "+blocker.Message
	case hostwork.RolledBack:
		blocker.Rule, blocker.Message = events.ComeBackOrRollBack, "rolled back by itself: "+blocker.Message
	default:
		blocker.Rule, blocker.Message = events.ComeBackOrRollBack, "failed, and is still trying to roll back: "+blocker.Message
	}
	if state == yurt.Failed && len(v.unapproved) > 0 {
		blocker.Message = fmt.Sprintf("nobody approved its hub's CertificateSigningRequest %s (see spec.yurtHub.approveCertificates), and it %s",
			yurt.Some(v.unapproved), blocker.Message)
	}
	return v.fail(state, blocker)
}

const maxMessage = 600

// fail ends the change. Unless the node refused it, what the host holds is no longer known, so a revert will visit it.
func (v *view) fail(state yurt.State, blocker events.Blocker) decision {
	r, change := v.record, v.record.Change
	if r.Change = nil; state == yurt.Failed {
		r.Revision, r.Touched = "", true
	} else if r.Role == "" && !r.Touched {
		v.record = nil
	}
	blocker.Remedy = yurt.Retry(v.node.Name, change.Goal)
	return v.note(&yurt.Trouble{State: state, Revision: change.Goal.Revision, Blocker: blocker},
		&kube.Event{Warning: true, Reason: string(state), Message: change.Operation + ": " + blocker.String()})
}

// finish labels the node only now, so that the label never says more than is true.
func (v *view) finish(remark string) decision {
	r, change, node := v.record, v.record.Change, v.node.DeepCopy()
	label, labelled := node.Labels[v1alpha1.EdgeWorkerLabel]
	event := &kube.Event{Reason: "Reverted", Message: change.Operation + ": it is a plain node" + remark}
	if role := change.Goal.Role; role != "" {
		if r.Role == "" && labelled {
			r.FormerLabel = &label
		}
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.EdgeWorkerLabel, yurt.Label(role))
		yurt.Note(node, &yurt.Record{Goal: change.Goal, Touched: change.Hub, FormerLabel: r.FormerLabel, Checked: yurt.Boot(node)}, nil)
		event.Reason, event.Message = "Converted", fmt.Sprintf("%s: its role is %s%s", change.Operation, role, remark)
		return decision{node: node, event: event}
	}
	// A value that someone else has set since is theirs (rule OnlyOurs).
	if r.Role != "" && label == yurt.Label(r.Role) {
		if delete(node.Labels, v1alpha1.EdgeWorkerLabel); r.FormerLabel != nil {
			node.Labels[v1alpha1.EdgeWorkerLabel] = *r.FormerLabel
		}
	}
	yurt.Note(node, nil, nil)
	return decision{node: node, event: event}
}

// wait writes what holds the change up, if that is news.
func (v *view) wait(blocker *events.Blocker) decision {
	change := v.record.Change
	if blocker == change.Waiting || blocker != nil && change.Waiting != nil && *blocker == *change.Waiting {
		return decision{again: poll}
	}
	change.Waiting = blocker
	return v.note(nil, nil)
}

func (v *view) note(trouble *yurt.Trouble, event *kube.Event) decision {
	node := v.node.DeepCopy()
	yurt.Note(node, v.record, trouble)
	return decision{node: node, event: event}
}
