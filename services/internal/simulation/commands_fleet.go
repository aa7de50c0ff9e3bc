package simulation

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const fleetName = "arena"

// applyFleet makes the Fleet or edits it.
func applyFleet(w *world, a *arguments) {
	quarter := intstr.FromString("25%")
	spec := v1alpha1.FleetSpec{Scheduling: v1alpha1.Packed, Readiness: v1alpha1.ReadinessPod, Update: v1alpha1.FleetUpdate{MaxSurge: &quarter, MaxUnavailable: &quarter}}
	if a.has("sdk") {
		spec.Readiness = v1alpha1.ReadinessSDK
	}
	spec.Replicas = int32(a.number())
	spec.SetPodTemplate(corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: a.word()}}}})
	if get[v1alpha1.Fleet](w, fleetName) == nil {
		w.api.create(&v1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{Name: fleetName}, Spec: spec})
	}
	edit(w, fleetName, func(f *v1alpha1.Fleet) { f.Spec = spec })
}

func deleteFleet(w *world, _ *arguments) {
	if fleet := get[v1alpha1.Fleet](w, fleetName); fleet != nil {
		w.api.delete(fleet)
	}
}

func allocate(w *world, a *arguments) {
	for len(a.words) > 0 {
		w.games.allocate(a.word(), fleetName)
	}
}

// finish ends the oldest session. A game with a sidecar then says Ready, and any other goes.
func finish(w *world, _ *arguments) {
	if len(w.games.sessions) == 0 {
		return
	}
	pod := get[corev1.Pod](w, w.games.sessions[0].Name)
	if w.games.endSession(pod.Name); hasSidecar(pod) {
		w.games.sayReady(pod, 0)
	} else {
		w.api.delete(pod)
	}
}

// lateReady has each idle game say Ready, in a call that is held up.
func lateReady(w *world, a *arguments) {
	delay := a.duration()
	for _, pod := range w.games.pods() {
		if known := w.games.known[pod.Name]; hasSidecar(pod) && known != nil && !known.State.Held() {
			w.games.sayReady(pod, delay)
		}
	}
}

// depose frees the namespace's claim, as if its holder had been silent for long enough.
func depose(w *world, _ *arguments) {
	delete(w.bus.subjects, "handover.claim."+wire.Allocator+".namespace."+namespace+".owner")
}

// gameName resolves "game-N", which is the Nth game server by name.
func (w *world) gameName(word string) string {
	number, isGame := strings.CutPrefix(word, "game-")
	if n, err := strconv.Atoi(number); isGame && err == nil && n < len(w.games.pods()) {
		return w.games.pods()[n].Name
	}
	return word
}

func (g *games) idleServers() int {
	return len(slices.DeleteFunc(g.pods(), func(pod *corev1.Pod) bool {
		server := g.ledger.Servers[pod.Name]
		return server == nil || server.State.Held()
	}))
}
