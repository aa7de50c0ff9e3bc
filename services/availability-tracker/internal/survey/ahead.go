package survey

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// aheadLife is how long what was read ahead may wait for the other reads.
	aheadLife = 100 * time.Millisecond
	// MaxAge is how much older than the ledger the pods can be that are judged under it. A permit must outlast its pod by more.
	MaxAge = MaxLag + aheadLife
)

// Ahead holds the live reads for an eviction, all made at once where each would have waited for the one before.
// The facts guess what will be needed: what they did not foresee, or what failed, is read in its turn.
type Ahead struct {
	began   time.Time
	ledger  result[ledger.Ledger]
	budgets map[string]*guess
	owners  map[v1alpha1.Workload]*result[*window.Owner]
	// listIsEnough is for a pod whose name no other will have, so that a list cannot show a forerunner in its place.
	listIsEnough bool
}

// guess is one of the budgets that the facts have for the pod.
type guess struct {
	selector v1alpha1.Selector
	// known are the pods that the facts had for it before anything was read.
	known  map[string]*corev1.Pod
	budget result[*v1alpha1.AvailabilityBudget]
	pods   result[[]*corev1.Pod]
}

type result[T any] struct {
	value T
	read  bool
}

func (r *result[T]) set(value T, err error) { r.value, r.read = value, err == nil }

// ReadAhead reads a pod, and beside it what deciding its eviction is expected to need. The UID is the one that is meant, or "".
func (s *Surveyor) ReadAhead(ctx context.Context, key bus.Key, uid types.UID) (pod *corev1.Pod, _ Ahead, err error) {
	a := s.expect(key)
	a.began = s.env.Clock.Now()
	var reads []func()
	for _, name := range sortedNames(a.budgets) {
		if selector, err := metav1.LabelSelectorAsSelector(a.budgets[name].selector.LabelSelector()); err == nil {
			reads = append(reads, func() { a.budgets[name].pods.set(s.confirm(ctx, key.Namespace, selector)) })
		}
	}
	if len(a.budgets) > 0 {
		reads = append(reads, func() { a.ledger.set(ledger.Read(ctx, s.env.Bus, key.Namespace)) })
	}
	readPod := func() { pod, err = kube.Find[corev1.Pod](ctx, s.env.Kube, key) }
	if !a.listIsEnough {
		reads = append(reads, readPod)
	}
	for _, name := range sortedNames(a.budgets) {
		reads = append(reads, func() {
			a.budgets[name].budget.set(kube.Find[v1alpha1.AvailabilityBudget](ctx, s.env.Kube, client.ObjectKey{Namespace: key.Namespace, Name: name}))
		})
	}
	for _, workload := range Sorted(a.owners) {
		reads = append(reads, func() { a.owners[workload].set(window.LiveOwners(ctx, s.env.Kube)(key.Namespace, workload)) })
	}
	if s.env.Together(reads...); a.listIsEnough {
		if pod = a.running(key.Name); pod == nil || uid != "" && uid != pod.UID {
			readPod()
		}
	}
	return pod, a, err
}

// running returns a pod that was listed as running. One that would need no permit is not taken from a list that may lag.
func (a Ahead) running(name string) *corev1.Pod {
	g := a.budgets[sortedNames(a.budgets)[0]]
	if i := slices.IndexFunc(g.pods.value, func(pod *corev1.Pod) bool { return pod.Name == name && IsRunning(pod) }); i >= 0 && g.pods.read {
		return g.pods.value[i]
	}
	return nil
}

// expect guesses nothing for a pod with a keeper, whose answer takes so long that the reads would be old.
func (s *Surveyor) expect(key bus.Key) Ahead {
	a := Ahead{budgets: map[string]*guess{}, owners: map[v1alpha1.Workload]*result[*window.Owner]{}}
	pod := s.known.Pods.Get(key)
	if pod == nil || !IsRunning(pod) || facts.IsGameServer(pod) ||
		slices.ContainsFunc(s.known.Clusters(key.Namespace), func(c *v1alpha1.DataCluster) bool { return kube.IsMember(c, pod) }) {
		return a
	}
	known := window.KnownOwners(s.known)
	noting := once(func(namespace string, workload v1alpha1.Workload) (*window.Owner, error) {
		a.owners[workload] = &result[*window.Owner]{}
		return known(namespace, workload)
	})
	for _, given := range selecting(s.known.BudgetsIn(key.Namespace), pod) {
		g := &guess{selector: given.Spec.Selector, known: map[string]*corev1.Pod{}}
		for _, sibling := range s.podsOf(client.ObjectKeyFromObject(given)) {
			g.known[sibling.Name] = sibling
			_, _ = noting.Of(sibling) // The facts never fail.
		}
		a.budgets[given.Name] = g
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	a.listIsEnough = len(a.budgets) > 0 && owner != nil && owner.Kind == "ReplicaSet"
	return a
}

// Ledger returns a version of the ledger under which the listed pods can be judged, or nil if there is none.
func (a Ahead) Ledger(now time.Time) *ledger.Ledger {
	if !a.ledger.read || !onlyEvictions(a.ledger.value.Permits) || now.Sub(a.began) > aheadLife {
		return nil
	}
	return &a.ledger.value
}

// budget returns the named budget if it was read, even if there is none.
func (a Ahead) budget(name string) (*v1alpha1.AvailabilityBudget, bool) {
	if g := a.budgets[name]; g != nil {
		return g.budget.value, g.budget.read
	}
	return nil, false
}

// pods returns a budget's pods if they were listed, and by the selector that it really has.
func (a Ahead) pods(given *v1alpha1.AvailabilityBudget) ([]*corev1.Pod, bool) {
	if g := a.budgets[given.Name]; g != nil && sameSelector(g.selector, given.Spec.Selector) {
		return g.pods.value, g.pods.read
	}
	return nil, false
}

// ownersOf serves a budget's owners from those that were read, if every pod that counts was there before then.
// A newer pod may come from a scale that they do not show, and would pass for one to spare.
func (a Ahead) ownersOf(given *v1alpha1.AvailabilityBudget, pods []*corev1.Pod, live window.Owners) window.Owners {
	g := a.budgets[given.Name]
	if g == nil || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return kube.IsReady(pod) && (g.known[pod.Name] == nil || g.known[pod.Name].UID != pod.UID)
	}) {
		return live
	}
	return func(namespace string, workload v1alpha1.Workload) (*window.Owner, error) {
		if owner := a.owners[workload]; owner != nil && owner.read {
			return owner.value, nil
		}
		return live(namespace, workload)
	}
}

func sortedNames(guesses map[string]*guess) []string { return slices.Sorted(maps.Keys(guesses)) }
