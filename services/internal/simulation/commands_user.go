package simulation

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func request(w *world, a *arguments) {
	r := events.Request{Namespace: namespace, Source: "simulation", Data: events.RequestData{DryRun: a.has("dry-run")}}
	r.ID, r.Verb, r.Target = a.word(), events.Verb(a.word()), a.word()
	r.Target = w.podName(r.Target)
	switch r.Verb {
	case events.VerbScale:
		r.Data.Replicas = new(int32(a.number()))
	case events.VerbSwap:
		r.Data.Hold, r.Data.DeadlineSeconds, r.Data.In = a.has("hold"), deadline(a), a.word()
	case events.VerbReplace:
		r.Data.All, r.Data.DeadlineSeconds = a.has("all"), deadline(a)
		if a.has("larger") {
			r.Data.Size = "2Gi"
		}
	case events.VerbConvert:
		r.Namespace, r.Data.Role = events.ClusterScope, events.NodeRole(a.oneOf("edge", "cloud"))
	case events.VerbRevert, events.VerbRetire:
		r.Namespace = events.ClusterScope
	case events.VerbCancel:
		r.Namespace = cmp.Or(w.history.sent[r.Target].Namespace, namespace)
	}
	// Naming a cluster stands for naming its operation, whose id a script cannot always know.
	if c := get[v1alpha1.DataCluster](w, r.Target); (r.Verb == events.VerbCancel || r.Verb == events.VerbComplete) && c != nil && c.Status.Operation != nil {
		r.Target = c.Status.Operation.ID
	}
	w.send(r)

	h := &w.history
	h.sent[r.ID] = r
	switch {
	case r.Data.DryRun:
	case r.Verb == events.VerbScale:
		h.wishes[r.Target] = wish{replicas: *r.Data.Replicas, id: r.ID}
	case r.Verb == events.VerbCancel:
		clear(h.wishes)
	}
}

func deadline(a *arguments) (seconds int32) {
	if a.has("deadline") {
		return 2
	}
	return 0
}

// evict uses the Eviction API, once.
func evict(w *world, a *arguments) {
	for len(a.words) > 0 {
		name := w.podName(a.word())
		w.outside.spawn("evict", name, func(ctx context.Context) error {
			err := w.evict(ctx, name, &policyv1.Eviction{})
			if err != nil && !w.outside.crashed {
				w.tell("%s is not evicted: %v", name, err)
			}
			return err
		})
	}
}

func repeat(w *world, a *arguments) {
	if r, sent := w.history.sent[a.word()]; sent {
		if w.history.wiped >= 0 {
			clear(w.history.wishes) // With its record gone, it is a new request.
		}
		w.send(r)
	}
}

func (w *world) send(r events.Request) {
	msg, err := r.Message(context.Background())
	if err != nil {
		w.fail(err)
		return
	}
	w.bus.requests, w.history.owed = append(w.bus.requests, &delivery{msg: msg}), append(w.history.owed, r.ID)
}

func setSpec(w *world, a *arguments) {
	name := a.word()
	var replicas *int32
	if !a.has("unset") {
		replicas = new(int32(a.number()))
	}
	delete(w.history.wishes, name)
	edit(w, name, func(c *v1alpha1.DataCluster) {
		c.Spec.Replicas = replicas
		// A request that is still on its way may rightly change the spec afterwards.
		if replicas != nil && !slices.ContainsFunc(w.history.owed, func(id string) bool { return !w.record(id).Ended() }) && w.history.wiped < 0 {
			w.history.wishes[name] = wish{replicas: *replicas}
		}
	})
}

func annotate(w *world, pod string, on bool) {
	edit(w, pod, func(p *corev1.Pod) {
		if delete(p.Annotations, v1alpha1.BlacklistAnnotation); on {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.BlacklistAnnotation, "true")
		}
	})
}

func adopt(w *world, name string, replicas *int32) {
	if get[v1alpha1.DataCluster](w, name) != nil {
		return
	}
	c := &v1alpha1.DataCluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.DataClusterSpec{StatefulSet: name, Replicas: replicas, Driver: v1alpha1.Driver{HTTP: &v1alpha1.HTTPDriver{}}},
		Status:     v1alpha1.DataClusterStatus{ObservedGeneration: -1},
	}
	if w.history.deletesVolumes {
		c.Spec.Volumes.WhenScaled = v1alpha1.DeleteVolumes
	}
	delete(w.history.wishes, name)
	delete(w.history.specSetBy, name)
	w.api.create(c)
}

func deleteCluster(w *world, a *arguments) {
	if c := get[v1alpha1.DataCluster](w, a.word()); c != nil {
		w.api.delete(c)
		w.history.adoptedAgain = true
	}
}

func setWindow(w *world, a *arguments) {
	name, seconds := w.podName(a.word()), strconv.Itoa(a.number())
	edit(w, name, func(p *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.MinReadySecondsAnnotation, seconds)
	})
}

// setBudget gives a cluster's pods a budget of so many available pods, with a window.
func setBudget(w *world, a *arguments) {
	name := a.word()
	if earlier := get[v1alpha1.AvailabilityBudget](w, name); earlier != nil {
		w.api.delete(earlier)
	}
	budget := &v1alpha1.AvailabilityBudget{ObjectMeta: metav1.ObjectMeta{Name: name}}
	budget.Spec.Selector.MatchLabels = map[string]v1alpha1.LabelValue{"app": v1alpha1.LabelValue(name)}
	budget.Spec.MinAvailable, budget.Spec.MinReadySeconds = new(intstr.FromInt(a.number())), new(int32(a.number()))
	w.api.create(budget)
}
