package owner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	namespace = "demo"
	nodeSize  = 30
)

// rig is real NATS and real replicas, with a Kubernetes of one Fleet whose pods are placed and ready at once.
type rig struct {
	t      testing.TB
	nats   *bustest.Bus
	conn   *bus.Conn
	user   *nats.Conn
	client *events.Client

	// These apply to the replicas that start afterwards.
	options      Options
	ownNamespace string
	clock        clock.PassiveClock

	mu      sync.Mutex
	fleet   *v1alpha1.Fleet
	pods    map[string]*corev1.Pod
	created int
}

func newRig(t testing.TB, replicas int32, edit func(*v1alpha1.FleetSpec)) *rig {
	b := bustest.Start(t, 1)
	r := &rig{t: t, nats: b, conn: b.Service("watcher"), user: b.User(), options: DefaultOptions(), pods: map[string]*corev1.Pod{}}
	r.client, _ = events.NewClient(r.user)
	r.fleet = &v1alpha1.Fleet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "arena", Generation: 1},
		Spec: v1alpha1.FleetSpec{
			Replicas: replicas, Readiness: v1alpha1.ReadinessPod,
			Ports: []v1alpha1.FleetPort{{Name: "game", ContainerPort: 7654, Protocol: v1alpha1.UDP}},
		},
	}
	r.fleet.Spec.SetPodTemplate(corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game"}}}})
	if edit != nil {
		edit(&r.fleet.Spec)
	}
	for i := range 2 + int(replicas)/nodeSize {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("10.0.0.", i)}},
		}}
		require.NoError(t, state(r, facts.Nodes, bus.Key{Name: node.Name}, node))
	}
	require.NoError(t, state(r, facts.Fleets, client.ObjectKeyFromObject(r.fleet), r.fleet))
	return r
}

func state[T any, P kube.Object[T]](r *rig, kind facts.Kind[T, P], key bus.Key, object P) error {
	msg, err := kind.Message(r.t.Context(), key, kind.Of(object))
	if err != nil {
		return err
	}
	return r.user.PublishMsg(msg)
}

// replica is the allocator with no doors, on the rig's Kubernetes.
type replica struct {
	*Replica
	rig       *rig
	assembled chan struct{}
	stop      func()
}

func (*replica) Name() string            { return wire.Allocator }
func (*replica) Summary() string         { return "" }
func (*replica) AddFlags(*pflag.FlagSet) {}

func (s *replica) Assemble(env service.Env) (service.Parts, error) {
	defer close(s.assembled)
	env.Kube = interceptor.NewClient(nil, interceptor.Funcs{Get: s.rig.get, Create: s.rig.create, Delete: s.rig.delete, Patch: s.rig.patch, SubResourceUpdate: s.rig.report})
	env.Clock = cmp.Or(s.rig.clock, env.Clock)
	s.Replica = NewReplica(env, s.rig.options)
	s.UseSidecar(func(context.Context, *corev1.Pod, *v1alpha1.Fleet) error { return nil })
	return s.Parts(), nil
}

func (r *rig) start() *replica {
	ctx, cancel := context.WithCancel(context.Background())
	s, ended := &replica{rig: r, assembled: make(chan struct{})}, make(chan error, 1)
	go func() {
		// The client that Run makes from the empty configuration is replaced before it is used.
		ended <- service.Run(ctx, service.Options{Listen: "127.0.0.1:0", LogLevel: "error", OwnNamespace: r.ownNamespace}, bus.Options{URL: r.nats.URL()}, &rest.Config{}, s)
	}()
	select {
	case <-s.assembled:
	case err := <-ended:
		require.NoError(r.t, err)
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		<-ended
	})
	r.t.Cleanup(s.stop)
	return s
}

func (r *rig) get(_ context.Context, _ client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if fleet, wanted := into.(*v1alpha1.Fleet); wanted && r.fleet != nil {
		r.fleet.DeepCopyInto(fleet)
	} else if pod, wanted := into.(*corev1.Pod); wanted && r.pods[key.Name] != nil {
		r.pods[key.Name].DeepCopyInto(pod)
	} else {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return nil
}

func (r *rig) create(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return nil
	}
	if r.pods[pod.Name] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, pod.Name)
	}
	pod.UID, pod.Spec.NodeName = types.UID("uid-"+pod.Name), fmt.Sprint("node-", r.created/nodeSize)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	r.pods[pod.Name] = pod
	r.created++
	return state(r, facts.Pods, client.ObjectKeyFromObject(pod), pod)
}

func (r *rig) delete(_ context.Context, _ client.WithWatch, pod client.Object, _ ...client.DeleteOption) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pods, pod.GetName())
	return state(r, facts.Pods, client.ObjectKeyFromObject(pod), nil)
}

func (r *rig) patch(_ context.Context, _ client.WithWatch, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	pod := r.pods[object.GetName()].DeepCopy()
	if pod == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	}
	body, _ := patch.Data(object)
	if err := json.Unmarshal(body, pod); err != nil {
		return err
	}
	r.pods[pod.Name] = pod
	return state(r, facts.Pods, client.ObjectKeyFromObject(pod), pod)
}

func (r *rig) report(_ context.Context, _ client.Client, _ string, fleet client.Object, _ ...client.SubResourceUpdateOption) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fleet != nil {
		r.fleet.Status = fleet.(*v1alpha1.Fleet).Status
	}
	return nil
}

func (r *rig) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		r.mu.Lock()
		defer r.mu.Unlock()
		check(c)
	}, bustest.Patience, bustest.Tick)
}

func (r *rig) await(ready, allocated int32) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		assert.Equal(c, []int32{ready, allocated}, []int32{r.fleet.Status.ReadyReplicas, r.fleet.Status.AllocatedReplicas})
	})
}

func (r *rig) awaitPods(count int) (pods map[string]*corev1.Pod) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		pods = maps.Clone(r.pods)
		assert.Equal(c, count, len(pods))
	})
	return pods
}
