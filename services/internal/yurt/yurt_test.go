package yurt

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

func cluster(t testing.TB, spec string) *v1alpha1.YurtCluster {
	c := &v1alpha1.YurtCluster{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &c.Spec))
	return c
}

func resolve(t testing.TB, spec string) *Config {
	config, err := Resolve(cluster(t, spec))
	require.NoError(t, err)
	return config
}

func node(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", Labels: map[string]string{"site": "shop"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

const inShop = `selector: {nodeSelectorTerms: [{matchExpressions: [{key: site, operator: In, values: [shop]}]}]}`

func TestSetsMatchAsOpenYurtsOperatorDoes(t *testing.T) {
	for spec, want := range map[string]events.NodeRole{
		`{}`:                                               "",
		`edgeNodes: {names: [my-edge-10]}`:                 "edge",
		`edgeNodes: {namePattern: edge-1}`:                 "edge",
		`edgeNodes: {namePattern: ^edge-1}`:                "",
		`edgeNodes: {namePattern: EDGE}`:                   "",
		`edgeNodes: {` + inShop + `}`:                      "edge",
		`edgeNodes: {excludedNames: [other]}`:              "",
		`edgeNodes: {selector: {nodeSelectorTerms: [{}]}}`: "",
		`edgeNodes: {selector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [my-edge-10]}]}]}}`: "edge",
		`edgeNodes: {names: [my-edge-10], excludedNamePattern: "10$"}`:                                                            "",
		`{edgeNodes: {namePattern: .}, cloudNodes: {namePattern: .}}`:                                                             "cloud",
		`{edgeNodes: {namePattern: .}, cloudNodes: {namePattern: ., excludedNames: [my-edge-10]}}`:                                "edge",
	} {
		require.Equal(t, want, resolve(t, spec).GoalOf(node("my-edge-10")).Role, spec)
	}
}

func TestAnInvalidSpecNamesItsFieldAndHoldsUpNoDeletion(t *testing.T) {
	for spec, want := range map[string]string{
		`edgeNodes: {namePattern: "("}`:          "spec.edgeNodes.namePattern: error parsing regexp",
		`cloudNodes: {excludedNamePattern: "["}`: "spec.cloudNodes.excludedNamePattern",
		`edgeNodes: {selector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Is}]}]}}`:                                    "spec.edgeNodes.selector",
		`edgeNodes: {selector: {nodeSelectorTerms: [{matchExpressions: [{key: openyurt.io/is-edge-worker, operator: DoesNotExist}]}]}}`: "out of the set again",
		`yurtVersion: "v1.7 "`:              "cannot name an image",
		`rollout: {maxUnavailable: 0}`:      "spec.rollout.maxUnavailable",
		`rollout: {maxUnavailable: half}`:   "spec.rollout.maxUnavailable",
		`rollout: {soak: long}`:             "spec.rollout.soak",
		`rollout: {timeout: 0s}`:            "spec.rollout.timeout",
		`yurtTunnel: {publicIP: somewhere}`: "publicIP",
	} {
		c := cluster(t, spec)
		_, err := Resolve(c)
		require.ErrorContains(t, err, want, spec)

		c.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)}
		config, err := Resolve(c)
		require.NoError(t, err)
		require.Equal(t, plain, config.GoalOf(node("a")))
	}
}

func TestTheMoreSpecificShapeWins(t *testing.T) {
	config := resolve(t, `
imageRepository: all/
yurtVersion: v1.6.1
yurtHub:
  podManifestsPath: /both
  cloud: {enabled: false}
  edge: {tag: v1.7.0, podManifestsPath: /edge, autoRestartNodePod: true, extraArgs: {--server-addr: "https://__kubernetes_master_slb_address__:port"}}
yurtTunnel:
  repository: tunnel
  serverCount: 2
  publicIP: "2001:db8::1"
  extraArgs: {cert-ips: a, v: "3"}
  server: {serverCount: 3, extraArgs: {v: "4"}}
  agent: {enabled: false}`)
	require.Equal(t, Hub{
		Program:  Program{Enabled: true, Image: "all/yurthub:v1.7.0", Version: "v1.7.0", Args: map[string]string{"server-addr": "https://__kubernetes_master_slb_address__:port"}},
		HubPaths: v1alpha1.HubPaths{PodManifestsPath: "/edge"}, RestartPods: true,
	}, config.Hubs[events.EdgeNode])
	require.False(t, config.Hubs[events.CloudNode].Enabled)
	require.Equal(t, "/both", config.Hubs[events.CloudNode].PodManifestsPath)
	require.Equal(t, Program{Enabled: true, Image: "tunnel/yurt-tunnel-server:v1.6.1", Version: "v1.6.1", Args: map[string]string{"cert-ips": "a", "v": "4"}}, config.Tunnel.Server)
	require.Equal(t, "3 [2001:db8::1]:32502 false map[]", fmt.Sprint(config.Tunnel.Servers, " ", config.Tunnel.Public, " ", config.Tunnel.Agent.Enabled, " ", config.Tunnel.Agent.Args))
}

func TestOnlyWhatIsOnTheNodeMakesANewRevision(t *testing.T) {
	revision := func(more string) string {
		return resolve(t, "edgeNodes: {names: [a]}\n"+more).GoalOf(node("a")).Revision
	}
	for _, more := range []string{
		"yurtVersion: v1.7.0", "rollout: {paused: true, timeout: 1m}", "yurtTunnel: {tag: other}",
		"yurtHub: {approveCertificates: true, cloud: {tag: other}, edge: {autoRestartNodePod: true}}",
	} {
		require.Equal(t, revision(""), revision(more), more)
	}
	for _, more := range []string{"yurtVersion: v1.7.1", "imageRepository: other", "yurtHub: {edge: {extraArgs: {v: '4'}}}", "yurtHub: {edge: {enabled: false}}"} {
		require.NotEqual(t, revision(""), revision(more), more)
	}
}

// The record is as the first release wrote it. Never edit it.
func TestUpgradingHandoverTouchesNoNode(t *testing.T) {
	n := node("a")
	n.Labels[v1alpha1.EdgeWorkerLabel] = "true"
	n.Annotations = map[string]string{v1alpha1.RecordAnnotation: `{"format":1,"node":"uid","role":"edge","revision":"948710dc9be2","touched":true,"checked":"/"}`}
	s := resolve(t, `{edgeNodes: {names: [a]}, yurtHub: {edge: {extraArgs: {v: "4"}}}}`).Assess(n)
	require.Equal(t, Converted, s.State, s.Goal)
	require.False(t, s.Record.CheckDue(n))
}

func TestAssess(t *testing.T) {
	config := resolve(t, `edgeNodes: {names: [a]}`)
	goal := config.GoalOf(node("a"))
	convert := func(n *corev1.Node) {
		n.Labels[v1alpha1.EdgeWorkerLabel] = "true"
		Note(n, &Record{Goal: goal, Touched: true}, nil)
	}
	for name, c := range map[string]struct {
		edit func(*corev1.Node)
		want State
	}{
		"converted":                   {func(*corev1.Node) {}, Converted},
		"offline but converted":       {func(n *corev1.Node) { n.Status.Conditions = nil }, Converted},
		"deselected":                  {func(n *corev1.Node) { n.Name = "b" }, Pending},
		"deselected and offline":      {func(n *corev1.Node) { n.Name, n.Status.Conditions = "b", nil }, Offline},
		"being retired":               {func(n *corev1.Node) { n.Annotations = map[string]string{"handover.dev/retiring": "op"} }, Offline},
		"labelled by someone else":    {func(n *corev1.Node) { n.Name, n.Annotations = "b", nil }, Plain},
		"a label alone is no proof":   {func(n *corev1.Node) { n.Annotations = nil }, Pending},
		"its label was removed":       {func(n *corev1.Node) { n.Labels = nil }, Drifted},
		"made again with its record":  {func(n *corev1.Node) { n.UID = "other" }, Pending},
		"a damaged record":            {func(n *corev1.Node) { n.Name, n.Annotations[v1alpha1.RecordAnnotation] = "b", "{" }, Pending},
		"a later version's record":    {func(n *corev1.Node) { n.Annotations[v1alpha1.RecordAnnotation] = `{"format":2}` }, Refused},
		"failed at this goal":         {func(n *corev1.Node) { Note(n, &Record{}, &Trouble{State: Failed, Revision: goal.Revision}) }, Failed},
		"failed at an earlier goal":   {func(n *corev1.Node) { Note(n, &Record{}, &Trouble{State: Failed, Revision: "earlier"}) }, Pending},
		"abandoned, but not deleting": {func(n *corev1.Node) { n.Name, n.Annotations[v1alpha1.AbandonAnnotation] = "b", "true" }, Pending},
	} {
		n := node("a")
		convert(n)
		c.edit(n)
		require.Equal(t, c.want, config.Assess(n).State, name)
	}
}

func TestAssignMovesOneNodeAndNoOther(t *testing.T) {
	names := []string{"a", "b", "ab"}
	someNames, pattern := rapid.SliceOfN(rapid.SampledFrom(names), 0, 2), rapid.SampledFrom([]string{"", "", "a", "^b"})
	rapid.Check(t, func(t *rapid.T) {
		c := &v1alpha1.YurtCluster{}
		for _, set := range []*v1alpha1.NodeSet{&c.Spec.CloudNodes, &c.Spec.EdgeNodes} {
			*set = v1alpha1.NodeSet{
				Names: someNames.Draw(t, "names"), NamePattern: pattern.Draw(t, "pattern"),
				ExcludedNames: someNames.Draw(t, "excluded"), ExcludedNamePattern: pattern.Draw(t, "excludedPattern"),
			}
		}
		before, _ := Resolve(c)
		role := rapid.SampledFrom([]events.NodeRole{"", events.CloudNode, events.EdgeNode}).Draw(t, "role")
		if err := Assign(&c.Spec, node("a"), role); err != nil {
			require.ErrorContains(t, err, string(role)+"Nodes.excludedNamePattern (a) leaves a out")
			return
		}
		after, _ := Resolve(c)
		require.Equal(t, role, after.GoalOf(node("a")).Role)
		for _, other := range names[1:] {
			require.Equal(t, before.GoalOf(node(other)), after.GoalOf(node(other)))
		}
	})
}
