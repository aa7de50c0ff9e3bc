package permits

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// sweepInterval need not be short: of all that a sweep removes, only an expired permit was in anyone's way.
	sweepInterval = time.Second
	// linger keeps a permit that has ended until no list can still show its pod as it was: see [survey.MaxAge].
	linger = 2 * time.Second
)

// sweeper removes the permits that have ended. Every replica runs one, and times
// them from when it first saw them (rule NoForeignClocks). A restart only makes that late.
type sweeper struct {
	*Office
	known    *facts.Workloads
	lifetime time.Duration
	// sightings has, for each ledger's key, a map from permits' ids to *sighting.
	sightings sync.Map
}

// sighting is what this replica has seen of a permit.
type sighting struct {
	first time.Time
	// ended is zero while the permit is in use.
	ended  time.Time
	served bool
}

func (s *sweeper) sweep(ctx context.Context, key bus.Key) (time.Duration, error) {
	permits := s.Ledgers.Get(key).Permits
	if len(permits) == 0 {
		s.sightings.Delete(key)
		return 0, nil
	}
	sightings := s.note(key, permits)
	void, err := s.void(ctx, key.Namespace, permits)
	if err != nil {
		return 0, err
	}
	var due []string
	for _, permit := range permits {
		seen := sightings[permit.ID]
		if !seen.served {
			if seen.served, err = s.served(ctx, key.Namespace, permit); err != nil {
				return 0, err
			}
		}
		switch now, ended := s.env.Clock.Now(), seen.served || slices.Contains(void, permit.ID); {
		case ended && seen.ended.IsZero():
			seen.ended = now
		case ended && now.Sub(seen.ended) >= linger:
			due = append(due, permit.ID)
		case ended:
		case !permit.Eviction():
			seen.ended = time.Time{} // A record that was lost can be begun again.
		case now.Sub(seen.first) >= s.lifetime && !s.marksDomain(key.Namespace, permit):
			due = append(due, permit.ID)
			s.metrics.expired.Inc()
			zerolog.Ctx(ctx).Info().Str("pod", permit.Pod).Msg("an eviction's permit has expired")
		}
	}
	if len(due) == 0 {
		return sweepInterval, nil
	}
	return sweepInterval, ledger.Remove(ctx, s.env.Bus, key.Namespace, due...)
}

// note returns a sighting for each of a ledger's permits, and forgets all others.
func (s *sweeper) note(key bus.Key, permits []ledger.Permit) map[string]*sighting {
	stored, _ := s.sightings.Load(key)
	before, _ := stored.(map[string]*sighting)
	sightings := make(map[string]*sighting, len(permits))
	for _, permit := range permits {
		sightings[permit.ID] = cmp.Or(before[permit.ID], &sighting{first: s.env.Clock.Now()})
	}
	s.sightings.Store(key, sightings)
	return sightings
}

// served reports whether the permit's pod has left, and the budgets can do without the permit.
func (s *sweeper) served(ctx context.Context, namespace string, permit ledger.Permit) (bool, error) {
	left := func(pod *corev1.Pod) bool {
		return pod == nil || pod.UID != permit.UID || permit.Eviction() && pod.DeletionTimestamp != nil
	}
	key := bus.Key{Namespace: namespace, Name: permit.Pod}
	if !left(s.known.Pods.Get(key)) || permit.Eviction() && !s.missed(namespace, permit) {
		return false, nil
	}
	pod, err := kube.Find[corev1.Pod](ctx, s.env.Kube, key)
	return err == nil && left(pod), err
}

// marksDomain reports whether an evicted pod is gone and has no successor on a node yet. Its permit then
// costs nothing, and without it the rest of its own domain would have to wait as all others do.
func (s *sweeper) marksDomain(namespace string, permit ledger.Permit) bool {
	if pod := s.known.Pods.Get(bus.Key{Namespace: namespace, Name: permit.Pod}); pod != nil && pod.UID == permit.UID {
		return false
	}
	return slices.ContainsFunc(s.known.BudgetsIn(namespace), func(given *v1alpha1.AvailabilityBudget) bool {
		return permit.Under(given.Name) && s.surveyor.Recall(given, nil).Tally(nil).NeedsDomainOf(permit)
	})
}

// missed reports whether every budget of an evicted pod misses it unaided. An implicit one misses any pod of its StatefulSet.
func (s *sweeper) missed(namespace string, permit ledger.Permit) bool {
	for id := range permit.Domains {
		given := s.known.Budgets.Get(bus.Key{Namespace: namespace, Name: id})
		if given == nil && !s.implies(namespace, id, permit.Owner) {
			return false
		}
		if given != nil && !s.surveyor.Recall(given, nil).Tally(nil).Misses(permit, given.Status.Owners) {
			return false
		}
	}
	return true
}

func (s *sweeper) implies(namespace, id string, owner v1alpha1.Workload) bool {
	return slices.ContainsFunc(s.known.Clusters(namespace), func(cluster *v1alpha1.DataCluster) bool {
		return budget.ImplicitID(cluster.Name) == id && owner == survey.StatefulSetOf(cluster)
	})
}
