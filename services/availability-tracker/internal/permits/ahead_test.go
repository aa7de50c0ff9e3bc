package permits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// foreseen has facts about everything, so that an eviction's reads are all made ahead.
func foreseen(t *testing.T) *world {
	w := threePods(t)
	w.budget("db", "db", 1)
	w.sweep("db-0", "db-1", "db-2")
	return w
}

func TestAnEvictionThatTheFactsForeseeReadsNothingTwice(t *testing.T) {
	w := foreseen(t)
	w.reads = nil
	require.Equal(t, granted, w.evict("db-0"))
	ahead := []string{"*v1.StatefulSet", "*v1alpha1.AvailabilityBudget", "*v1.Pod", "*v1.PartialObjectMetadataList"}
	require.Equal(t, ahead, w.reads[:len(ahead)])
	for _, later := range w.reads[len(ahead):] {
		require.NotContains(t, append(ahead, "*v1.PodList"), later)
	}
}

func TestAFactCountsOnlyIfItIsTheVersionThatIsListed(t *testing.T) {
	for name, change := range map[string]func(*world){
		"changed":  func(w *world) { w.become("db-1", budget.Down) },
		"replaced": func(w *world) { w.replace("db-1", budget.Down) },
	} {
		t.Run(name, func(t *testing.T) {
			w := foreseen(t)
			change(w)
			w.reads = nil
			require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
			require.NotContains(t, w.reads, "*v1.PodList", "reading that one pod is enough")
		})
	}
}

func TestManyPodsThatTheFactsLackAreListedWhole(t *testing.T) {
	w := foreseen(t)
	w.resize("db", 9)
	for ordinal := int32(3); ordinal < 9; ordinal++ {
		w.replace(kube.PodName("db", ordinal), budget.Available)
	}
	w.reads = nil
	require.Equal(t, granted, w.evict("db-0"))
	require.Contains(t, w.reads, "*v1.PodList")
	require.Equal(t, budget.ReasonExhausted, w.evict("db-8"))
}

func TestAnEvictionBetweenTheListAndTheLedgersReadIsNotMissed(t *testing.T) {
	w := foreseen(t)
	w.order = forwards
	w.afterList = func() {
		require.Equal(t, granted, w.evict("db-1"))
		w.remove("db-1")
		w.sweep() // The facts still have it as it was listed.
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestPodsAreJudgedAsTheyWereAtOneMoment(t *testing.T) {
	w := foreseen(t)
	w.become("db-1", budget.Down)
	w.afterList = func() {
		w.become("db-2", budget.Down)
		w.become("db-1", budget.Available)
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestAPodThatIsNewerThanTheScaleIsNotOneToSpare(t *testing.T) {
	w := foreseen(t)
	w.become("db-1", budget.Down)
	w.beforeList = func() {
		w.resize("db", 4)
		w.replace("db-3", budget.Available)
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestPodsListedByAnOutdatedSelectorAreListedAgain(t *testing.T) {
	w := foreseen(t)
	w.statefulSet("cache", 1)
	w.become("cache-0", budget.Down)
	given, err := kube.Find[v1alpha1.AvailabilityBudget](t.Context(), w.kube, w.key("db"))
	require.NoError(t, err)
	given.Spec.Selector = v1alpha1.Selector{}
	require.NoError(t, w.kube.Update(t.Context(), given))
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestWhatWasReadAheadIsNotUsedOnceTheLedgerIsSwept(t *testing.T) {
	w := foreseen(t)
	w.bus.beforeAppend = func() error {
		require.Equal(t, granted, w.evict("db-1"))
		w.remove("db-1")
		w.sweep("db-1")
		w.pass(linger)
		w.sweep()
		require.Empty(t, w.held())
		return nil
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestPodsThatWereListedLongBeforeTheDecisionAreListedAgain(t *testing.T) {
	w := foreseen(t)
	w.afterList = func() {
		w.become("db-1", budget.Down)
		w.pass(time.Second)
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestPodsListedAheadDoNotCountBesideAnOperationsPermit(t *testing.T) {
	w := foreseen(t)
	w.record("shrink", events.Accepted)
	require.Equal(t, granted, w.permit("shrink", "db-2"))
	// The permit is void once its operation ends, so only a list from after that shows what it did.
	w.afterList = func() {
		w.remove("db-2")
		w.record("shrink", events.Succeeded)
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestAReplicaSetsPodIsReadByItselfOnlyIfItIsNotListedAsRunning(t *testing.T) {
	w := threePods(t)
	set := &appsv1.ReplicaSet{ObjectMeta: w.meta("web"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(3))}}
	require.NoError(t, w.kube.Create(w.ctx, set))
	report(w, facts.ReplicaSets, w.known.ReplicaSets, "web")
	w.budget("web", "web", 1)
	names := []string{"web-a", "web-b", "web-c"}
	for _, name := range names {
		pod := &corev1.Pod{ObjectMeta: w.meta(name)}
		pod.Labels = map[string]string{"app": "web"}
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		require.NoError(t, w.kube.Create(w.ctx, pod))
		w.become(name, budget.Available)
	}
	w.pass(0)
	w.sweep(names...)

	w.reads = nil
	require.Equal(t, granted, w.evict("web-a"))
	require.NotContains(t, w.reads, "*v1.Pod")
	require.Equal(t, budget.ReasonExhausted, w.evict("web-b"))

	// A list that lags must let no pod go without a permit: not as one that has yet to start, nor as another than is meant.
	pending := w.pod("web-b")
	pending.Status = corev1.PodStatus{Phase: corev1.PodPending}
	require.NoError(t, w.kube.Status().Update(w.ctx, pending))
	w.reads = nil
	require.Equal(t, granted, w.evict("web-b"))
	require.Equal(t, []string{"*v1.PartialObjectMetadataList", "*v1.Pod", "*v1.Pod"}, w.reads[len(w.reads)-3:], "once for the list, and once by itself")
	w.sweep("web-b")

	w.reads = nil
	require.Equal(t, granted, w.try(Eviction{Pod: w.key("web-c"), UID: "another"}))
	require.Contains(t, w.reads, "*v1.Pod")

	// The list no longer has it, but it is there, and under another budget.
	moved := w.pod("web-c")
	moved.Labels["app"] = "other"
	require.NoError(t, w.kube.Update(w.ctx, moved))
	w.budget("other", "other", 0)
	require.NotEqual(t, granted, w.evict("web-c"))
}
