package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

// A cordon would upset other tests, so these have a sandbox of their own, and each its nodes. `make demo` and test/faults move data.
func TestRetire(t *testing.T) {
	t.Parallel()
	s := alone(t, sandbox.Options{})
	t.Run("under budgets", func(t *testing.T) { retireUnderBudgets(t, s) })
	t.Run("by annotation", func(t *testing.T) { retireByAnnotation(t, s) })
	t.Run("is refused", func(t *testing.T) { retireIsRefused(t, s) })
	t.Run("with a session", func(t *testing.T) { retireWithASession(t, s) })
	t.Run("with a volume on two nodes", func(t *testing.T) { retireWithAVolumeOnTwoNodes(t, s) })
	t.Run("with no webhook", func(t *testing.T) { retireWithNoWebhook(t, s) })
}

func fates(plan *events.Plan) map[string]events.Fate {
	all := map[string]events.Fate{}
	for _, pod := range plan.Pods {
		all[strings.Split(pod.Name, "-")[0]] = pod.Fate
	}
	return all
}

func requireNoMarks(t *testing.T, s *sandbox.Sandbox, name string) {
	t.Helper()
	sandbox.Eventually(t, name+" to lose its marks", func(context.Context) error {
		node := s.Node(t, name)
		if marks := fmt.Sprint(node.Labels, node.Annotations); strings.Contains(marks, "handover.dev/retir") || strings.Contains(marks, v1alpha1.CordonedAnnotation) {
			return errors.New(marks)
		}
		return nil
	})
}

func retireUnderBudgets(t *testing.T, s *sandbox.Sandbox) {
	n := newTenant(t, s)
	s.MustRun(t, "kubectl", "label", "node", "node-1", "node-2", "pool=old")
	n.statefulSet("web", 1, longWindow, "kubernetes.io/hostname: node-1")
	n.statefulSet("api", 1, longWindow, "kubernetes.io/hostname: node-2")
	n.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: {
		metadata: {labels: {app: agent}}, spec: {nodeSelector: {pool: old}, containers: [{name: app, image: %q}]}}}}`, sandbox.IdleImage)
	s.MustRun(t, "kubectl", "rollout", "status", "daemonset/agent", "-n", n.namespace)
	n.apply(budgetManifest, "selector: {matchExpressions: [{key: app, operator: In, values: [web, api]}]}, maxUnavailable: 1")
	s.MustRun(t, "kubectl", "wait", "availabilitybudget/all", "-n", n.namespace, "--for=condition=Ready", "--timeout=3m")
	s.MustRun(t, "kubectl", "cordon", "node-2")

	rehearsal := events.RetireSelected("pool=old")
	rehearsal.Data.DryRun = true
	plan := s.Do(t, rehearsal, events.Succeeded).Plan
	require.Equal(t, []string{"node-1", "node-2"}, plan.Nodes)
	require.Equal(t, map[string]events.Fate{"web": events.FateEvict, "api": events.FateEvict, "agent": events.FateStay}, fates(plan))
	require.Contains(t, plan.Blockers[0].Message, "budget all")
	require.False(t, s.Node(t, "node-1").Spec.Unschedulable)

	first := s.Send(t, events.Retire("node-2", "node-1"))
	s.Until(t, first.Namespace, first.ID, sandbox.WaitingFor("BudgetExhausted"))
	second := s.Send(t, events.Retire("node-1"))
	s.Until(t, second.Namespace, second.ID, sandbox.WaitingFor("Queued"))
	s.MustRun(t, "handover", "cancel", second.ID, "-n", events.ClusterScope)
	s.MustRun(t, "handover", "cancel", first.ID, "-n", events.ClusterScope)
	require.True(t, s.Node(t, "node-2").Spec.Unschedulable, "someone else's cordon was lifted")
	require.False(t, s.Node(t, "node-1").Spec.Unschedulable)

	s.MustRun(t, "kubectl", "delete", "availabilitybudget/all", "-n", n.namespace)
	n.nativeBudget("selector: {matchLabels: {app: web}}, maxUnavailable: 0", 0)
	last := s.Send(t, events.RetireSelected("pool=old"))
	require.Contains(t, s.Until(t, last.Namespace, last.ID, sandbox.WaitingFor("BudgetExhausted")).Message, "budget native")
	s.MustRun(t, "kubectl", "delete", "poddisruptionbudget/native", "-n", n.namespace)
	s.Follow(t, last.Namespace, last.ID, events.Succeeded, nil)
	for _, name := range plan.Nodes {
		require.Equal(t, "true", s.Node(t, name).Labels[v1alpha1.RetiredLabel])
		require.Len(t, s.PodsOn(t, name), 1, "only the DaemonSet's pod stays")
		s.MustRun(t, "kubectl", "uncordon", name)
		requireNoMarks(t, s, name)
	}
}

func retireWithASession(t *testing.T, s *sandbox.Sandbox) {
	const node = "node-3"
	namespace := s.Example(t, "fleet", sandbox.Prefer("Fleet", node), sandbox.Set("Fleet", int64(2), "spec", "replicas"))
	game, err := s.Operations(t).Allocate(t.Context(), events.AllocationRequest{Namespace: namespace, Fleet: "arena"})
	require.NoError(t, err)
	require.Equal(t, node, game.Node)
	answers := func(state string) { s.Play(t, game.Address, game.Ports[0].Port, "move", game.Name+" "+state+": move") }

	patient := s.Send(t, events.Retire(node))
	s.Until(t, patient.Namespace, patient.ID, sandbox.WaitingFor("SessionRunning"))
	answers("Allocated, on a retiring node")
	sandbox.Eventually(t, "the idle server to be replaced", func(context.Context) error {
		if pods := s.PodsOn(t, node); len(pods) > 1 {
			return fmt.Errorf("%s has %v", node, pods)
		}
		return nil
	})
	s.AwaitFleet(t, namespace, "arena", 1, 1)
	s.Do(t, events.Cancel(patient.Namespace, patient.ID), events.Succeeded)
	require.False(t, s.Node(t, node).Spec.Unschedulable)
	requireNoMarks(t, s, node)
	answers("Allocated")

	_, err = s.Run(t.Context(), "handover", "retire", node, "--deadline=1s")
	require.ErrorContains(t, err, "a session still runs on "+namespace+"/"+game.Name)
	require.NotContains(t, s.Node(t, node).Labels, v1alpha1.RetiredLabel)
	answers("Allocated")

	require.Contains(t, s.MustRun(t, "handover", "retire", "node/"+node, "--deadline=1s", "--force"), "ending the session")
	require.Empty(t, s.PodsOn(t, node))
}

func retireByAnnotation(t *testing.T, s *sandbox.Sandbox) {
	const node = "node-4"
	n := newTenant(t, s)
	n.statefulSet("web", 1, 0, "kubernetes.io/hostname: "+node)
	n.nativeBudget("selector: {}, maxUnavailable: 0", 0)
	await := func(state string) { s.MustRun(t, "kubectl", "wait", "node/"+node, "--for="+state, "--timeout=3m") }

	s.MustRun(t, "kubectl", "annotate", "node", node, v1alpha1.RetireAnnotation+"=true")
	await("jsonpath={.spec.unschedulable}=true")
	s.MustRun(t, "kubectl", "annotate", "node", node, v1alpha1.RetireAnnotation+"-")
	requireNoMarks(t, s, node)
	require.False(t, s.Node(t, node).Spec.Unschedulable)

	s.MustRun(t, "kubectl", "delete", "poddisruptionbudget/native", "-n", n.namespace)
	s.MustRun(t, "kubectl", "annotate", "node", node, v1alpha1.RetireAnnotation+"=true")
	await(`jsonpath={.metadata.labels.handover\.dev/retired}=true`)
	require.Empty(t, s.PodsOn(t, node))
	require.Contains(t, s.MustRun(t, "kubectl", "get", "events", "-n", "default", "--field-selector=involvedObject.name="+node), "evicted "+n.namespace+"/web-0")
}

// withVolume makes the pod db-0, whose volume the nodes with one of the label's values can reach.
func (n tenant) withVolume(label string, values ...string) {
	n.apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: %[4]q}
  claimRef: {namespace: %[1]s, name: disk-db-0}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %[5]s, operator: In, values: [%[2]s]}]}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: %[3]q}]
  volumeClaimTemplates: [{metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}}]
`, n.namespace, strings.Join(values, ", "), sandbox.IdleImage, n.t.TempDir(), label)
	n.MustRun(n.t, "kubectl", "rollout", "status", "statefulset/db", "-n", n.namespace)
}

func retireIsRefused(t *testing.T, s *sandbox.Sandbox) {
	const node = "node-5"
	n := newTenant(t, s)
	n.withVolume("kubernetes.io/hostname", node)

	for reason, request := range map[string]events.Request{
		"NodeNotFound": events.Retire(node, "node-99"), "InvalidRequest": events.RetireSelected("pool in old"),
		"NoNodeLeft": events.RetireSelected("kubernetes.io/hostname"), "VolumeStranded": events.Retire(node),
	} {
		require.Equal(t, reason, s.Do(t, request, events.Rejected).Blocker.Reason)
	}
	require.False(t, s.Node(t, node).Spec.Unschedulable)

	// No pod is on the node then, and its data still is.
	s.MustRun(t, "kubectl", "cordon", node)
	s.MustRun(t, "kubectl", "delete", "pod", "db-0", "-n", n.namespace)
	require.Contains(t, s.Do(t, events.Retire(node), events.Rejected).Message, "db-0 waits for "+node)

	s.MustRun(t, "kubectl", "scale", "statefulset/db", "--replicas=0", "-n", n.namespace)
	s.MustRun(t, "kubectl", "wait", "pod/db-0", "--for=delete", "-n", n.namespace, "--timeout=3m")
	require.Contains(t, s.Do(t, events.Retire(node), events.Succeeded).Plan.Warnings[0], "disk-db-0, which no pod waits for")
}

func retireWithAVolumeOnTwoNodes(t *testing.T, s *sandbox.Sandbox) {
	s.MustRun(t, "kubectl", "uncordon", "node-1", "node-2", "node-5")
	n := newTenant(t, s)
	n.withVolume("kubernetes.io/hostname", "node-1", "node-2")
	require.Equal(t, "VolumeStranded", s.Do(t, events.Retire("node-1", "node-2"), events.Rejected).Blocker.Reason)

	s.Do(t, events.Retire("node-1"), events.Succeeded)
	n.awaitPod("db-0", "run on the other node", func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "node-2" })
	require.Equal(t, "VolumeStranded", s.Do(t, events.Retire("node-2"), events.Rejected).Blocker.Reason)
}

func retireWithNoWebhook(t *testing.T, s *sandbox.Sandbox) {
	const node = "node-5"
	n := newTenant(t, s)
	n.statefulSet("web", 1, 0, "kubernetes.io/hostname: "+node)
	n.apply(budgetManifest, "selector: {matchLabels: {app: web}}, maxUnavailable: 0")
	s.MustRun(t, "kubectl", "delete", "validatingwebhookconfiguration", "handover-evictions")
	s.MustRun(t, "kubectl", "wait", "availabilitybudget/all", "-n", n.namespace, "--for=condition=Stalled", "--timeout=3m")

	request := s.Send(t, events.Retire(node))
	waiting := s.Until(t, request.Namespace, request.ID, func(p events.Progress) bool { return p.Kind == events.Waiting })
	require.Contains(t, waiting.Message, "budget all")
	require.Contains(t, s.PodsOn(t, node), n.namespace+"/web-0")
	s.MustRun(t, "kubectl", "delete", "availabilitybudget/all", "-n", n.namespace)
	s.Follow(t, request.Namespace, request.ID, events.Succeeded, nil)
}
