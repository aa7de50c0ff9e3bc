package survey

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// index knows each budget's pods, so that a change to one pod costs no scan of its namespace.
type index struct {
	facts     *facts.Workloads
	listeners []func(budget bus.Key)

	mu         sync.Mutex
	selections map[string]map[string]selection // by namespace and budget
}

type selection struct {
	selector v1alpha1.Selector
	pods     map[string]*corev1.Pod
}

func newIndex(known *facts.Workloads) *index {
	x := &index{facts: known, selections: map[string]map[string]selection{}}
	known.Budgets.OnChange(func(key bus.Key, _ *v1alpha1.AvailabilityBudget) {
		x.seeBudget(key)
		x.notify(key)
	})
	known.Pods.OnChange(func(key bus.Key, _ *corev1.Pod) {
		for _, name := range x.seePod(key) {
			x.notify(bus.Key{Namespace: key.Namespace, Name: name})
		}
	})
	return x
}

// OnChange adds a listener, before the mirror is fed, that is told of a budget when it or one of its pods has changed.
func (x *index) OnChange(listener func(budget bus.Key)) { x.listeners = append(x.listeners, listener) }

func (x *index) notify(budget bus.Key) {
	for _, listener := range x.listeners {
		listener(budget)
	}
}

func (x *index) seeBudget(key bus.Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	given, selections := x.facts.Budgets.Get(key), x.selections[key.Namespace]
	if given == nil {
		if delete(selections, key.Name); len(selections) == 0 {
			delete(x.selections, key.Namespace)
		}
		return
	}
	if s, found := selections[key.Name]; found && sameSelector(s.selector, given.Spec.Selector) {
		return
	}
	s := selection{selector: given.Spec.Selector, pods: map[string]*corev1.Pod{}}
	for _, row := range x.facts.Pods.In(key.Namespace) {
		if s.selector.Matches(row.Value.Labels) {
			s.pods[row.Key.Name] = row.Value
		}
	}
	if selections == nil {
		x.selections[key.Namespace] = map[string]selection{}
	}
	x.selections[key.Namespace][key.Name] = s
}

// seePod returns the budgets that select the pod, or did until now.
func (x *index) seePod(key bus.Key) (budgets []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	pod := x.facts.Pods.Get(key)
	for name, s := range x.selections[key.Namespace] {
		switch {
		case pod != nil && s.selector.Matches(pod.Labels):
			s.pods[key.Name] = pod
		case s.pods[key.Name] != nil:
			delete(s.pods, key.Name)
		default:
			continue
		}
		budgets = append(budgets, name)
	}
	slices.Sort(budgets)
	return budgets
}

func (x *index) podsOf(budget bus.Key) []*corev1.Pod {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Values(x.selections[budget.Namespace][budget.Name].pods))
}

func sameSelector(a, b v1alpha1.Selector) bool { return reflect.DeepEqual(a, b) }
