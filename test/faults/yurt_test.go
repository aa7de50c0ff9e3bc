//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/internal/yurttest"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestYurtCluster(t *testing.T) {
	t.Parallel()
	s := yurttest.New(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, yurttest.Sandbox)
	}{
		{"an invalid spec or a rival touches no node", invalidSpec},
		{"a bad flag stops at the canary, and the mended spec reaches all", failingCanary},
		{"a change survives the loss of its Job, the services and the bus", interruptedChange},
		{"convert and revert edit the node sets", nodeRequests},
		{"the tunnel follows the spec, and others' objects stay", tunnelObjects},
		{"the chart's limits hold", converterLimits},
		{"another's CRD is left alone", foreignCRD},
	} {
		if !t.Run(c.name, func(t *testing.T) { c.test(t, s) }) {
			// It has left its YurtCluster behind.
			_, _ = s.Run(t.Context(), "kubectl", "delete", "yurtcluster", "cluster", "--timeout=20s")
		}
	}
}

// quick is the end of a spec whose rollout waits for nothing.
const quick = `yurtTunnel: {enabled: false}, rollout: {soak: 0s, maxUnavailable: 6}}`

func invalidSpec(t *testing.T, s yurttest.Sandbox) {
	p := s.Puppets(t, "typo", 1)
	require.ErrorContains(t, s.Apply(t.Context(), "", "{apiVersion: operator.openyurt.io/v1alpha1, kind: YurtCluster, metadata: {name: second}}"), "must be named cluster")

	s.Specify(t, `{edgeNodes: {namePattern: ^typo, excludedNamePattern: "typo-(01"}, `+quick)
	status := s.Await(t, "InvalidConfiguration")
	require.Equal(t, yurt.PhaseInvalid, status.Phase)
	require.Contains(t, status.FailureMessage, "spec.edgeNodes.excludedNamePattern")
	require.Equal(t, "InvalidConfiguration", s.Do(t, events.Convert("typo-01", events.EdgeNode), events.Rejected).Blocker.Reason)

	namespace := s.Namespace(t)
	require.NoError(t, s.Apply(t.Context(), namespace, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: yurt-manager}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {schedulerName: nobody, containers: [{name: yurt-manager, image: "openyurt/yurt-manager:v1.7.0"}]}}}}`))
	s.Specify(t, `{edgeNodes: {namePattern: ^typo}, `+quick)
	require.Contains(t, s.Await(t, "Conflict").FailureMessage, namespace+"/yurt-manager would revert")
	require.Empty(t, s.Objects(t))
	require.Empty(t, p.Received())
	require.Empty(t, s.Marks(t, "typo-01"))
	s.Remove(t)
	s.MustRun(t, "kubectl", "delete", "deployment", "yurt-manager", "-n", namespace, "--wait=false")
}

func failingCanary(t *testing.T, s yurttest.Sandbox) {
	p := s.Puppets(t, "edge", 20)
	p.SetReady(t, 1, corev1.ConditionFalse)
	p.AnswerWith(func(order yurttest.Order) *yurttest.Report {
		switch _, bad := order.Hub.ExtraArgs["no-such-flag"]; {
		case order.Node == "edge-05":
			return &yurttest.Report{Outcome: "Refused", Reason: "UnsupportedLayout", Message: "there is no kubelet.service"}
		case bad:
			return &yurttest.Report{Outcome: "RolledBack", Reason: "HubNotReady", Message: "unknown flag: --no-such-flag"}
		}
		return yurttest.Succeed(order)
	})

	s.Specify(t, `{edgeNodes: {namePattern: ^edge-}, yurtHub: {edge: {extraArgs: {no-such-flag: ""}}}, `+quick)
	status := s.Await(t, "RolloutHalted")
	require.Equal(t, yurt.PhaseConverting, status.Phase)
	require.Contains(t, status.FailureMessage, "edge-02: rolled back by itself: unknown flag: --no-such-flag (rule ComeBackOrRollBack)")
	require.Equal(t, yurt.NodeCounts{Selected: 20, Pending: 18, Offline: 1, Troubled: 1}, status.Nodes)
	require.Len(t, p.Received(), 1)
	require.NotContains(t, s.Marks(t, "edge-02"), yurt.EdgeWorkerLabel)
	require.Contains(t, s.Objects(t), "role.rbac.authorization.k8s.io/yurt-hub")
	require.Equal(t, "AskedByYurtCluster", s.Do(t, events.Cancel(events.ClusterScope, status.Operation), events.Rejected).Blocker.Reason)

	t.Log("the node that is refused and the one that is offline hold up no other")
	s.Specify(t, `{edgeNodes: {namePattern: ^edge-}, `+quick)
	status = s.Await(t, "NodeRefused", yurttest.Converted(18), func(status yurt.YurtClusterStatus) bool { return status.Operation != "" })
	require.Contains(t, status.NodeConditions["edge-05"].Message, "there is no kubelet.service")
	require.Equal(t, []string{yurt.TroubleAnnotation}, s.Marks(t, "edge-05"))
	require.Equal(t, "true", s.Node(t, "edge-20").Labels[yurt.EdgeWorkerLabel])

	p.SetReady(t, 1, corev1.ConditionTrue)
	sizes := []int{0}
	for _, event := range s.Follow(t, events.ClusterScope, status.Operation, events.Failed, nil).Events {
		if sandbox.AtStep(events.StepChildStarted)(event) {
			sizes[len(sizes)-1]++
		} else if sandbox.AtStep(events.StepSoaked)(event) {
			sizes = append(sizes, 0)
		}
	}
	require.Equal(t, []int{1, 2, 4, 6, 6, 1, 0}, sizes)

	t.Log("a node that joins later is converted, and so is one that is made again under its name")
	require.NoError(t, errors.Join(p.Join(t.Context(), "edge-21"), s.Client.Delete(t.Context(), s.Node(t, "edge-20")), p.Join(t.Context(), "edge-20")))
	require.Len(t, p.AwaitOrders(t, 23), 23)
	s.Await(t, "NodeRefused", yurttest.Converted(20))

	t.Log("a deletion waits for the offline node, with the hubs' rights in place, until it is abandoned")
	p.SetReady(t, 1, corev1.ConditionFalse)
	require.NoError(t, s.Client.Delete(t.Context(), yurttest.Cluster()))
	status = s.Await(t, "NodesOffline", func(status yurt.YurtClusterStatus) bool { return status.Nodes == yurt.NodeCounts{Offline: 1} })
	require.Equal(t, yurt.PhaseDeleting, status.Phase)
	require.Contains(t, s.Objects(t), "role.rbac.authorization.k8s.io/yurt-hub")
	s.Patch(t, yurttest.Cluster(), `{"spec":{"rollout":{"abandonOfflineNodes":true}}}`)
	s.Remove(t)
	s.AwaitEvent(t, "edge-01", "Abandoned")
	for n := 2; n <= 21; n++ {
		require.Empty(t, s.Marks(t, p.Name(n)), p.Name(n))
		require.True(t, s.Node(t, p.Name(n)).Spec.Unschedulable, "an administrator's cordon stays")
	}
	require.LessOrEqual(t, p.MostAtOnce(), 6)
}

func interruptedChange(t *testing.T, s yurttest.Sandbox) {
	p := s.Puppets(t, "rough", 2)
	p.AnswerWith(func(yurttest.Order) *yurttest.Report { return nil })
	s.Specify(t, `{edgeNodes: {namePattern: ^rough-}, `+quick)
	p.AwaitOrders(t, 1)

	s.MustRun(t, "kubectl", "delete", "jobs", "-n", "kube-system", "--all", "--wait=false")
	orders := p.AwaitOrders(t, 2)
	require.Equal(t, orders[0], orders[1], "the same revision is what keeps the host from restarting its kubelet again")

	require.NoError(t, errors.Join(s.Kill(t.Context(), "node-converter"), s.Wipe(t.Context(), sandbox.NATS), s.Start(t.Context(), "node-converter"), s.AwaitReady(t.Context())))
	s.Await(t, "Converting", func(status yurt.YurtClusterStatus) bool { return status.Nodes.Changing == 1 && status.Operation != "" })
	require.Len(t, p.Received(), 2, "the canary still holds its slot")
	p.AnswerWith(yurttest.Succeed)
	s.Await(t, "Converted", yurttest.Converted(2))
	require.Len(t, p.Received(), 3)

	t.Log("a reboot has the node checked, and drift is reported until it is repaired")
	p.AnswerWith(func(order yurttest.Order) *yurttest.Report {
		report := yurttest.Succeed(order)
		if order.Action == "Inspect" {
			report.Drift = []string{"the kubelet's drop-in is missing"}
		}
		return report
	})
	p.SetStatus(t, 2, `{"nodeInfo":{"bootID":"second"}}`)
	require.Contains(t, s.Await(t, "NodeDrifted").FailureMessage, "rough-02: the kubelet's drop-in is missing")
	s.MustRun(t, "kubectl", "annotate", "node", "rough-02", yurt.TroubleAnnotation+"-")
	s.Await(t, "Converted", yurttest.Converted(2))

	t.Log("a new version upgrades the nodes, and a setting of the rollout does not")
	s.Patch(t, yurttest.Cluster(), `{"spec":{"rollout":{"maxFailures":1}}}`)
	status := s.Await(t, "Converted")
	require.Equal(t, status.ObservedGeneration, status.NodeConditions["rough-01"].ObservedGeneration)
	s.Patch(t, yurttest.Cluster(), `{"spec":{"yurtVersion":"v1.7.1"}}`)
	s.Await(t, "Converted")
	orders = p.Received()
	require.Len(t, orders, 7)
	require.Regexp(t, "/yurthub:v1.7.1$", orders[6].Hub.Image)
	s.Remove(t)
}

func nodeRequests(t *testing.T, s yurttest.Sandbox) {
	p := s.Puppets(t, "asked", 2)
	_, err := s.Run(t.Context(), "handover", "convert", "asked-01", "--role", "edge")
	require.ErrorContains(t, err, "there is no YurtCluster")
	s.Specify(t, `{cloudNodes: {namePattern: asked-02}, `+quick)
	s.Await(t, "Converted", yurttest.Converted(1))
	spec := func() yurt.YurtClusterSpec {
		cluster := yurttest.Cluster()
		require.NoError(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(cluster), cluster))
		return cluster.Spec
	}

	require.Contains(t, s.MustRun(t, "handover", "convert", "asked-01", "--role", "edge", "--dry-run"), "make asked-01 an edge node")
	require.Empty(t, spec().EdgeNodes.Names)
	s.MustRun(t, "handover", "convert", "node/asked-01", "--role", "edge")
	s.MustRun(t, "handover", "revert", "asked-02")
	require.Equal(t, []string{"asked-01"}, spec().EdgeNodes.Names)
	require.Equal(t, []string{"asked-02"}, spec().CloudNodes.ExcludedNames)
	require.Regexp(t, `asked-01 +true +edge +edge +Converted +-\nasked-02 +true +- +- +Plain`, s.MustRun(t, "handover", "get", "nodes"))

	t.Log("a paused rollout holds a request, and cancelling that changes the sets back")
	s.Patch(t, yurttest.Cluster(), `{"spec":{"rollout":{"paused":true}}}`)
	request := s.Send(t, events.Revert("asked-01"))
	s.Until(t, events.ClusterScope, request.ID, func(p events.Progress) bool { return p.Blocker != nil && p.Blocker.Reason == "Paused" })
	s.Await(t, "Paused")
	s.MustRun(t, "handover", "cancel", request.ID, "-n", events.ClusterScope)
	require.Equal(t, []string{"asked-01"}, spec().EdgeNodes.Names)
	require.Len(t, p.Received(), 3)

	output, err := s.Run(t.Context(), "handover", "doctor", "--uninstall")
	require.Error(t, err)
	require.Contains(t, output, "kubectl delete yurtcluster")
	s.Patch(t, yurttest.Cluster(), `{"spec":{"rollout":{"paused":false}}}`)
	s.Remove(t)
}

func tunnelObjects(t *testing.T, s yurttest.Sandbox) {
	p := s.Puppets(t, "cloud", 2)
	for n := range 2 {
		s.Patch(t, s.Node(t, p.Name(n+1)), `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	}
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "yurt-tunnel-server-cfg"}, Data: map[string]string{"by": "them"}}
	require.NoError(t, s.Client.Create(t.Context(), theirs))
	key := func(name string) client.ObjectKey {
		return client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}
	}

	const labelOnly = `{cloudNodes: {namePattern: ^cloud-}, yurtHub: {cloud: {enabled: false}}, rollout: {soak: 0s}, yurtTunnel: `
	s.Specify(t, labelOnly+`{serverCount: 1}}`)
	require.Contains(t, s.Await(t, "Converted", yurttest.Converted(2)).Warnings[0], "ConfigMap yurt-tunnel-server-cfg")
	require.Empty(t, p.Received(), "a role without a hub needs no Job")
	require.Equal(t, "false", s.Node(t, "cloud-01").Labels[yurt.EdgeWorkerLabel])
	var servers appsv1.DaemonSet
	require.NoError(t, s.Client.Get(t.Context(), key("yurt-tunnel-server"), &servers))
	require.Contains(t, servers.Spec.Template.Spec.Containers[0].Args, "--server-count=2")

	s.Specify(t, labelOnly+`{serverCount: 1, server: {serverCount: 3, publicIP: 192.0.2.1}}}`)
	s.Await(t, "Converted")
	var more appsv1.Deployment
	var agents, public corev1.Service
	require.NoError(t, errors.Join(s.Client.Get(t.Context(), key("yurt-tunnel-server"), &more),
		s.Client.Get(t.Context(), key("x-tunnel-server-svc"), &agents), s.Client.Get(t.Context(), key("x-tunnel-server-svc-nodeport"), &public)))
	require.EqualValues(t, 1, *more.Spec.Replicas)
	require.Equal(t, "192.0.2.1:32502", agents.Annotations["x-tunnel-server-external-addr"])
	require.EqualValues(t, 32502, public.Spec.Ports[0].NodePort)

	s.Remove(t)
	require.NoError(t, s.Client.Get(t.Context(), key(theirs.Name), theirs))
	require.Equal(t, map[string]string{"by": "them"}, theirs.Data)
}

func converterLimits(t *testing.T, s yurttest.Sandbox) {
	s.Specify(t, `{yurtVersion: v1.7.0}`)
	s.Await(t, "Converted")
	for account, attempts := range map[string][][]string{
		"node-converter": {
			{"label", "node", "node-1", "team=a"},
			{"cordon", "node-1"},
			{"create", "job", "other", "-n", "kube-system", "--image=none"},
			{"create", "deployment", "other", "-n", "kube-system", "--image=none"},
			{"create", "clusterrolebinding", "yurt-hub", "--clusterrole=handover-node-converter", "--user=someone"},
			{"patch", "yurtcluster", "cluster", "--type=merge", "-p", `{"spec":{"edgeNodes":{"names":["node-1"]}}}`},
		},
		"planner": {{"patch", "yurtcluster", "cluster", "--type=merge", "-p", `{"spec":{"imageRepository":"other"}}`}},
	} {
		for _, attempt := range attempts {
			output, _ := s.Run(t.Context(), "kubectl", slices.Concat(attempt, []string{"--dry-run=server", "--as", yurttest.Accounts + account})...)
			require.Contains(t, output, "Handover's "+account+" may", attempt)
		}
	}
	s.Remove(t)
}

func foreignCRD(t *testing.T, s yurttest.Sandbox) {
	s.MustRun(t, "kubectl", "label", "crd", yurt.CRDName, yurt.OwnedLabel+"-")
	_, err := s.Run(t.Context(), "handover", "setup", "openyurt")
	require.ErrorContains(t, err, "is not Handover's")
	s.Specify(t, `{edgeNodes: {names: [node-1]}}`)
	converter := s.Components[slices.IndexFunc(s.Components, func(c sandbox.Component) bool { return c.Service == "node-converter" })]
	sandbox.Eventually(t, "the converter to keep away", func(context.Context) error {
		if log, err := os.ReadFile(converter.Log); err != nil || !strings.Contains(string(log), "is not Handover's") {
			return fmt.Errorf("it has not said so: %w", err)
		}
		return nil
	})
	require.Equal(t, "[]", s.MustRun(t, "kubectl", "get", "yc", "cluster", "-o", "jsonpath=[{.metadata.finalizers}{.status.phase}]"))

	t.Log("without the CRD the watcher is ready all the same")
	s.MustRun(t, "kubectl", "delete", "crd", yurt.CRDName)
	require.NoError(t, s.Restart(t.Context(), "watcher"))
	require.Contains(t, s.MustRun(t, "handover", "get", "nodes"), "there is no YurtCluster")
	s.MustRun(t, "handover", "setup", "openyurt")
	require.Contains(t, s.MustRun(t, "kubectl", "get", "crd", "-l", yurt.OwnedLabel), yurt.CRDName)
}
