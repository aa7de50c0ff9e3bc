//go:build realnodes

package cluster

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/internal/realnodes"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestOneNodeConvertsAndRevertsOnRequest(t *testing.T) {
	y := startYurt(t, "v1.7.0")
	node := y.node(t, "node-2")
	original := node.files(t)
	y.apply(t, `rollout: {soak: 0s}, yurtHub: {approveCertificates: true}`)

	y.MustRun(t, "handover", "convert", node.Name, "--role=edge", "--timeout=3m")
	require.NoError(t, node.usesHub(t.Context()))
	y.requireReady(t, node)

	y.MustRun(t, "handover", "revert", node.Name, "--timeout=3m")
	y.requireReady(t, node)
	require.NotContains(t, node.commandOf(t, "kubelet"), "openyurt")
	require.Equal(t, original, node.files(t))
}

// node-2's hub starts as a static pod and becomes a service; node-3's is a service throughout.
func TestNodesConvertRebootUpgradeAndRevert(t *testing.T) {
	skipIfShort(t)
	y := startYurt(t, "v1.6.1", "v1.7.0", "v1.7.1")
	edge, cloud := y.node(t, "node-2"), y.node(t, "node-3")
	nodes := []yurtNode{edge, cloud}
	originals := map[string][]string{edge.Name: edge.files(t), cloud.Name: cloud.files(t)}
	witnesses := y.startWitnesses(t, nodes)
	containers := witnesses()
	apply := func(edgeTag, cloudTag, verbosity string) {
		y.apply(t, fmt.Sprintf(`edgeNodes: {names: [node-2]}, cloudNodes: {names: [node-3]}, rollout: {soak: 1s},
			yurtHub: {approveCertificates: true, edge: {tag: %s}, cloud: {tag: %s, extraArgs: {v: "%s"}}}`, edgeTag, cloudTag, verbosity))
	}
	requireConverted := func() {
		t.Helper()
		y.await(t, "the conversion", func(c yurt.YurtCluster) bool {
			return c.Status.Phase == yurt.PhaseSucceed && c.Status.Nodes.Converted == 2
		})
		for _, node := range nodes {
			sandbox.Eventually(t, "the kubelet of "+node.Name+" to watch through its hub", node.usesHub)
			y.requireReady(t, node)
		}
	}

	t.Log("convert")
	apply("v1.6.1", "v1.7.0", "2")
	requireConverted()
	require.Equal(t, containers, witnesses())
	require.True(t, edge.has(t, "/etc/kubernetes/manifests/yurt-hub.yaml"))
	require.Contains(t, cloud.commandOf(t, "yurthub"), "--working-mode=cloud")

	t.Log("reboot")
	for _, node := range nodes {
		require.NoError(t, node.Reboot(t.Context()))
	}
	sandbox.Eventually(t, "the witnesses to run again", func(context.Context) error {
		for pod, container := range witnesses() {
			if container == "" || container == containers[pod] {
				return fmt.Errorf("%s does not", pod)
			}
		}
		return nil
	})
	containers = witnesses()
	requireConverted()
	for name, role := range map[string]events.NodeRole{edge.Name: events.EdgeNode, cloud.Name: events.CloudNode} {
		require.False(t, y.Do(t, events.Convert(name, role), events.Succeeded).Did(events.StepRepairing, name), "the check found drift")
	}
	require.Empty(t, y.MustRun(t, "kubectl", "get", "events", "-A", "--field-selector=reason=NotChecked", "-o", "name"))

	t.Log("upgrade")
	kubelets := []string{edge.pidOf(t, "kubelet"), cloud.pidOf(t, "kubelet")}
	apply("v1.7.0", "v1.7.1", "3")
	requireConverted()
	require.Equal(t, containers, witnesses())
	require.Equal(t, kubelets, []string{edge.pidOf(t, "kubelet"), cloud.pidOf(t, "kubelet")}, "an upgrade restarts no kubelet")
	require.False(t, edge.has(t, "/etc/kubernetes/manifests/yurt-hub.yaml"))
	require.Contains(t, edge.commandOf(t, "yurthub"), "--working-mode=edge")
	require.Contains(t, cloud.commandOf(t, "yurthub"), "--v=3")

	t.Log("revert")
	y.remove(t)
	require.Equal(t, containers, witnesses())
	for _, node := range nodes {
		y.requireReady(t, node)
		require.NotContains(t, node.commandOf(t, "kubelet"), "openyurt")
		require.Equal(t, originals[node.Name], node.files(t))
	}
}

// The hub seems well until the kubelet depends on it. Then the canary loses the API server, and its power too.
func TestCanaryRollsBackWithNoAPIServer(t *testing.T) {
	skipIfShort(t)
	y := startYurt(t, "v1.7.0")
	nodes := []yurtNode{y.node(t, "node-2"), y.node(t, "node-3")}
	originals, kubelets := map[string][]string{}, map[string]string{}
	for _, node := range nodes {
		originals[node.Name], kubelets[node.Name] = node.files(t), node.pidOf(t, "kubelet")
	}

	y.apply(t, `edgeNodes: {names: [node-2, node-3]}, rollout: {maxUnavailable: 2, timeout: 30s},
		yurtHub: {approveCertificates: true, edge: {extraArgs: {stand-in-drops-kubelet: ""}}}`)
	var canary, other yurtNode
	sandbox.Eventually(t, "a kubelet to be pointed at its hub", func(context.Context) error {
		for i, node := range nodes {
			if node.has(t, dropIn) {
				canary, other = node, nodes[1-i]
				return nil
			}
		}
		return errors.New("none is")
	})
	heal := y.cutFromAPIServer(t, canary)
	require.NoError(t, canary.PowerOff(t.Context()))
	require.NoError(t, canary.Box.PowerOn(t.Context()))
	require.True(t, canary.has(t, dropIn), "the Job rolled back before it could be cut short")

	sandbox.Eventually(t, canary.Name+" to roll back alone", func(context.Context) error {
		if canary.has(t, dropIn) || canary.has(t, "/usr/local/libexec/handover") {
			return errors.New("it still has Handover's files")
		}
		return nil
	})
	require.NotContains(t, canary.commandOf(t, "kubelet"), "openyurt")

	heal()
	require.NoError(t, canary.PowerOn(t.Context()), "it is Ready again")
	status := y.await(t, "the status to say why", func(c yurt.YurtCluster) bool {
		return c.Status.FailureReason != "" && containsAll(c.Status.NodeConditions[canary.Name].Message, "the hub did not become ready", "configmap is not synced")
	})
	t.Log(status.FailureMessage, "\n", status.NodeConditions[canary.Name].Message)
	require.NotEqual(t, yurt.PhaseSucceed, status.Phase)
	require.Contains(t, status.FailureMessage, canary.Name)
	require.Equal(t, metav1.ConditionFalse, status.NodeConditions[canary.Name].Status)
	require.Equal(t, kubelets[other.Name], other.pidOf(t, "kubelet"))
	require.Equal(t, originals[other.Name], other.files(t))

	y.remove(t)
	require.Equal(t, originals[canary.Name], canary.files(t))
}

// cutFromAPIServer drops all that the control plane's machine sends to a node, so the cut outlasts the node's reboot.
func (y yurtCluster) cutFromAPIServer(t *testing.T, node yurtNode) (heal func()) {
	controlPlane, err := y.machines.Machine(realnodes.Hub)
	require.NoError(t, err)
	route := func(verb string) error {
		_, err := controlPlane.Run(context.Background(), "ip", "route", verb, "blackhole", node.address)
		return err
	}
	require.NoError(t, route("add"))
	t.Cleanup(func() { _ = route("delete") }) // for a test that fails before it heals
	return func() { require.NoError(t, route("delete")) }
}
