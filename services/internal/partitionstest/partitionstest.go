// Package partitionstest runs the controller of partitions on a real bus, with the test in the place of Kubernetes, the watcher and the planner.
package partitionstest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Cluster is a DataCluster whose members all come from outside its StatefulSet, so that any can hold any logical id.
type Cluster struct {
	Key  bus.Key
	t    testing.TB
	conn *bus.Conn

	mu     sync.Mutex
	object *v1alpha1.DataCluster
}

// NewCluster announces a cluster in which each of the members holds the logical id of its name.
func NewCluster(t testing.TB, conn *bus.Conn, key bus.Key, spec v1alpha1.PartitionsDriver, members ...string) *Cluster {
	c := &Cluster{Key: key, t: t, conn: conn, object: &v1alpha1.DataCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: "uid"},
		Spec:       v1alpha1.DataClusterSpec{StatefulSet: "none", Driver: v1alpha1.Driver{Partitions: &spec}},
	}}
	c.Admit(members...)
	return c
}

// SetPod announces that a pod exists in a zone, or that it does not.
func (c *Cluster) SetPod(name, zone string, exists bool) {
	var pod *corev1.Pod
	if exists {
		pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Key.Namespace, Name: name, Labels: map[string]string{v1alpha1.ClusterLabel: c.Key.Name, v1alpha1.ZoneKey: zone},
		}}
	}
	msg, err := facts.Pods.Message(c.t.Context(), bus.Key{Namespace: c.Key.Namespace, Name: name}, pod)
	require.NoError(c.t, err)
	require.NoError(c.t, c.conn.Publish(c.t.Context(), msg))
}

// Admit takes back the members' goals, and gives a logical id to each that has none.
func (c *Cluster) Admit(members ...string) {
	c.edit(func(cluster *v1alpha1.DataCluster) {
		for _, name := range members {
			unmark(cluster, name)
			give(cluster, roster.HeldBy(cluster, name), name)
		}
	})
}

// Intend gives a member a goal, and a partner unless that is "".
func (c *Cluster) Intend(member string, goal v1alpha1.Goal, partner string) {
	c.edit(func(cluster *v1alpha1.DataCluster) { mark(cluster, member, goal, partner) })
}

// Commit gives the twin the source's logical id, unless it has that already.
func (c *Cluster) Commit(source, twin string) {
	c.edit(func(cluster *v1alpha1.DataCluster) {
		if intent := cluster.Status.Intent.Member(twin); intent != nil && intent.Goal == v1alpha1.GoalFilled {
			give(cluster, roster.HeldBy(cluster, source), twin)
			unmark(cluster, twin)
			mark(cluster, source, v1alpha1.GoalHandedOver, twin)
		}
	})
}

// Remove takes a member out of the status.
func (c *Cluster) Remove(member string) {
	c.edit(func(cluster *v1alpha1.DataCluster) {
		unmark(cluster, member)
		cluster.Status.Slots = slices.DeleteFunc(cluster.Status.Slots, func(slot v1alpha1.Slot) bool { return slot.Member == member })
	})
}

func give(cluster *v1alpha1.DataCluster, logicalID, member string) {
	others := slices.DeleteFunc(cluster.Status.Slots, func(slot v1alpha1.Slot) bool { return slot.LogicalID == logicalID })
	cluster.Status.Slots = append(others, v1alpha1.Slot{LogicalID: logicalID, Member: member})
}

func unmark(cluster *v1alpha1.DataCluster, name string) {
	intent := &cluster.Status.Intent
	intent.Members = slices.DeleteFunc(intent.Members, func(m v1alpha1.MemberIntent) bool { return m.Name == name })
}

func mark(cluster *v1alpha1.DataCluster, name string, goal v1alpha1.Goal, partner string) {
	unmark(cluster, name)
	intent := v1alpha1.MemberIntent{Name: name, Goal: goal}
	if partner != "" {
		intent.Partner = &v1alpha1.Partner{Name: partner}
	}
	cluster.Status.Intent.Members = append(cluster.Status.Intent.Members, intent)
}

func (c *Cluster) edit(change func(*v1alpha1.DataCluster)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.object)
	c.object.Status.Intent.Revision++
	msg, err := facts.DataClusters.Message(c.t.Context(), c.Key, c.object)
	require.NoError(c.t, err)
	require.NoError(c.t, c.conn.Publish(c.t.Context(), msg))
}

// apiServer has the DataCluster and nothing else.
type apiServer struct {
	client.WithWatch
	cluster *Cluster
}

func (a apiServer) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	a.cluster.mu.Lock()
	defer a.cluster.mu.Unlock()
	a.cluster.object.DeepCopyInto(into.(*v1alpha1.DataCluster))
	return nil
}

type noQueue struct{}

func (noQueue) Add(bus.Key) {}

// Control runs a service's loop "partitions" for the cluster, as if it held the claim, until stop is called or the test ends.
func (c *Cluster) Control(conn *bus.Conn, assemble func(service.Env) (service.Parts, error)) (stop func()) {
	parts, err := assemble(service.Env{Bus: conn, Kube: apiServer{cluster: c}, Clock: clock.RealClock{}, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry()})
	require.NoError(c.t, err)
	for _, loop := range parts.Loops {
		loop.Queue = noQueue{}
	}
	loop := parts.Loops[slices.IndexFunc(parts.Loops, func(loop *service.Loop) bool { return loop.Name == "partitions" })]

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, feed := range parts.Feeds {
		running.Go(func() { conn.Mirror(ctx, feed, func(error) {}) })
	}
	for _, task := range parts.Tasks {
		running.Go(func() { _ = task(ctx, conn) })
	}
	running.Go(func() {
		for ticker := time.NewTicker(50 * time.Millisecond); ctx.Err() == nil; <-ticker.C {
			if loop.Wanted(c.Key) {
				_, _ = loop.Reconcile(ctx, c.Key) // It is tried again.
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}
