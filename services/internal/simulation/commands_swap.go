package simulation

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// podName lets a script say "stand-in" for a pod whose name it cannot know.
func (w *world) podName(word string) string {
	if word == "stand-in" {
		for _, name := range w.places() {
			if roster.IsStandIn(name) {
				return name
			}
		}
	}
	return w.gameName(word)
}

// addTwin makes a StatefulSet of one, whose pod has a member's logical id.
func addTwin(w *world, a *arguments) {
	set, cluster, member := newStatefulSet(a.word(), 1, appsv1.RetainPersistentVolumeClaimRetentionPolicyType), a.word(), a.word()
	if get[appsv1.StatefulSet](w, set.Name) != nil {
		return
	}
	template := &set.Spec.Template.ObjectMeta
	metav1.SetMetaDataLabel(template, v1alpha1.ClusterLabel, cluster)
	metav1.SetMetaDataAnnotation(template, v1alpha1.LogicalIDKey, member)
	w.api.create(set)
	w.runKubernetes()
	w.runKubernetes()
}

// removeSet deletes the StatefulSet of a stand-in, which Handover must make again, or of a twin that holds nothing and is not in use.
func removeSet(w *world, a *arguments) {
	pod := get[corev1.Pod](w, w.podName(a.word()))
	if pod == nil || pod.Labels[v1alpha1.ClusterLabel] == "" {
		return
	}
	m := w.data.member(pod.Name)
	unused := m != nil && m.aside && len(w.unfinished()) == 0 && len(w.bus.requests) == 0 && w.history.wiped < 0
	if set := get[appsv1.StatefulSet](w, kube.StatefulSetOf(pod)); set != nil && (unused || w.standsIn(set.Name)) {
		w.api.delete(set)
		w.history.removedByOthers[set.Name] = true
	}
}

func (w *world) standsIn(set string) bool {
	for _, c := range all[v1alpha1.DataCluster](w) {
		if swap := kube.ReplacementOf(c); swap != nil && swap.Replacement.StandIn == set {
			return true
		}
	}
	return false
}

func markReplace(w *world, a *arguments) {
	edit(w, a.word(), func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.ReplaceAnnotation, "true") })
}

// mendSwaps lets the swaps that are held commit, and reports whether there were any.
func (w *world) mendSwaps() (mended bool) {
	for _, id := range w.unfinished() {
		if op := w.record(id); op.State == events.Waiting && op.Blocker.Reason == "Held" {
			w.sendToMend(events.Complete(namespace, id))
			mended = true
		}
	}
	return mended
}

func (w *world) sendToMend(r events.Request) {
	r.ID, r.Source = fmt.Sprint("mend-", len(w.history.sent)), "simulation"
	w.history.sent[r.ID] = r
	w.send(r)
}
