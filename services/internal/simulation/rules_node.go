package simulation

import (
	"errors"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/yurt"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func runsOneJobANode(w *world, change written[client.Object]) error {
	job, isJob := change.after.(*batchv1.Job)
	if !isJob || change.before != nil {
		return nil
	}
	for _, pod := range w.jobPods() {
		if pod.Spec.NodeName == job.Spec.Template.Spec.NodeName && pod.Status.Phase != corev1.PodSucceeded {
			return fmt.Errorf("makes a Job for %s, on which pod %s still works", pod.Spec.NodeName, pod.Name)
		}
	}
	return nil
}

func changing(node *corev1.Node) bool {
	r := yurt.RecordOf(node)
	return r != nil && r.Change != nil
}

// changesOneNode holds because a tenth of these few nodes makes batches of one.
func changesOneNode(w *world, node written[*corev1.Node]) error {
	if changing(node.before) || !changing(node.after) {
		return nil
	}
	for _, other := range all[corev1.Node](w) {
		if other.Name != node.after.Name && changing(other) {
			return fmt.Errorf("begins to change %s while %s is being changed", node.after.Name, other.Name)
		}
	}
	return nil
}

func haltsAfterAFailure(w *world, p appended) error {
	if p.Verb != events.VerbRollout || p.Step == nil || p.Step.Name != events.StepChildStarted || !strings.HasPrefix(p.Message, string(events.VerbConvert)) {
		return nil
	}
	for _, s := range w.standings() {
		if s.State == yurt.Failed && w.history.failedIn[s.Node.Name] < w.running.began {
			return fmt.Errorf("gives %s its turn although %s has failed", p.Step.Member, s.Node.Name)
		}
	}
	return nil
}

// labelsOnlyWhatIsTrue keeps a node from passing for converted when it has rolled back, or for plain while it has a hub.
func labelsOnlyWhatIsTrue(w *world, node written[*corev1.Node]) error {
	name, label := node.after.Name, node.after.Labels[yurtv1alpha1.EdgeWorkerLabel]
	switch hasHub := w.host(name).hasHub; {
	case label != node.before.Labels[yurtv1alpha1.EdgeWorkerLabel] && label == yurt.Label(events.EdgeNode) && !hasHub:
		return fmt.Errorf("labels %s as an edge node, which has no hub", name)
	case yurt.RecordOf(node.before) != nil && yurt.RecordOf(node.after) == nil && hasHub:
		return fmt.Errorf("drops the record of %s, which has a hub", name)
	}
	return nil
}

func keepsTheHubsRights(w *world, change written[client.Object]) error {
	if role, isRole := change.before.(*rbacv1.ClusterRole); isRole && change.after == nil && strings.Contains(role.Name, "hub") {
		for _, node := range all[corev1.Node](w) {
			if w.host(node.Name).hasHub {
				return fmt.Errorf("deletes ClusterRole %s while %s has a hub", role.Name, node.Name)
			}
		}
	}
	return nil
}

func labelsArePutBack(w *world, _ atRest) error {
	for _, node := range all[corev1.Node](w) {
		label := node.Labels[yurtv1alpha1.EdgeWorkerLabel]
		if yurt.RecordOf(node) == nil && (w.history.labelled[node.Name] && label != usersLabel || !w.history.labelled[node.Name] && label != "") {
			return fmt.Errorf("%s is a plain node, and has the edge-worker label %q", node.Name, label)
		}
	}
	return nil
}

func nodesAreAsTheSpecSays(w *world, _ atRest) error {
	if jobs := all[batchv1.Job](w); len(jobs) > 0 {
		return fmt.Errorf("the Job %s is left", jobs[0].Name)
	}
	if c := w.yurtCluster(); c != nil && c.DeletionTimestamp != nil {
		return errors.New("the YurtCluster is still being deleted")
	}
	wanted := map[string]bool{}
	for _, s := range w.standings() {
		if wanted[s.Node.Name] = s.Goal.Role != ""; !s.Settled() {
			return fmt.Errorf("%s is %s: %s", s.Node.Name, s.State, s.Explain())
		}
	}
	for _, node := range all[corev1.Node](w) {
		if hasHub := w.host(node.Name).hasHub; hasHub != wanted[node.Name] {
			return fmt.Errorf("%s should have a hub: %t, and has one: %t", node.Name, wanted[node.Name], hasHub)
		}
	}
	return nil
}

func leavesOthersCordons(w *world, node written[*corev1.Node]) error {
	if w.history.cordoned[node.after.Name] && !node.after.Spec.Unschedulable {
		return fmt.Errorf("lifts someone else's cordon of %s", node.after.Name)
	}
	return nil
}

func retiresOnlyEmptyNodes(w *world, node written[*corev1.Node]) error {
	if node.before.Labels[v1alpha1.RetiredLabel] != "" || node.after.Labels[v1alpha1.RetiredLabel] == "" {
		return nil
	}
	for _, pod := range all[corev1.Pod](w) {
		if pod.Spec.NodeName == node.after.Name {
			return fmt.Errorf("calls %s retired, which still has pod %s", node.after.Name, pod.Name)
		}
	}
	return nil
}

func noCordonIsLeft(w *world, _ atRest) error {
	for _, node := range all[corev1.Node](w) {
		if node.Spec.Unschedulable && node.Labels[v1alpha1.RetiredLabel] == "" && !w.history.cordoned[node.Name] && !w.hasFailed(events.VerbRetire) {
			return fmt.Errorf("%s is cordoned, and not retired", node.Name)
		}
	}
	return nil
}
