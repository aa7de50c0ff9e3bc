package pool

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// world is a pool with all around it: a ledger, a scheduler that packs, and games that start when told to.
type world struct {
	*Pool
	t      require.TestingT
	config Config
	clock  time.Time

	ledger   map[string]*events.GameServer
	receipts map[string]events.ServerChange
	causes   map[events.Cause]int
	reports  map[string]Report

	cluster  map[string]*corev1.Node
	capacity int
	running  map[string]*corev1.Pod
	specs    map[string]*pods.Blueprint
	// stuck keeps games from turning Ready.
	stuck bool
	// afterStep checks what must hold throughout.
	afterStep func()
	serial    int
}

func newWorld(t require.TestingT, nodes, capacity int) *world {
	w := &world{
		t: t, clock: time.Unix(1e9, 0), capacity: capacity, afterStep: func() {},
		ledger: map[string]*events.GameServer{}, receipts: map[string]events.ServerChange{}, causes: map[events.Cause]int{}, reports: map[string]Report{},
		cluster: map[string]*corev1.Node{}, running: map[string]*corev1.Pod{}, specs: map[string]*pods.Blueprint{},
	}
	w.config = Config{
		Ports: PortRange{7000, 8000}, Random: rand.New(rand.NewPCG(1, 2)).IntN,
		Receipt: func(id string) (events.ServerChange, bool) {
			receipt, found := w.receipts[id]
			return receipt, found
		},
	}
	for i := range nodes {
		name := fmt.Sprintf("node-%03d", i)
		w.cluster[name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: fmt.Sprint("10.0.0.", i)}, {Type: corev1.NodeExternalIP, Address: fmt.Sprint("203.0.113.", i)},
			},
		}}
	}
	w.takeOver()
	return w
}

// takeOver is a new owner, who knows only what the ledger and Kubernetes hold.
func (w *world) takeOver() {
	w.Pool = New(w.config, w.ledger, w.clock)
	for name, n := range w.cluster {
		w.ObserveNode(name, n)
	}
	for name, pod := range w.running {
		w.ObservePod(name, pod)
	}
	for name, blueprint := range w.specs {
		w.ObserveFleet(name, blueprint)
	}
	w.commit()
}

func (w *world) loseLedger() {
	clear(w.ledger)
	clear(w.receipts)
	w.takeOver()
}

type edit = func(*v1alpha1.FleetSpec)

func withSidecar(s *v1alpha1.FleetSpec) { s.Readiness = v1alpha1.ReadinessSDK }

func replicas(n int32) edit { return func(s *v1alpha1.FleetSpec) { s.Replicas = n } }

func players(capacity int64) edit {
	return func(s *v1alpha1.FleetSpec) {
		s.Counters = map[string]v1alpha1.InitialCounter{"players": {Capacity: capacity}}
		s.Lists = map[string]v1alpha1.InitialList{"names": {Capacity: 2}}
	}
}

func buffer(amount string, least, most int32) edit {
	return func(s *v1alpha1.FleetSpec) {
		s.Autoscale = &v1alpha1.Autoscale{Buffer: intstr.Parse(amount), Min: least, Max: most}
	}
}

func image(name string) edit {
	return func(s *v1alpha1.FleetSpec) {
		s.SetPodTemplate(corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"image": name}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "game", Image: name}}},
		})
	}
}

// declare makes or edits a Fleet, and apply also waits for the result.
func (w *world) declare(name string, edits ...edit) {
	fleet := &v1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: name}, Spec: v1alpha1.FleetSpec{
		Scheduling: v1alpha1.Packed, Readiness: v1alpha1.ReadinessPod,
		Update: v1alpha1.FleetUpdate{MaxSurge: new(intstr.Parse("25%")), MaxUnavailable: new(intstr.Parse("25%"))},
		Ports:  []v1alpha1.FleetPort{{Name: "game", ContainerPort: 7654, Protocol: v1alpha1.UDP}},
	}}
	image("v1")(&fleet.Spec)
	if earlier := w.specs[name]; earlier != nil {
		fleet = earlier.DeepCopy()
	}
	for _, change := range edits {
		change(&fleet.Spec)
	}
	w.specs[name] = pods.NewBlueprint(fleet)
	w.ObserveFleet(name, w.specs[name])
}

func (w *world) apply(name string, edits ...edit) {
	w.declare(name, edits...)
	w.settle()
}

// scatter makes a Fleet with the given number of servers on each node.
func (w *world) scatter(name string, perNode []int, edits ...edit) {
	total := 0
	for _, n := range perNode {
		total += n
	}
	w.declare(name, append(edits, replicas(int32(total)))...)
	w.tick(tendInterval)
	unborn := slices.DeleteFunc(w.names(name, events.ServerStarting), func(name string) bool { return w.running[name] != nil })
	for i, n := range perNode {
		for range n {
			w.createPod(unborn[0], fmt.Sprintf("node-%03d", i))
			unborn = unborn[1:]
		}
	}
	w.settle()
}

func (w *world) commit() (changed bool) {
	for _, change := range w.Changes() {
		changed = true
		w.causes[change.Cause]++
		if w.ledger[change.Server.Name] = change.Server; change.Cause == events.CauseGone {
			delete(w.ledger, change.Server.Name)
		}
		if change.Request != "" {
			w.receipts[change.Request] = change
		}
	}
	return changed
}

func (w *world) tick(passed time.Duration) (changed bool) {
	w.clock = w.clock.Add(passed)
	w.Advance(w.clock)
	reports, _ := w.Tend()
	for _, r := range reports {
		w.reports[r.Name] = r
	}
	changed = w.commit()
	w.afterStep()
	return changed
}

// settle runs the pool and the cluster until neither has more to do without a long wait.
func (w *world) settle() {
	for range 1000 {
		if changed := w.tick(tendInterval); !w.stepCluster() && !changed {
			return
		}
	}
	require.Fail(w.t, "the pool does not come to rest")
}

func (w *world) pass(time time.Duration) {
	w.tick(time)
	w.settle()
}

// stepCluster takes each pod one step on.
func (w *world) stepCluster() (changed bool) {
	for _, name := range slices.Sorted(maps.Keys(w.ledger)) {
		server, pod := w.ledger[name], w.running[name]
		switch {
		case server.State.Ended():
			w.removePod(name)
		case pod == nil:
			w.createPod(name, "")
		case pod.Spec.NodeName != "" && !w.stuck && pod.Status.Phase == "":
			w.editPod(name, func(p *corev1.Pod) {
				p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
			})
			if pods.HasSidecar(pod) {
				w.call(name, wire.ServerCall{Verb: wire.CallReady})
			}
		default:
			continue
		}
		changed = true
	}
	w.commit()
	return changed
}

func (w *world) createPod(name, nodeName string) {
	blueprint, onto := w.Order(name)
	if blueprint == nil {
		return
	}
	pod := blueprint.Pod(w.ledger[name], pods.Placement{Onto: onto})
	pod.UID = types.UID("uid-" + name)
	if pod.Spec.NodeName = nodeName; nodeName == "" {
		load, most := w.load(), -1
		for _, candidate := range slices.Sorted(maps.Keys(w.cluster)) {
			if n := load[candidate]; n < w.capacity && n > most && kube.IsOpen(w.cluster[candidate]) && (onto == nil || slices.Contains(onto, candidate)) {
				pod.Spec.NodeName, most = candidate, n
			}
		}
	}
	if pod.Spec.NodeName == "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no room"}}
	}
	w.running[name] = pod
	w.ObservePod(name, pod)
	w.commit()
}

func (w *world) editPod(name string, change func(*corev1.Pod)) {
	pod := w.running[name].DeepCopy()
	change(pod)
	w.running[name] = pod
	w.ObservePod(name, pod)
	w.commit()
}

func (w *world) removePod(name string) {
	delete(w.running, name)
	w.ObservePod(name, nil)
	w.Forget(name, w.ledger[name].UID)
	w.commit()
}

func (w *world) exit(name string, code int32) {
	w.editPod(name, func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "game", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}}}
	})
}

// mark is the update that follows an allocation.
func (w *world) mark(name string) {
	marks := pods.MarksOf(w.ledger[name])
	w.editPod(name, func(p *corev1.Pod) {
		maps.Copy(p.Labels, marks.Labels)
		maps.Copy(p.Annotations, marks.Annotations)
	})
}

func (w *world) editNode(name string, change func(*corev1.Node)) {
	w.cluster[name] = w.cluster[name].DeepCopy()
	change(w.cluster[name])
	w.ObserveNode(name, w.cluster[name])
}

// load counts the pods on each node that has any.
func (w *world) load() map[string]int {
	load := map[string]int{}
	for _, pod := range w.running {
		if pod.Spec.NodeName != "" {
			load[pod.Spec.NodeName]++
		}
	}
	return load
}

func (w *world) names(fleet string, state events.ServerState) []string {
	var names []string
	for name, s := range w.ledger {
		if s.Fleet == fleet && s.State == state {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) count(state events.ServerState) int { return len(w.names("arena", state)) }

func (w *world) ask(r events.AllocationRequest) events.Allocation {
	if w.serial++; r.ID == "" {
		r.ID = fmt.Sprint("request-", w.serial)
	}
	r.Namespace = "demo"
	require.NoError(w.t, r.Validate())
	answer := w.Allocate(NewRequest(r, w.clock))
	w.commit()
	return answer
}

func (w *world) allocate(r events.AllocationRequest) events.Allocation {
	answer := w.ask(r)
	require.NoError(w.t, answer.Err())
	return answer
}

func ref(name string) wire.PodRef {
	return wire.PodRef{Namespace: "demo", Name: name, UID: types.UID("uid-" + name)}
}

// call returns the code of the refusal, or "".
func (w *world) call(name string, call wire.ServerCall) wire.RefusalCode {
	call.Pod = ref(name)
	_, refusal := w.Call(call)
	w.commit()
	if refusal == nil {
		return ""
	}
	return refusal.Code
}

func (w *world) ready() metav1.Condition { return w.reports["arena"].Status.Conditions[0] }

var (
	anyArena = events.AllocationRequest{Fleet: "arena"}
	// join is how a matchmaker fills servers: one with room, or else a new one.
	join = events.AllocationRequest{
		Fleet: "arena", Counters: map[string]events.CounterChange{"players": {Add: 1}},
		Selectors: []events.ServerSelector{{State: events.ServerAllocated, Counters: map[string]events.CounterSelector{"players": {MinAvailable: 1}}}, {}},
	}
)

func (w *world) allocateOn(nodeName string) events.Allocation {
	var others []string
	for name := range w.cluster {
		if name != nodeName {
			others = append(others, name)
			w.ObserveNode(name, nil)
		}
	}
	answer := w.allocate(anyArena)
	for _, name := range others {
		w.ObserveNode(name, w.cluster[name])
	}
	return answer
}
