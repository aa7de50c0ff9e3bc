package keeper

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/addons"
	"github.com/handover-dev/handover/services/node-converter/internal/change"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

func overviewOf(t *testing.T, specText string, nodes int, edit func(i int, node *corev1.Node, goal yurt.Goal)) *overview {
	o := &overview{cluster: &v1alpha1.YurtCluster{ObjectMeta: metav1.ObjectMeta{Generation: 7}}, now: time.Unix(0, 0)}
	require.NoError(t, yaml.UnmarshalStrict([]byte(specText), &o.cluster.Spec))
	o.config, o.invalid = spec.Resolve(o.cluster)
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("node-%04d", i), Labels: map[string]string{}}}
		edit(i, node, o.config.GoalOf(node))
		o.standings = append(o.standings, o.config.Assess(node))
	}
	return o
}

func convert(_ int, node *corev1.Node, goal yurt.Goal) {
	node.Labels[v1alpha1.EdgeWorkerLabel] = yurt.Label(goal.Role)
	yurt.Note(node, &yurt.Record{Goal: goal, Touched: true}, nil)
}

func TestTheStatusOfFiveThousandNodesIsSmallAndShowsTrouble(t *testing.T) {
	for _, failing := range []int{1, 5000} {
		o := overviewOf(t, `edgeNodes: {namePattern: .}`, 5000, func(i int, node *corev1.Node, goal yurt.Goal) {
			if convert(i, node, goal); i >= 5000-failing {
				yurt.Note(node, nil, &yurt.Trouble{State: yurt.Failed, Revision: goal.Revision, Blocker: events.Blocker{Message: strings.Repeat("x", 4000)}})
			}
		})
		status := o.status()
		encoded, err := json.Marshal(status)
		require.NoError(t, err)
		require.Less(t, len(encoded), 350<<10)
		require.Equal(t, v1alpha1.NodeCounts{Selected: 5000, Converted: int32(5000 - failing), Troubled: int32(failing), Unlisted: 4750}, status.Nodes)
		require.Equal(t, metav1.ConditionFalse, status.NodeConditions[fmt.Sprintf("node-%04d", 5000-failing)].Status)
		require.Equal(t, "Converting NodeFailed", fmt.Sprint(status.Phase, " ", status.FailureReason))
	}
}

func TestASettledStatusStaysTheSame(t *testing.T) {
	o := overviewOf(t, `{edgeNodes: {namePattern: .}, cloudNodes: {names: [node-0000]}, yurtHub: {edge: {tag: v0.6.1}}}`, 300, convert)
	first := o.status()
	require.Equal(t, v1alpha1.PhaseSucceed, first.Phase)
	require.Equal(t, v1alpha1.NodeCondition{
		Status: metav1.ConditionTrue, Reason: "CloudNodeConvert", Message: "Converted", ObservedGeneration: 7, LastTransitionTime: metav1.NewTime(o.now),
	}, first.NodeConditions["node-0000"])
	require.Regexp(t, `in both sets.*node-0000.*the edge hub is v0.6.1`, strings.Join(first.Warnings, " "))

	o.cluster.Status, o.now = first, o.now.Add(time.Hour)
	require.True(t, equality.Semantic.DeepEqual(first, o.status()))
}

func TestAHubThatNeedsATokenIsInvalid(t *testing.T) {
	for _, specText := range []string{`yurtVersion: v1.2.2`, `yurtHub: {edge: {extraArgs: {--join-token: abcdef.secret}}}`} {
		status := overviewOf(t, specText, 0, nil).status()
		require.Equal(t, "Invalid InvalidConfiguration", fmt.Sprint(status.Phase, " ", status.FailureReason))
		require.Contains(t, status.FailureMessage, "token")
		require.NotContains(t, status.FailureMessage, "secret")
		require.NotNil(t, yurt.Unprepared(&v1alpha1.YurtCluster{ObjectMeta: metav1.ObjectMeta{Generation: 7}, Status: status}))
	}
}

func TestRivals(t *testing.T) {
	const withoutConversion, withoutWebhook = "--controllers=-nodelifecycle,-yurtnodeconversion,*", "--disable-independent-webhooks=node"
	for container, conflicts := range map[string]bool{
		"host:5000/yurt-manager:v1.7.0 --controllers=-nodelifecycle,*": true,
		"yurt-manager:latest":                                             true,
		"yurt-manager:v1.6.1":                                             false,
		"yurt-manager:v1.7.0 " + withoutConversion:                        true,
		"yurt-manager:v1.7.0 " + withoutWebhook:                           true,
		"yurt-manager:v1.7.0 " + withoutConversion + " " + withoutWebhook: false,
		"yurt-manager:v1.7.0 --controllers csrapprover " + withoutWebhook: false,
	} {
		d, words := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: yurtManager}}, strings.Fields(container)
		d.Spec.Template.Spec.Containers = []corev1.Container{{Image: words[0], Args: words[1:]}}
		require.Equal(t, conflicts, rivalry(d) != nil, container)
	}
}

// The mirror is empty, as after the bus was lost. A fake API server will do, since only its list of nodes matters.
func TestAnEmptyMirrorRemovesNothing(t *testing.T) {
	cluster := &v1alpha1.YurtCluster{ObjectMeta: metav1.ObjectMeta{
		Name: v1alpha1.Name, UID: "uid", Finalizers: []string{v1alpha1.Finalizer}, DeletionTimestamp: &metav1.Time{Time: time.Now()},
	}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	yurt.Note(node, &yurt.Record{Touched: true}, nil)
	api := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(cluster, node).WithStatusSubresource(cluster).Build()
	_, err := addons.Keep(t.Context(), api, addons.Needs{Hub: true})
	require.NoError(t, err)

	k := New(service.Env{Kube: api, Clock: clock.RealClock{}, Metrics: prometheus.NewRegistry()}, change.Image{Name: "handover"}, facts.YurtClusters.Table(), facts.Nodes.Table())
	k.kept.cluster = cluster.UID
	_, err = k.reconcile(t.Context(), yurt.Key)
	require.NoError(t, err)
	require.NoError(t, api.Get(t.Context(), client.ObjectKey{Name: "yurt-hub"}, &rbacv1.ClusterRole{}))
	require.NoError(t, api.Get(t.Context(), yurt.Key, cluster))
	require.EqualValues(t, 1, cluster.Status.Nodes.Offline)
}
