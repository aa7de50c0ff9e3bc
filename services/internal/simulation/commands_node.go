package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// applyYurtCluster makes the YurtCluster or edits it, to have the named nodes at the edge.
func applyYurtCluster(w *world, a *arguments) {
	spec := yurtv1alpha1.YurtClusterSpec{Rollout: yurtv1alpha1.Rollout{Soak: "2s"}}
	spec.YurtHub.Edge.AutoRestartNodePod = a.has("restart-pods")
	if a.has("upgrade") {
		spec.YurtVersion = "v1.7.1"
	}
	spec.EdgeNodes.Names, a.words = a.words, nil
	if get[apiextensionsv1.CustomResourceDefinition](w, yurtv1alpha1.CRDName) == nil {
		w.api.create(&apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: yurtv1alpha1.CRDName, Labels: map[string]string{yurtv1alpha1.OwnedLabel: "true"}},
		})
	}
	if w.yurtCluster() == nil {
		w.api.create(&yurtv1alpha1.YurtCluster{ObjectMeta: metav1.ObjectMeta{Name: yurtv1alpha1.Name}, Spec: spec})
		w.runUntil(time.Second, func() bool { return len(w.yurtCluster().Finalizers) > 0 })
	}
	edit(w, yurtv1alpha1.Name, func(c *yurtv1alpha1.YurtCluster) { c.Spec = spec })
}

func (w *world) yurtCluster() *yurtv1alpha1.YurtCluster {
	return get[yurtv1alpha1.YurtCluster](w, yurtv1alpha1.Name)
}

func deleteYurtCluster(w *world, _ *arguments) {
	if c := w.yurtCluster(); c != nil {
		w.api.delete(c)
	}
}

// usersLabel is a value of the edge-worker label that Handover never gives it.
const usersLabel = "mine"

// labelNode gives a node that Handover has not touched an edge-worker label of the user's.
func labelNode(w *world, a *arguments) {
	edit(w, a.word(), func(node *corev1.Node) {
		if yurt.RecordOf(node) == nil {
			node.Labels[yurtv1alpha1.EdgeWorkerLabel], w.history.labelled[node.Name] = usersLabel, true
		}
	})
}

func (w *world) setNodeReady(name string, status corev1.ConditionStatus) {
	edit(w, name, func(node *corev1.Node) { setReady(node, status) })
}

// cordon is a user's.
func (w *world) cordon(name string, closed bool) {
	edit(w, name, func(node *corev1.Node) {
		if node.Spec.Unschedulable != closed {
			node.Spec.Unschedulable, w.history.cordoned[name] = closed, closed
		}
	})
}

func markRetire(w *world, a *arguments) {
	edit(w, a.word(), func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.RetireAnnotation, "true")
	})
}

// mendRetirements ends a session, if a retirement may be waiting for that.
func (w *world) mendRetirements() bool {
	retiring := slices.ContainsFunc(w.unfinished(), func(id string) bool { return w.record(id).Verb == events.VerbRetire })
	if !retiring || len(w.games.sessions) == 0 {
		return false
	}
	finish(w, nil)
	return true
}

func reboot(w *world, a *arguments) {
	edit(w, a.word(), func(node *corev1.Node) { node.Status.NodeInfo.BootID = fmt.Sprint("boot-", w.moves) })
}

// loseJob deletes the pods of the converter's Jobs, with any report that they hold.
func loseJob(w *world, _ *arguments) {
	for _, pod := range w.jobPods() {
		w.api.delete(pod)
	}
}

// standings returns where each node stands, or nothing if there is no YurtCluster.
func (w *world) standings() (standings []yurt.Standing) {
	if c := w.yurtCluster(); c != nil {
		if config, err := yurt.Resolve(c); err == nil {
			for _, node := range all[corev1.Node](w) {
				standings = append(standings, config.Assess(node))
			}
		}
	}
	return standings
}

// mendNodes brings the nodes back, and asks once more for each that is in trouble, as its remedy says.
func (w *world) mendNodes() (mended bool) {
	for _, node := range all[corev1.Node](w) {
		mended = mended || !kube.IsNodeReady(node) || w.host(node.Name).brokenHub
		w.setNodeReady(node.Name, corev1.ConditionTrue)
		w.host(node.Name).brokenHub = false
	}
	for _, s := range w.standings() {
		if s.Trouble != nil && !mended && w.history.retried[s.Node.Name] < 2 {
			retry := events.Revert(s.Node.Name)
			if s.Goal.Role != "" {
				retry = events.Convert(s.Node.Name, s.Goal.Role)
			}
			w.history.retried[s.Node.Name]++
			w.sendToMend(retry)
			return true
		}
	}
	return mended
}
