// Package twin judges twins: whether one may begin a swap, and whether that may commit.
package twin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// A Precondition of a replacement adds what stands against it to the answer.
type Precondition func(context.Context, wire.MatchQuestion, *wire.MatchAnswer) error

type judge struct {
	env           service.Env
	preconditions []Precondition
	gates         *prometheus.CounterVec
}

// AddTo has a service answer [wire.Match] and [wire.Gate].
func AddTo(parts *service.Parts, env service.Env, preconditions ...Precondition) {
	j := &judge{env: env, preconditions: preconditions, gates: promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "handover_swap_gates_total", Help: "Looks at a swap's gate, by result: open or closed.",
	}, []string{"result"})}
	parts.Responders = append(parts.Responders, wire.Match.Responder(j.match), wire.Gate.Responder(j.gate))
}

func (j *judge) match(ctx context.Context, q wire.MatchQuestion) (answer wire.MatchAnswer, _ error) {
	cluster, err := kube.Find[v1alpha1.DataCluster](ctx, j.env.Kube, q.Cluster.Key())
	if err != nil || cluster == nil || cluster.UID != q.Cluster.UID {
		return answer, cmp.Or(err, fmt.Errorf("DataCluster %s is gone", q.Cluster.Key()))
	}
	source, err := live.ReadMember(ctx, j.env.Kube, cluster, q.Source)
	if err != nil {
		return answer, err
	}
	if q.Twin != "" {
		twin, err := live.ReadMember(ctx, j.env.Kube, cluster, q.Twin)
		return match(cluster, source, twin), err
	}
	if answer, err = j.describeReplaced(ctx, cluster, source, q); err != nil {
		return answer, err
	}
	for _, check := range j.preconditions {
		if answer.Refusal == nil && err == nil {
			err = check(ctx, q, &answer)
		}
	}
	return answer, err
}

// describeReplaced also knows a member that has no pod or no node: by its StatefulSet's template, and by where its volumes are.
func (j *judge) describeReplaced(ctx context.Context, cluster *v1alpha1.DataCluster, source live.Member, q wire.MatchQuestion) (_ wire.MatchAnswer, err error) {
	if source.Pod == nil {
		set, err := live.StatefulSet(ctx, j.env.Kube, cluster, cluster.Spec.StatefulSet)
		if err != nil || set == nil {
			return describe(cluster, source), err
		}
		source.Pod = &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta}
		source.Pod.Name = source.Name
	}
	if source.Node == nil && q.Node != "" {
		source.Node, err = kube.Find[corev1.Node](ctx, j.env.Kube, client.ObjectKey{Name: q.Node})
	}
	if source.Node == nil && q.Zone != "" {
		source.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: q.Zone}}}
	}
	return describe(cluster, source), err
}

// gate reads Kubernetes last, so that a twin which died while the data system answered is seen.
func (j *judge) gate(ctx context.Context, ref wire.OperationRef) (wire.GateAnswer, error) {
	cluster, swap, err := live.Swapping(ctx, j.env.Kube, ref)
	if err != nil {
		return wire.GateAnswer{}, err
	}
	intent := cluster.Status.Intent.Member(swap.Twin)
	if intent == nil || intent.Goal != v1alpha1.GoalFilled {
		return wire.GateAnswer{Blockers: []events.Blocker{{
			Reason: "NotFilling", Message: swap.Twin + " is not being filled just now",
			Remedy: "wait: the swap has moved on, and is looked at again",
		}}}, nil
	}
	answer, err := wire.Compare.Ask(ctx, j.env.Bus, wire.ProofQuestion{Cluster: wire.Ref(cluster), Member: *intent})
	if err != nil {
		answer.Blockers = []events.Blocker{{
			Reason: "SyncerSilent", Message: "the " + wire.Syncer + " gave no answer: " + err.Error(), Remedy: "check that it runs, with: handover doctor",
		}}
	}
	twin, err := live.ReadMember(ctx, j.env.Kube, cluster, swap.Twin)
	if err != nil {
		return wire.GateAnswer{}, err
	}
	if objections := objections(cluster, swap, twin); len(objections) > 0 || answer.OpenFor != swap.Twin {
		j.gates.WithLabelValues("closed").Inc()
		return wire.GateAnswer{Blockers: append(objections, answer.Blockers...)}, nil
	}
	j.gates.WithLabelValues("open").Inc()
	answer.Evidence = append(answer.Evidence, "pod "+swap.Twin+" is Available")
	return answer, nil
}

// objections are those that Kubernetes alone shows. A twin's pod may have been made again, elsewhere, since it was matched.
func objections(cluster *v1alpha1.DataCluster, swap *v1alpha1.SwapStatus, twin live.Member) (blockers []events.Blocker) {
	if twin.Pod == nil || twin.Pod.DeletionTimestamp != nil || !kube.IsMember(cluster, twin.Pod) {
		return []events.Blocker{*missing(twin.Name)}
	}
	got, err := roster.Identify(cluster, twin.Pod, twin.Node)
	if swap.Identity.Zone == "" || twin.Node == nil {
		got.Zone = swap.Identity.Zone
	}
	if err != nil {
		blockers = append(blockers, *unreadable(err))
	} else if differs := mismatch(swap.Source, swap.Identity, twin.Name, got); differs != nil {
		differs.Remedy = "correct it, or delete the pod so that it is made again"
		blockers = append(blockers, *differs)
	}
	if !kube.IsAvailable(twin.Pod) {
		blockers = append(blockers, events.Blocker{
			Reason: "TwinNotAvailable", Message: "pod " + twin.Name + " has not been ready for its whole window yet",
			Remedy: "if that lasts, read its condition " + v1alpha1.AvailableCondition + ", and check the availability-tracker with: handover doctor",
		})
	}
	return blockers
}
