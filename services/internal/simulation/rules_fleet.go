package simulation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func givesASeatOnce(w *world, answer events.Allocation) error {
	given := w.games.receipts[answer.ID]
	switch other := w.games.session(answer.Name); {
	case !slices.Contains(given, answer.Name):
		return fmt.Errorf("is given %s, which the ledger does not say", answer.Name)
	case len(given) > 1 && w.history.wiped < 0:
		return fmt.Errorf("is given several servers: %v", given)
	case other != "" && other != answer.ID && !w.history.seated[answer.ID+answer.Name]:
		return fmt.Errorf("is given %s, on which %s still plays", answer.Name, other)
	}
	return nil
}

func deletesNoSession(w *world, pod written[*corev1.Pod]) error {
	if !deleted(pod) {
		return nil
	}
	return evictsNoSession(w, evicted{pod: pod.before})
}

func evictsNoSession(w *world, e evicted) error {
	if id := w.games.session(e.pod.Name); id != "" {
		return fmt.Errorf("removes %s, on which %s plays", e.pod.Name, id)
	}
	return nil
}

func fleetIsAtSize(w *world, _ atRest) error {
	pods, wanted := w.games.pods(), 0
	if fleet := get[v1alpha1.Fleet](w, fleetName); fleet != nil {
		wanted = int(fleet.Spec.Replicas)
	} else if w.games.ledger.Sequence == 0 {
		return nil // With no Fleet, an owner learns that the ledger was lost only when it next writes, which it does before any answer.
	}
	for _, pod := range pods {
		switch server := w.games.ledger.Servers[pod.Name]; {
		case server == nil || server.State.Ended() || server.State == events.ServerStarting:
			return fmt.Errorf("the ledger has pod %s as %+v", pod.Name, server)
		case w.games.session(pod.Name) != "" && server.State != events.ServerAllocated:
			return fmt.Errorf("%s has a session, and is %s", pod.Name, server.State)
		}
	}
	// Servers that are older than the ledger may not count.
	idle := w.games.idleServers()
	if len(pods) < wanted || idle > wanted || idle > 0 && len(pods) > wanted && w.history.wiped < 0 || len(w.games.ledger.Servers) != len(pods) {
		return fmt.Errorf("%d servers are wanted, and there are %d pods, %d of them idle, and %d servers in the ledger", wanted, len(pods), idle, len(w.games.ledger.Servers))
	}
	return nil
}
