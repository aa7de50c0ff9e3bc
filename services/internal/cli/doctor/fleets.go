package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/words"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// checkFleets says nothing where there are none.
func (d *Doctor) checkFleets(ctx context.Context, kube client.Reader) (findings []Finding) {
	namespace := metav1.NamespaceAll
	if d.OnlyNamespace {
		namespace = d.Namespace
	}
	var fleets v1alpha1.FleetList
	err := kube.List(ctx, &fleets, client.InNamespace(namespace))
	if apierrors.IsForbidden(err) && !d.OnlyNamespace {
		findings = []Finding{skipped("other namespaces", "you may not list Fleets in all namespaces")}
		err = kube.List(ctx, &fleets, client.InNamespace(d.Namespace))
	}
	if err != nil && !meta.IsNoMatchError(err) {
		return append(findings, unanswered("Fleets", err, ""))
	}
	for _, fleet := range fleets.Items {
		findings = append(findings, d.judgeFleet(&fleet))
	}
	return findings
}

func (d *Doctor) judgeFleet(fleet *v1alpha1.Fleet) Finding {
	name, conditions := client.ObjectKeyFromObject(fleet).String(), fleet.Status.Conditions
	look := fmt.Sprintf("look at its servers with '%s get servers -n %s'", d.Command, fleet.Namespace)
	switch ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); {
	case ready == nil || fleet.Status.ObservedGeneration != fleet.Generation:
		return warning(name, "the allocator has not looked at this spec yet", "if that lasts, check the allocator and the watcher")
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled):
		return failed(name, ready.Message, fmt.Sprintf("put the Fleet right with 'kubectl edit fleets.handover.dev %s -n %s'", fleet.Name, fleet.Namespace))
	case ready.Status != metav1.ConditionTrue || fleet.Status.PresumedReplicas > 0:
		return warning(name, ready.Message, look)
	default:
		return passed(name, ready.Message)
	}
}

// gameServers goes by the pods, because a session outlives its Fleet. Their labels trail the ledger.
func gameServers(ctx context.Context, kube client.Reader) (findings []Finding) {
	const check = "game servers"
	var pods metav1.PartialObjectMetadataList
	pods.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	if err := kube.List(ctx, &pods, client.HasLabels{v1alpha1.FleetLabel}); err != nil {
		return []Finding{unanswered(check, err, "")}
	}
	type servers struct {
		all  int
		held []string
	}
	byFleet := map[bus.Key]servers{}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil {
			continue
		}
		fleet := bus.Key{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.FleetLabel]}
		s := byFleet[fleet]
		if s.all++; events.ServerState(pod.Labels[v1alpha1.StateLabel]).Held() {
			s.held = append(s.held, pod.Name)
		}
		byFleet[fleet] = s
	}
	for _, fleet := range slices.SortedFunc(maps.Keys(byFleet), func(a, b bus.Key) int { return strings.Compare(a.String(), b.String()) }) {
		remove := fmt.Sprintf("'kubectl delete fleets.handover.dev %s -n %s'", fleet.Name, fleet.Namespace)
		if s := byFleet[fleet]; len(s.held) > 0 {
			findings = append(findings, failed("Fleet "+fleet.String(),
				fmt.Sprintf("%s, which nothing would keep from a drain: %s", words.Count(len(s.held), "live session"), some(s.held)),
				"let them finish; after "+remove+" no new one starts on an idle server"))
		} else {
			findings = append(findings, failed("Fleet "+fleet.String(),
				words.Count(s.all, "idle server")+" could be allocated at any moment, and would otherwise stay and pin nodes for good",
				"have them removed while Handover runs, with "+remove))
		}
	}
	return orNone(findings, check, "none")
}
