package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// history is what the rules remember. The services see none of it. Its ints are numbers of moves.
type history struct {
	// records are those on the bus, by id.
	records map[string]*events.Operation
	// progress has every event that was ever recorded.
	progress []events.Progress
	// sent has every request, and owed the ids of those that must have a record.
	sent map[string]events.Request
	owed []string
	// wishes has each cluster's last wish for a size, while nothing else has a say in it.
	wishes map[string]wish
	// specSetBy has the request whose size stands in each cluster's spec, if one does.
	specSetBy map[string]string

	// goalEnded has the last move in which a member stopped having a goal.
	goalEnded map[memberGoal]int
	// plannedSize has the size that each StatefulSet's running operation expects it to have.
	plannedSize map[string]int32
	// released has the volumes of members that Handover removed, until a pod uses them again.
	released map[types.UID]bool
	// flipped has the last move in which each pod became available, or stopped being so.
	flipped map[string]int

	// disrupted has the pods that Handover stopped or let be evicted while they were available, until they are so again.
	disrupted map[string]int
	// startedIn has the move in which each pod last started.
	startedIn map[string]int
	// removedByOthers has the StatefulSets that a user deleted.
	removedByOthers map[string]bool
	// cordoned has the nodes whose cordon is a user's.
	cordoned map[string]bool
	// seated has each request's id joined with a server that it was given.
	seated map[string]bool
	// failedIn has the move in which each node's change last failed.
	failedIn map[string]int
	// labelled has the nodes with an edge-worker label of the user's, and retried counts the requests that were to mend each.
	labelled map[string]bool
	retried  map[string]int

	// deletesVolumes is the volume policy of all DataClusters.
	deletesVolumes bool

	// adoptedAgain means that some StatefulSet has been without its DataCluster.
	adoptedAgain bool
	// helmed means that the guard may have made requests, at moments that no script knows.
	helmed bool

	wiped, resizedByOthers int
	lastWrite              time.Time
}

// wish is a size that was asked for: in the spec or, if it has an id, by a request.
type wish struct {
	replicas int32
	id       string
}

type memberGoal struct {
	member string
	goal   v1alpha1.Goal
}

func newHistory() history {
	return history{
		records: map[string]*events.Operation{}, sent: map[string]events.Request{}, wishes: map[string]wish{}, specSetBy: map[string]string{},
		goalEnded: map[memberGoal]int{}, plannedSize: map[string]int32{}, released: map[types.UID]bool{},
		disrupted: map[string]int{}, startedIn: map[string]int{}, removedByOthers: map[string]bool{}, failedIn: map[string]int{},
		cordoned: map[string]bool{}, seated: map[string]bool{}, labelled: map[string]bool{}, retried: map[string]int{}, flipped: map[string]int{}, wiped: -1, resizedByOthers: -1, lastWrite: time.Now(),
	}
}

// record returns an operation's record, which may have no events.
func (w *world) record(id string) *events.Operation {
	if op := w.history.records[id]; op != nil {
		return op
	}
	return &events.Operation{}
}

// goal returns what Handover wants of a member now, or "".
func (w *world) goal(member string) v1alpha1.Goal {
	for _, c := range all[v1alpha1.DataCluster](w) {
		if m := c.Status.Intent.Member(member); m != nil {
			return m.Goal
		}
	}
	return ""
}

// hadGoal reports whether a member has had one of the goals at any time since the running task began.
func (w *world) hadGoal(member string, goals ...v1alpha1.Goal) bool {
	for _, goal := range goals {
		if ended, found := w.history.goalEnded[memberGoal{member, goal}]; w.goal(member) == goal || found && ended >= w.running.began {
			return true
		}
	}
	return false
}

// wrote notes that the world has not settled yet.
func (w *world) wrote() { w.history.lastWrite = time.Now() }

// check holds a service's deed against every rule.
func (w *world) check(judge func(rule) error) {
	for _, r := range rules {
		if err := judge(r); err != nil {
			if w.running != nil {
				err = fmt.Errorf("%s %w", w.running, err)
			}
			w.fail(fmt.Errorf("%s: %w", r.name, err))
		}
	}
}

func (w *world) recorded(p events.Progress) {
	w.tell("%s %s: %s", p.Operation, p.Kind, p.Message)
	if p.Plan != nil {
		for _, warning := range p.Plan.Warnings {
			w.tell("%s warning: %s", p.Operation, warning)
		}
	}
	op := w.record(p.Operation)
	w.check(func(r rule) error { return r.progress.judge(w, appended{op, p}) })
	op.Apply(p)
	w.history.records[p.Operation], w.history.progress = op, append(w.history.progress, p)
}

func (w *world) ordered(o order) {
	w.check(func(r rule) error { return r.order.judge(w, o) })
}

// changed is told of every write to Kubernetes. Only those of services are judged.
func (w *world) changed(before, after client.Object) {
	if !isWebhookConfiguration(kindOf(cmp.Or(before, after))) {
		w.wrote()
	}
	if w.running != nil {
		w.check(func(r rule) error { return r.write.judge(w, written[client.Object]{before, after}) })
	}
	switch before := before.(type) {
	case *corev1.Pod:
		after, _ := after.(*corev1.Pod)
		w.podChanged(before, after)
	case *corev1.Node:
		if yurt.TroubleOf(before) == nil {
			w.history.failedIn[before.Name] = w.moves
		}
	case *v1alpha1.DataCluster:
		if after, exists := after.(*v1alpha1.DataCluster); exists {
			w.clusterChanged(written[*v1alpha1.DataCluster]{before, after})
		}
	case *appsv1.StatefulSet:
		if after == nil {
			w.release(placesOf(before)...)
		} else if size := kube.Size(after.(*appsv1.StatefulSet)); w.running != nil && size != kube.Size(before) {
			w.history.plannedSize[before.Name] = size
			w.release(removed(written[*appsv1.StatefulSet]{before, after.(*appsv1.StatefulSet)})...)
		}
	}
}

// release notes that Handover has stopped these members, and so may go on to their volumes.
func (w *world) release(members ...string) {
	for _, name := range members {
		if claim := w.claimOf(name); claim != nil {
			w.history.released[claim.UID] = true
		}
	}
}

func (w *world) disrupt(pod *corev1.Pod) {
	if available(pod) {
		w.history.disrupted[pod.Name] = w.moves
	}
}

// podChanged is given no pod after one that is gone.
func (w *world) podChanged(before, after *corev1.Pod) {
	if available(before) != available(after) {
		w.history.flipped[before.Name] = w.moves
	}
	if after == nil || after.DeletionTimestamp != nil {
		w.games.endSession(before.Name)
	}
	if available(after) {
		delete(w.history.disrupted, before.Name)
	}
	if w.running != nil && after != nil && deleted(written[*corev1.Pod]{before, after}) {
		w.release(before.Name)
	}
}

func deleted[P client.Object](c written[P]) bool {
	return c.before.GetDeletionTimestamp() == nil && c.after.GetDeletionTimestamp() != nil
}

// idle reports whether a pod is a twin before its commit, or has been swapped out.
func (w *world) idle(name string) bool {
	pod := get[corev1.Pod](w, name)
	for _, c := range all[v1alpha1.DataCluster](w) {
		if m := c.Status.Intent.Member(name); m != nil && m.Idle() {
			return true
		}
		if pod != nil && kube.IsMember(c, pod) {
			return roster.IsIdle(c, pod)
		}
	}
	return pod != nil && pod.Labels[v1alpha1.ClusterLabel] != ""
}

func (w *world) clusterChanged(c written[*v1alpha1.DataCluster]) {
	for _, m := range c.before.Status.Intent.Members {
		w.history.goalEnded[memberGoal{m.Name, m.Goal}] = w.moves
		if m.Idle() && c.after.DeletionTimestamp != nil && c.after.Status.Intent.Member(m.Name) == nil {
			w.data.disown(m.Name)
		}
	}
	for _, m := range c.after.Status.Intent.Members {
		if c.before.Status.Intent.Member(m.Name) == nil {
			w.history.goalEnded[memberGoal{m.Name, ""}] = w.moves
		}
	}
	if specSize(c.before) != specSize(c.after) {
		delete(w.history.specSetBy, c.after.Name)
		if w.running != nil {
			if asked := w.history.sent[w.running.key].Data.Replicas; asked != nil && *asked == *c.after.Spec.Replicas && *asked != w.size(c.after.Name) {
				w.history.specSetBy[c.after.Name] = w.running.key
			}
		}
	}
	if mark := started(c); mark != nil {
		w.history.plannedSize[c.after.Name] = mark.From
	}
	if w.trace != nil {
		state, _ := json.Marshal([]any{c.after.Status.Operation, c.after.Status.Intent}) // API types always encode.
		w.log("  %s: replicas %s, %s", c.after.Name, specSize(c.after), state)
	}
}

func available(pod *corev1.Pod) bool { return pod != nil && kube.IsAvailable(pod) }

// started returns the operation that a write has put on the cluster, or nil.
func started(c written[*v1alpha1.DataCluster]) *v1alpha1.OperationStatus {
	if was, mark := c.before.Status.Operation, c.after.Status.Operation; mark.Active() && (!was.Active() || was.ID != mark.ID) {
		return mark
	}
	return nil
}

func specSize(c *v1alpha1.DataCluster) string {
	if c.Spec.Replicas == nil {
		return "unset"
	}
	return fmt.Sprint(*c.Spec.Replicas)
}
