//go:build faults

package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/sandbox"
)

// nodeOf names a pod's node, which takes pods again after the test.
func nodeOf(t *testing.T, s *sandbox.Sandbox, namespace, pod string) string {
	node, err := s.NodeOf(t.Context(), namespace, pod)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := s.Run(context.Background(), "kubectl", "uncordon", node)
		require.NoError(t, err)
	})
	return node
}

// aloneInItsZone finds, of five members on six nodes, the one whose zone has a free node.
func aloneInItsZone(t *testing.T, s *sandbox.Sandbox, namespace string) (member, node string) {
	zones := map[string][]string{}
	for ordinal := range 5 {
		member = fmt.Sprint("store-", ordinal)
		zone := s.Node(t, nodeOf(t, s, namespace, member)).Labels[corev1.LabelTopologyZone]
		zones[zone] = append(zones[zone], member)
	}
	member = slices.MinFunc(slices.Collect(maps.Values(zones)), func(a, b []string) int { return len(a) - len(b) })[0]
	return member, nodeOf(t, s, namespace, member)
}

func replacements(t *testing.T, s *sandbox.Sandbox, namespace, member string) []*events.Operation {
	all, err := s.Operations(t).List(t.Context(), namespace)
	require.NoError(t, err)
	return slices.DeleteFunc(all, func(op *events.Operation) bool { return op.Verb != events.VerbReplace || op.Target != member })
}

func TestARetirementOutlivesThePlannerAndTheBus(t *testing.T) {
	s := shared.Get(t)
	// With two nodes in a zone and one of them going, the stand-in and the new member must share the other.
	apart := map[string]any{"topologyKey": corev1.LabelHostname, "labelSelector": map[string]any{"matchLabels": map[string]any{"app": "store"}}}
	namespace := s.Example(t, "jetstream", sandbox.Set("StatefulSet", []any{apart},
		"spec", "template", "spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution"))
	verify := streamload.Live(t, s, namespace, load)
	streamload.Watch(t, s, namespace)

	member, node := aloneInItsZone(t, s, namespace)
	request := s.Send(t, events.Retire(node))
	s.AtEachStep(t, request.Namespace, request.ID, events.Succeeded, s.KillService(t, "planner"))
	s.RequireEndedOnce(t, request.Namespace, request.ID)
	require.Empty(t, s.PodsOn(t, node))
	require.Len(t, replacements(t, s, namespace, member), 1)
	s.MustRun(t, "kubectl", "uncordon", node)

	node = nodeOf(t, s, namespace, member)
	request = s.Send(t, events.Retire(node))
	s.Until(t, request.Namespace, request.ID, sandbox.AtStep(events.StepChanging))
	// With no syncer, the operation cannot end before the wipe.
	require.NoError(t, s.Kill(t.Context(), "blacklist-syncer"))
	require.NoError(t, s.Wipe(t.Context(), sandbox.NATS))
	require.NoError(t, s.Start(t.Context(), "blacklist-syncer"))
	op := s.Follow(t, request.Namespace, request.ID, events.Succeeded, nil)
	require.Contains(t, op.Events[0].Message, "after its record was lost")
	require.Empty(t, s.PodsOn(t, node))
	require.False(t, s.DataCluster(t, namespace, "store").Status.Operation.Active(), "the node was retired before its member had arrived")
	verify()
}

func TestCancellingARetirementUndoesItsReplacement(t *testing.T) {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream")
	node := nodeOf(t, s, namespace, "store-1")
	zone := corev1.LabelTopologyZone + "=" + s.Node(t, node).Labels[corev1.LabelTopologyZone]
	t.Cleanup(func() {
		_, err := s.Run(context.Background(), "kubectl", "uncordon", "-l", zone)
		require.NoError(t, err)
	})

	// With both nodes of the zone going, no stand-in has anywhere to start.
	request := s.Send(t, events.RetireSelected(zone))
	s.Until(t, request.Namespace, request.ID, sandbox.WaitingFor("NoRoom"))
	s.Do(t, events.Cancel(request.Namespace, request.ID), events.Succeeded)
	op := s.Follow(t, request.Namespace, request.ID, events.Cancelled, nil)
	require.Equal(t, "NoRoom", op.Plan.Blockers[0].Reason)
	require.Len(t, op.Children, 1)
	s.Follow(t, namespace, op.Children[0], events.Cancelled, nil)
	require.Contains(t, s.PodsOn(t, node), namespace+"/store-1")
	require.False(t, s.Node(t, node).Spec.Unschedulable)
}

func TestAMemberMayLeaveWithItsVolumes(t *testing.T) {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream", sandbox.Set("DataCluster", "Evict", "spec", "onRetire"))
	verify := streamload.Live(t, s, namespace, load)
	claims := func() string { return s.MustRun(t, "kubectl", "get", "pvc", "-n", namespace, "-o=jsonpath={..uid}") }
	before, node := claims(), nodeOf(t, s, namespace, "store-1")

	op := s.Do(t, events.Retire(node), events.Succeeded)
	require.Empty(t, op.Children)
	require.Less(t, op.Latest(events.StepCaughtUp, namespace+"/store-1").Number, op.Latest(events.StepRetired, node).Number)
	require.Empty(t, s.PodsOn(t, node))
	require.Equal(t, before, claims())
	verify()
}

func TestADrainReplacesAMemberOnce(t *testing.T) {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream", sandbox.Set("DataCluster", "Replace", "spec", "onEviction"))
	verify := streamload.Live(t, s, namespace, load)
	streamload.Watch(t, s, namespace)
	const member = "store-4"
	node := nodeOf(t, s, namespace, member)
	evict := func(options metav1.DeleteOptions) error {
		return s.Clientset.CoreV1().Pods(namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: member}, DeleteOptions: &options})
	}

	s.MustRun(t, "kubectl", "taint", "node", node, "ToBeDeletedByClusterAutoscaler=1:NoSchedule")
	require.ErrorContains(t, evict(metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}), "would be replaced")
	require.Empty(t, replacements(t, s, namespace, member))
	answers := make([]error, 20)
	var evicting sync.WaitGroup
	for i := range answers {
		evicting.Go(func() { answers[i] = evict(metav1.DeleteOptions{}) })
	}
	evicting.Wait()
	for _, err := range answers {
		require.True(t, apierrors.IsTooManyRequests(err), "%v", err)
	}

	s.MustRun(t, "kubectl", "drain", node, "--timeout=5m")
	s.MustRun(t, "kubectl", "taint", "node", node, "ToBeDeletedByClusterAutoscaler-")
	require.Empty(t, s.PodsOn(t, node))
	started := replacements(t, s, namespace, member)
	require.Len(t, started, 1)
	s.Follow(t, namespace, started[0].ID, events.Succeeded, nil)

	require.True(t, apierrors.IsNotFound(evict(metav1.DeleteOptions{})), "a late retry must not hit the new pod")
	var pod corev1.Pod
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: member}, &pod))
	require.Nil(t, pod.DeletionTimestamp)
	require.Equal(t, node, pod.Annotations[v1alpha1.ReplacedFromAnnotation], "the drain has evicted the new pod")
	verify()
}
