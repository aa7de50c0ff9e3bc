//go:build bench

package allocbench

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	fleetName = "arena"
	fleet     = `
apiVersion: handover.dev/v1alpha1
kind: Fleet
metadata: {name: arena}
spec:
  replicas: %d
  ports: [{name: game, containerPort: 7654}]
  template:
    spec:
      schedulerName: bench
      terminationGracePeriodSeconds: 0
      containers: [{name: game, image: game}]
`
	podStarters = 16
)

// cluster stands in for the scheduler and the kubelets. It makes their writes, and starts no process.
type cluster struct {
	*bench
	// slots has a node's name for each server that it has room for.
	slots chan string

	mu       sync.Mutex
	labelled map[events.ServerState]int
}

func startCluster(b *bench) *cluster {
	c := &cluster{bench: b, slots: make(chan string, b.servers), labelled: map[events.ServerState]int{}}
	for i := range *nodes {
		name := fmt.Sprintf("simulated-%03d", i)
		c.addNode(name, i)
		for range nodeSize {
			c.slots <- name
		}
	}
	unstarted := make(chan *corev1.Pod, 2*b.servers)
	for range podStarters {
		go func() {
			for {
				select {
				case <-b.Context().Done():
					return
				case pod := <-unstarted:
					b.games.check(client.IgnoreNotFound(c.startPod(b.Context(), pod))) // An idle server can be removed at any time.
				}
			}
		}()
	}
	factory := informers.NewSharedInformerFactoryWithOptions(b.Clientset, 0, informers.WithNamespace(sandbox.Demo))
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) {
			c.count(pod, +1)
			unstarted <- pod.(*corev1.Pod)
		},
		UpdateFunc: func(before, after any) {
			c.count(before, -1)
			c.count(after, +1)
		},
		DeleteFunc: func(last any) {
			if pod, known := last.(*corev1.Pod); known && pod.Spec.NodeName != "" {
				c.count(pod, -1)
				c.slots <- pod.Spec.NodeName
			}
		},
	})
	require.NoError(b, err)
	factory.Start(b.Context().Done())
	return c
}

func (c *cluster) addNode(name string, number int) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
		Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeExternalIP, Address: fmt.Sprintf("203.0.113.%d", number%256)}, {Type: corev1.NodeHostName, Address: name},
		},
	}}
	require.NoError(c, c.Client.Create(c.Context(), node))
	c.KeepNodeAlive(c, name)
}

func (c *cluster) createFleet() {
	require.NoError(c, c.Apply(c.Context(), sandbox.Demo, fmt.Sprintf(fleet, c.servers)))
	c.awaitLabels(events.ServerReady, c.servers)
	// A label does not show that the allocator would offer the server.
	c.MustRun(c, "kubectl", "wait", "-n", sandbox.Demo, "fleet", fleetName, fmt.Sprint("--for=jsonpath={.status.readyReplicas}=", c.servers))
}

func (c *cluster) startPod(ctx context.Context, pod *corev1.Pod) error {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node"}}
	select {
	case binding.Target.Name = <-c.slots:
	case <-ctx.Done():
		return nil
	}
	pods := c.Clientset.CoreV1().Pods(pod.Namespace)
	if err := pods.Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
		return err
	}
	running := `{"status":{"phase":"Running","podIP":"198.51.100.1","podIPs":[{"ip":"198.51.100.1"}],"conditions":[{"type":"Ready","status":"True"}]}}`
	if _, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(running), metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	return c.games.start(ctx, pod)
}

func (c *cluster) count(pod any, by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.labelled[events.ServerState(pod.(*corev1.Pod).Labels[v1alpha1.StateLabel])] += by
}

func (c *cluster) countOf(state events.ServerState) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.labelled[state]
}

// awaitLabels waits for as long as the pods make progress.
func (c *cluster) awaitLabels(state events.ServerState, want int) {
	for last, since := -1, time.Now(); ; time.Sleep(20 * time.Millisecond) {
		count := c.countOf(state)
		if count == want {
			return
		}
		if count != last {
			last, since = count, time.Now()
		}
		require.False(c, c.Failed())
		require.Less(c, time.Since(since), time.Minute, "stuck with %d of %d pods labelled %s", count, want, state)
	}
}
