//go:build faults

package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/yurttest"
	"github.com/handover-dev/handover/test/sandbox"
)

const guardedOnNode = `
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: till}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      nodeName: node-1
      terminationGracePeriodSeconds: 1
      containers: [{name: till, image: none, command: [sleep, "3600"]}]
---
apiVersion: handover.dev/v1alpha1
kind: AvailabilityBudget
metadata: {name: till}
spec: {selector: {matchLabels: {app: till}}, minAvailable: 1}
`

func TestYurtHubWithNoApproverAndThenWithRestarts(t *testing.T) {
	t.Parallel()
	s := yurttest.New(t)
	require.NoError(t, s.Install(t.Context(), programs.YurtHub))
	namespace := s.Namespace(t)
	require.NoError(t, s.Apply(t.Context(), namespace, guardedOnNode))
	available := func(c corev1.PodCondition) bool {
		return c.Type == v1alpha1.AvailableCondition && c.Status == corev1.ConditionTrue
	}
	running := func(other string) (name string) {
		sandbox.Eventually(t, "the pod to run", func(ctx context.Context) error {
			var pods corev1.PodList
			if err := s.Client.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
				return err
			}
			if len(pods.Items) != 1 || pods.Items[0].Name == other || !slices.ContainsFunc(pods.Items[0].Status.Conditions, available) {
				return fmt.Errorf("there are %d, or it is not available", len(pods.Items))
			}
			name = pods.Items[0].Name
			return nil
		})
		return name
	}
	first := running("")

	s.Specify(t, `{edgeNodes: {names: [node-1, node-2]}, yurtTunnel: {enabled: false}, rollout: {timeout: 6s}}`)
	require.Regexp(t, `halted at node-1\. node-1: nobody approved its hub's CertificateSigningRequest \S+`, s.Await(t, "RolloutHalted").FailureMessage)
	require.Equal(t, 1, s.KubeletStarts(t, "node-1"))
	require.Empty(t, s.Marks(t, "node-2"))

	s.Specify(t, `{edgeNodes: {names: [node-1]}, yurtHub: {approveCertificates: true, edge: {autoRestartNodePod: true}}, `+quick)
	request := s.Send(t, events.Convert("node-1", events.EdgeNode))
	s.Until(t, events.ClusterScope, request.ID, func(p events.Progress) bool { return p.Blocker != nil && p.Blocker.Rule == events.OneBudget })
	require.Equal(t, first, running(""))
	s.MustRun(t, "kubectl", "delete", "availabilitybudget", "till", "-n", namespace)
	s.Follow(t, events.ClusterScope, request.ID, events.Succeeded, nil)
	require.NotContains(t, s.MustRun(t, "kubectl", "get", "pods", "-n", namespace), first)
	s.Remove(t)
}
