package permits

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const granted = ""

// threePods returns a world with StatefulSet db, and no budget yet.
func threePods(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t.Context(), t, bustest.Start(t, 1).Service("tracker"))
	w.statefulSet("db", 3)
	return w
}

func agree() (wire.Consent, error) { return wire.Consent{Granted: true}, nil }

func TestSomeEvictionsNeedNoPermit(t *testing.T) {
	w := threePods(t)
	require.Equal(t, granted, w.evict("db-0"), "with no budget")

	w.budget("db", "db", 0)
	require.Equal(t, budget.ReasonNever, w.evict("db-0"))
	require.Equal(t, granted, w.evict("absent"))
	require.Equal(t, granted, w.try(Eviction{Pod: w.key("db-0"), UID: "of another pod"}), "the API server refuses that itself")
	require.Equal(t, budget.ReasonNever, w.try(Eviction{Pod: w.key("db-0"), UID: w.pod("db-0").UID}))
	for _, phase := range []corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed} {
		pod := w.pod("db-1")
		pod.Status = corev1.PodStatus{Phase: phase}
		require.NoError(t, w.kube.Status().Update(t.Context(), pod))
		require.Equal(t, granted, w.evict("db-1"), phase)
	}
	require.Empty(t, w.held())
}

func TestNothingIsAllowedOnTheWordOfTheFacts(t *testing.T) {
	w := threePods(t)
	w.budget("db", "db", 1)
	w.sweep("db-0", "db-1", "db-2")

	t.Log("a sibling has restarted, and still carries its True")
	pod := w.pod("db-1")
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "db", ContainerID: "another"}}
	require.NoError(t, w.kube.Status().Update(t.Context(), pod))
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
	w.become("db-1", budget.Available)

	t.Log("the owner has grown")
	w.resize("db", 4)
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
	w.resize("db", 3)

	t.Log("the window was raised")
	given, err := kube.Find[v1alpha1.AvailabilityBudget](t.Context(), w.kube, w.key("db"))
	require.NoError(t, err)
	given.Spec.MinReadySeconds = new(int32(30))
	require.NoError(t, w.kube.Update(t.Context(), given))
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))

	t.Log("the facts have lost the budget")
	w.known.Budgets.Start()
	w.known.Budgets.CaughtUp()
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func (w *world) resize(name string, size int32) {
	set, err := kube.Find[appsv1.StatefulSet](w.ctx, w.kube, w.key(name))
	require.NoError(w.t, err)
	set.Spec.Replicas = &size
	require.NoError(w.t, w.kube.Update(w.ctx, set))
}

func TestStaleFactsAndALostBusMeanRetry(t *testing.T) {
	w := threePods(t)
	w.budget("db", "db", 1)

	w.clock.SetTime(w.clock.Now().Add(4 * facts.HeartbeatInterval))
	require.Equal(t, "StaleFacts", w.evict("db-0"))

	w.pass(0)
	lost := errors.New("no bus")
	w.bus.beforeAppend = func() error { return lost }
	_, err := w.office.Evict(t.Context(), Eviction{Pod: w.key("db-0")})
	require.ErrorIs(t, err, lost)
	require.Equal(t, granted, w.evict("db-0"))
}

func TestAnEvictionThatCameAndWentMeanwhileIsNotMissed(t *testing.T) {
	w := threePods(t)
	w.budget("db", "db", 1)
	w.bus.beforeAppend = func() error {
		require.Equal(t, granted, w.evict("db-1"))
		w.remove("db-1")
		w.sweep("db-1")
		w.pass(survey.MaxAge)
		w.sweep()
		require.Equal(t, []string{"db-1"}, w.held(), "a list could still show the pod")
		w.pass(linger)
		w.sweep()
		require.Empty(t, w.held())
		return nil
	}
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"))
}

func TestAPermitIsNotSweptOnTheWordOfTheFacts(t *testing.T) {
	w := threePods(t)
	w.budget("db", "db", 1)
	require.Equal(t, granted, w.evict("db-0"))
	w.sweep() // The facts have never heard of db-0.
	w.pass(linger)
	w.sweep()
	require.Equal(t, []string{"db-0"}, w.held())
}

func TestAnOperationHoldsItsPermitUntilItsPodIsGone(t *testing.T) {
	w := threePods(t)
	w.dataCluster("db")
	w.bus.keeper = agree
	require.Equal(t, "NoSuchOperation", w.permit("shrink", "db-2"))

	w.record("shrink", events.Accepted)
	require.Equal(t, granted, w.permit("shrink", "db-2"))
	w.sweep("db-2")
	w.pass(100 * lifetime)
	w.resize("db", 2)
	w.sweep()
	require.Equal(t, granted, w.permit("shrink", "db-2"))
	require.Equal(t, []string{"shrink:db-2"}, w.held())
	require.Equal(t, budget.ReasonExhausted, w.evict("db-0"), "the smaller size has made no room")

	w.remove("db-2")
	require.Equal(t, granted, w.permit("shrink", "db-1"), "with no sweep in between")
	w.sweep("db-2")
	w.pass(linger)
	w.sweep()
	require.Equal(t, []string{"shrink:db-1"}, w.held())
}

func TestAMemberLeavesOnlyWithItsKeepersConsent(t *testing.T) {
	w := threePods(t)
	w.dataCluster("db")
	for want, keeper := range map[string]func() (wire.Consent, error){
		"ReplicaBehind": func() (wire.Consent, error) { return wire.Consent{Wait: &events.Blocker{Reason: "ReplicaBehind"}}, nil },
		"KeeperSilent":  func() (wire.Consent, error) { return wire.Consent{}, errors.New("no responders") },
		budget.ReasonExhausted: func() (wire.Consent, error) {
			w.become("db-1", budget.Down)
			return agree()
		},
	} {
		w.bus.keeper = keeper
		require.Equal(t, want, w.evict("db-0"))
		require.Empty(t, w.held(), want)
		w.become("db-1", budget.Available)
	}

	w.bus.keeper = agree
	require.Equal(t, granted, w.try(Eviction{Pod: w.key("db-0"), DryRun: true}))
	require.Empty(t, w.held())
	require.Equal(t, granted, w.evict("db-0"))
	require.Equal(t, []string{"db-0"}, w.held())

	w.bus.keeper = func() (wire.Consent, error) { return wire.Consent{}, nil }
	require.Equal(t, "KeeperSilent", w.evict("db-0"))
	require.Equal(t, []string{"db-0"}, w.held(), "the first eviction may still be under way")
}

func TestAGameServerLeavesOnlyWithTheAllocatorsConsent(t *testing.T) {
	w := threePods(t)
	game := &corev1.Pod{ObjectMeta: w.meta("arena-x")}
	game.Labels = map[string]string{v1alpha1.FleetLabel: "arena", "app": "db"}
	require.NoError(t, w.kube.Create(t.Context(), game))
	w.bus.keeper = func() (wire.Consent, error) {
		return wire.Consent{Wait: &events.Blocker{Reason: "SessionRunning"}}, nil
	}
	require.Equal(t, "SessionRunning", w.evict("arena-x"), "while its pod is still Pending")
	w.become("arena-x", budget.Available)
	require.Equal(t, "SessionRunning", w.evict("arena-x"), "with no budget")

	w.bus.keeper, w.bus.asked = agree, nil
	require.Equal(t, granted, w.try(Eviction{Pod: w.key("arena-x"), DryRun: true}))
	require.Equal(t, granted, w.evict("arena-x"))
	require.Equal(t, []string{wire.WouldRelease.Subject(), wire.MayLeave(wire.Allocator).Subject()}, w.bus.asked, "a dry run must not shut it down")

	w.budget("all", "db", 1)
	w.bus.keeper = func() (wire.Consent, error) { return wire.Consent{}, errors.New("no responders") }
	require.Equal(t, "KeeperSilent", w.evict("arena-x"), "under a budget")
	require.Empty(t, w.held())
}

func TestAGameServersPermitIsReturnedOnlyOnANo(t *testing.T) {
	w := threePods(t)
	w.budget("all", "db", 1)
	game := w.pod("db-0")
	game.Labels[v1alpha1.FleetLabel] = "arena"
	require.NoError(t, w.kube.Update(t.Context(), game))
	release := func(consent wire.Consent, err error) {
		w.bus.keeper = func() (wire.Consent, error) {
			if w.bus.asked[len(w.bus.asked)-1] == wire.WouldRelease.Subject() {
				return agree()
			}
			return consent, err
		}
	}
	release(wire.Consent{Wait: &events.Blocker{Reason: "SessionRunning"}}, nil)
	require.Equal(t, "SessionRunning", w.evict("db-0"))
	require.Empty(t, w.held())

	release(wire.Consent{}, errors.New("timeout"))
	require.Equal(t, "KeeperSilent", w.evict("db-0"))
	require.Equal(t, []string{"db-0"}, w.held(), "the server may have been shut down")
}

func TestTwoMembersNeverLeaveOnOneAnswer(t *testing.T) {
	w := threePods(t)
	w.dataCluster("db")
	w.budget("generous", "db", 2)
	w.become("db-2", budget.Warming) // which the DataCluster's own budget would wait for
	w.bus.keeper = func() (wire.Consent, error) {
		w.bus.keeper = agree
		require.Equal(t, budget.ReasonOtherMember, w.evict("db-2"))
		return agree()
	}
	require.Equal(t, granted, w.evict("db-0"))
}

func TestTheDataClustersOfOneSystemTakeTurns(t *testing.T) {
	east := threePods(t)
	west := newWorld(t.Context(), t, east.bus.Store)
	west.statefulSet("db", 3)
	for _, w := range []*world{east, west} {
		w.dataCluster("db")
		require.NoError(t, wire.Results.Put(t.Context(), w.bus, w.key("db"), &wire.Result{Survey: wire.Survey{Identity: "one universe"}}))
		east.feed(east.office.surveys, "handover.result."+wire.Syncer+"."+bus.Tokens(w.key("db")))
		west.feed(west.office.surveys, "handover.result."+wire.Syncer+"."+bus.Tokens(w.key("db")))
	}
	west.bus.keeper = agree
	east.bus.keeper = func() (wire.Consent, error) {
		require.Equal(t, budget.ReasonOtherMember, west.evict("db-0"))
		return agree()
	}
	require.Equal(t, granted, east.evict("db-0"))
	require.Empty(t, west.held())
}

func TestOnlyThePodsOwnBudgetsMustAffordIt(t *testing.T) {
	w := threePods(t)
	w.statefulSet("web", 1)
	afford := func() string {
		answer, err := w.office.afford(t.Context(), wire.AffordQuestion{Namespace: w.namespace, Leaving: []string{"db-2", "db-1"}})
		require.NoError(t, err)
		return reason(answer.Refusal)
	}
	w.budget("web", "web", 0)
	require.Equal(t, granted, afford())
	w.budget("db", "db", 0)
	require.Equal(t, budget.ReasonNever, afford())
}

func TestAPermitOutlastsItsLifetimeWhileItTellsTheDomainOfAMissingPod(t *testing.T) {
	w := threePods(t)
	w.budget("db", "db", 3)
	given := w.known.Budgets.Get(w.key("db"))
	require.NoError(t, kube.Change(t.Context(), w.kube, given.DeepCopy(), func(b *v1alpha1.AvailabilityBudget) { b.Spec.TopologyKey = "zone" }))
	report(w, facts.Budgets, w.known.Budgets, "db")
	pods := []string{"db-0", "db-1", "db-2"}
	for _, name := range pods {
		require.NoError(t, kube.Change(t.Context(), w.kube, w.pod(name), func(pod *corev1.Pod) { pod.Spec.NodeName = "node-1" }))
	}
	require.Equal(t, granted, w.evict("db-0"))
	w.remove("db-0")
	w.sweep(pods...)
	w.pass(lifetime)
	w.sweep()
	require.Equal(t, granted, w.evict("db-1"))
}
