package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	podsPerNode        = 10
	nodesPerGroup      = groupSize / podsPerNode
	groupsPerNamespace = 10
)

// largeCluster is a crowd of bare objects: nothing schedules, runs or collects them.
type largeCluster struct {
	crowd
	facts jetstream.Stream
	// made counts the groups, of which the crowd lists only the tracked ones.
	made    int
	objects uint64
}

func newLargeCluster(b *testing.B) *largeCluster {
	c := &largeCluster{crowd: crowd{Sandbox: sandbox.New(b, sandbox.Options{Nodes: 1, Replicas: 3})}}
	require.NoError(b, c.Strip(b.Context()))
	for _, service := range services {
		c.stopSpares(b, service)
	}
	js, err := jetstream.New(c.Bus(b))
	require.NoError(b, err)
	c.facts, err = js.Stream(b.Context(), "HANDOVER_FACTS")
	require.NoError(b, err)
	c.objects = c.facts.CachedInfo().State.Msgs
	return c
}

func (c *largeCluster) stopSpares(b *testing.B, service string) {
	for _, spare := range replicasOf(c.Sandbox, service)[1:] {
		require.NoError(b, c.Kill(b.Context(), spare.Name))
	}
}

// grow adds nodes and their pods, and returns when every service knows of them and the tracked pods are available.
func (c *largeCluster) grow(b *testing.B, nodes int) {
	ctx := b.Context()
	var making errgroup.Group
	making.SetLimit(16)
	for ; c.made < nodes/nodesPerGroup; c.made++ {
		g := group{namespace: fmt.Sprint("team-", c.made/groupsPerNamespace), name: fmt.Sprint("group-", c.made)}
		tracked := c.made%*trackedEvery == 0
		owner := c.makeOwner(b, g, tracked)
		for i := range groupSize {
			node := fmt.Sprintf("ip-10-%d-%d.eu-west-1.compute.internal", c.made, i/podsPerNode)
			if i%podsPerNode == 0 {
				making.Go(func() error { return c.makeNode(ctx, node) })
			}
			making.Go(func() error { return c.makePod(ctx, owner, fmt.Sprint(g.name, "-", i), node, tracked) })
		}
		if c.objects += 1 + nodesPerGroup + groupSize; tracked {
			c.groups, c.objects = append(c.groups, g), c.objects+1
		}
	}
	require.NoError(b, making.Wait())
	for _, g := range c.groups {
		c.await(b, g, "available", func(pod *corev1.Pod) bool { return availability(pod).Status == corev1.ConditionTrue })
	}
	sandbox.Eventually(b, "every service to have read every fact", c.factsAreRead)
}

func (c *largeCluster) factsAreRead(ctx context.Context) error {
	info, err := c.facts.Info(ctx)
	if err != nil {
		return err
	}
	if info.State.Msgs < c.objects {
		return fmt.Errorf("%d of %d are published", info.State.Msgs, c.objects)
	}
	mirrors := c.facts.ListConsumers(ctx)
	var behind uint64
	for mirror := range mirrors.Info() {
		// Nobody pulls from that of a process that was killed.
		if last := mirror.Delivered.Last; mirror.NumWaiting > 0 || last != nil && mirror.TimeStamp.Sub(*last) < time.Second {
			behind += mirror.NumPending
		}
	}
	if behind > 0 {
		return fmt.Errorf("the mirrors are %d behind", behind)
	}
	return mirrors.Err()
}

func (c *largeCluster) makeOwner(b *testing.B, g group, tracked bool) *appsv1.ReplicaSet {
	ctx, labels := b.Context(), map[string]string{"app": g.name, "app.kubernetes.io/part-of": g.namespace, "pod-template-hash": "5d8f7c9b6d"}
	if c.made%groupsPerNamespace == 0 {
		require.NoError(b, c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: g.namespace}}))
		require.NoError(b, c.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: g.namespace, Name: "default"}}))
	}
	meta := metav1.ObjectMeta{Namespace: g.namespace, Name: g.name}
	owner := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(groupSize)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "app", Image: "none"}}},
		},
	}}
	require.NoError(b, c.Client.Create(ctx, owner))
	if tracked {
		require.NoError(b, c.Client.Create(ctx, &v1alpha1.AvailabilityBudget{ObjectMeta: meta, Spec: v1alpha1.AvailabilityBudgetSpec{
			Selector: v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{"app": v1alpha1.LabelValue(g.name)}}, MaxUnavailable: new(intstr.FromInt32(1)),
		}}))
	}
	return owner
}

func (c *largeCluster) makeNode(ctx context.Context, name string) error {
	return c.Client.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelTopologyZone: "eu-west-1a", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo:   corev1.NodeSystemInfo{BootID: rand.Text(), KubeletVersion: "v1.34.3"},
		},
	})
}

func (c *largeCluster) makePod(ctx context.Context, owner *appsv1.ReplicaSet, name, node string, start bool) error {
	pod := &corev1.Pod{Spec: *owner.Spec.Template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.Namespace, Name: name, Labels: maps.Clone(owner.Spec.Template.Labels),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
	}}
	pod.Spec.NodeName = node
	if err := c.Client.Create(ctx, pod); err != nil || !start {
		return err
	}
	return startPuppet(ctx, c.Sandbox, pod, time.Now())
}
