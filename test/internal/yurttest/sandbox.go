// Package yurttest is what the end-to-end and fault tests of conversions share.
package yurttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/internal/manifests"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/sandbox"
)

// Accounts is how the names of the services' accounts begin.
const Accounts = "system:serviceaccount:handover:handover-"

// Sandbox has the one YurtCluster that a cluster can have, so its tests take turns.
type Sandbox struct{ *sandbox.Sandbox }

// New runs the converter and the planner with the rights and limits that the chart gives them, and no others.
func New(t testing.TB) Sandbox {
	if os.Getenv("HANDOVER_SANDBOX") != "" {
		t.Skip("this does not use the given sandbox")
	}
	s := Sandbox{sandbox.New(t, sandbox.Options{
		Nodes: 3, Services: []string{"watcher", "planner", "availability-tracker", "node-converter"},
		Flags: map[string][]string{
			"planner": {"--as", Accounts + "planner"}, "node-converter": {"--as", Accounts + "node-converter"},
			"kube-controller-manager": {"--node-monitor-grace-period=24h"}, // Puppet nodes send no heartbeats.
		},
	})}
	if err := s.Install(t.Context(), programs.Helm); errors.Is(err, programs.ErrNotAvailable) {
		t.Skip(err)
	} else {
		require.NoError(t, err)
	}
	chart := t.TempDir()
	require.NoError(t, os.CopyFS(chart, os.DirFS("../../deploy/chart")))
	rendered, err := s.Command(t.Context(), "helm", "template", "handover", chart, "--namespace=handover",
		"--set=services.node-converter.enabled=true,image.tag=sandbox", "-s", "templates/rbac.yaml", "-s", "templates/policies.yaml").Output()
	require.NoError(t, err)
	objects, err := manifests.Parse(rendered)
	require.NoError(t, err)
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "ServiceAccount" || !strings.HasPrefix(o.GetName(), "handover-planner") && !strings.HasPrefix(o.GetName(), "handover-node-converter")
	})
	require.NoError(t, manifests.Apply(t.Context(), s.Client, "", objects))
	return s
}

// Specify makes the YurtCluster's spec the given YAML.
func (s Sandbox) Specify(t testing.TB, spec string) {
	t.Helper()
	require.NoError(t, s.Apply(t.Context(), "", "{apiVersion: operator.openyurt.io/v1alpha1, kind: YurtCluster, metadata: {name: cluster}, spec: "+spec+"}"))
}

// Patch applies a merge patch.
func (s Sandbox) Patch(t testing.TB, object client.Object, change string) {
	t.Helper()
	require.NoError(t, s.Client.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(change))))
}

// Cluster returns the YurtCluster, with only its name.
func Cluster() *yurt.YurtCluster {
	return &yurt.YurtCluster{ObjectMeta: metav1.ObjectMeta{Name: yurt.Name}}
}

// Await returns the status once it is about the present spec, and its Ready condition has the reason.
func (s Sandbox) Await(t testing.TB, reason string, more ...func(yurt.YurtClusterStatus) bool) yurt.YurtClusterStatus {
	t.Helper()
	var cluster *yurt.YurtCluster
	sandbox.Eventually(t, "the YurtCluster to say "+reason, func(ctx context.Context) error {
		cluster = Cluster()
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(cluster.Status.Conditions, "Ready")
		if ready == nil || ready.ObservedGeneration != cluster.Generation || ready.Reason != reason ||
			slices.ContainsFunc(more, func(holds func(yurt.YurtClusterStatus) bool) bool { return !holds(cluster.Status) }) {
			return fmt.Errorf("it says %+v, and counts %+v", ready, cluster.Status.Nodes)
		}
		return nil
	})
	return cluster.Status
}

// Converted is a condition for [Sandbox.Await].
func Converted(n int32) func(yurt.YurtClusterStatus) bool {
	return func(status yurt.YurtClusterStatus) bool { return status.Nodes.Converted == n }
}

// Node reads a node.
func (s Sandbox) Node(t testing.TB, name string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Name: name}, node))
	return node
}

// Marks returns all that Handover has put on a node.
func (s Sandbox) Marks(t testing.TB, name string) (marks []string) {
	t.Helper()
	node := s.Node(t, name)
	for _, all := range []map[string]string{node.Labels, node.Annotations} {
		for key := range all {
			if key == yurt.EdgeWorkerLabel || key == yurt.RecordAnnotation || key == yurt.TroubleAnnotation {
				marks = append(marks, key)
			}
		}
	}
	return marks
}

// Objects lists the cluster objects that Handover has made.
func (s Sandbox) Objects(t testing.TB) []string {
	t.Helper()
	return strings.Fields(s.MustRun(t, "kubectl", "get", "-n", "kube-system", "-l", yurt.OwnedLabel, "-o", "name",
		"clusterroles,clusterrolebindings,roles,rolebindings,configmaps,services,serviceaccounts,daemonsets,deployments"))
}

// Remove deletes the YurtCluster, and checks that it leaves no object behind.
func (s Sandbox) Remove(t testing.TB) {
	t.Helper()
	require.NoError(t, client.IgnoreNotFound(s.Client.Delete(t.Context(), Cluster())))
	sandbox.Eventually(t, "the YurtCluster to go", func(ctx context.Context) error {
		cluster := Cluster()
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); !apierrors.IsNotFound(err) {
			return errors.Join(err, fmt.Errorf("it says %+v", cluster.Status))
		}
		var jobs batchv1.JobList
		if err := s.Client.List(ctx, &jobs); err != nil || len(jobs.Items) > 0 {
			return errors.Join(err, fmt.Errorf("%d Jobs are left", len(jobs.Items)))
		}
		return nil
	})
	require.Empty(t, s.Objects(t))
}

// AwaitEvent waits for a Kubernetes Event about a node, and returns its message.
func (s Sandbox) AwaitEvent(t testing.TB, node, reason string) (message string) {
	t.Helper()
	sandbox.Eventually(t, "the Event "+reason, func(ctx context.Context) error {
		var list corev1.EventList
		if err := s.Client.List(ctx, &list, client.MatchingFields{"involvedObject.name": node, "reason": reason}); err != nil || len(list.Items) == 0 {
			return errors.Join(err, errors.New("there is none"))
		}
		message = list.Items[0].Message
		return nil
	})
	return message
}
