package jetstream

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/roster"
)

func (d *jetStream) Survey(ctx context.Context) (driver.Survey, error) {
	v, err := d.lookAtHolders(ctx)
	if err != nil {
		return driver.Survey{}, err
	}
	survey := driver.Survey{Identity: d.identity(v), Unit: "streams", Unhealthy: v.unhealthy()}
	for _, pod := range d.cluster.Pods {
		s := v.servers[pod.Name]
		if !s.member {
			continue
		}
		state := driver.MemberState{Name: s.name, ID: s.id, Role: "server", Holds: v.holds(s.name), Down: !s.running(), Excluded: s.cordoned()}
		if s == v.leader {
			state.Role = "meta leader"
		}
		survey.Members = append(survey.Members, state)
	}
	return survey, nil
}

// identity names the meta group, which has no id of its own, by what outlasts a
// resize: the StatefulSets that its servers are named after. If all are our pods,
// twins included, the namespace tells it from every other installation of the same chart.
// Otherwise every DataCluster must arrive at the same name, from the servers' names alone.
func (d *jetStream) identity(v *view) string {
	sets, shared := []string{d.statefulSet()}, false
	for _, s := range v.members {
		// A server that nobody has heard from since a restart has a sentence for a name.
		if strings.Contains(s.name, " ") || roster.IsStandIn(s.name) {
			continue
		}
		sets = append(sets, statefulSetOf(s.name))
		// One that does not answer may be a twin whose pod is gone.
		if _, ours := d.cluster.Pod(s.name); !ours && s.err == nil && statefulSetOf(s.name) != sets[0] {
			shared = true
		}
	}
	if !shared {
		return path.Join("jetstream", d.cluster.Namespace, sets[0])
	}
	slices.Sort(sets)
	return path.Join("jetstream", strings.Join(slices.Compact(sets), "+"))
}

func (d *jetStream) statefulSet() string {
	return cmp.Or(d.cluster.StatefulSet, statefulSetOf(d.cluster.Pods[0].Name))
}

func statefulSetOf(pod string) string {
	return strings.TrimSuffix(strings.TrimRight(pod, "0123456789"), "-")
}
