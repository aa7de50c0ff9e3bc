package control

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

const tick = 250 * time.Millisecond

// world is a controller, its members and a writer. It checks the promises after every tick.
type world struct {
	t          require.TestingT
	now        time.Time
	controller *Controller
	// writes counts those to the bus, as a stream's sequence does.
	writes    uint64
	cluster   *v1alpha1.DataCluster
	set       *appsv1.StatefulSet
	pods      map[string]*corev1.Pod
	processes map[string]*process

	// chance, if set, loses, delays and reorders messages, and slows transitions.
	chance   *rand.Rand
	inFlight []func()

	serial       int
	acknowledged map[partitions.Partition][]int
	// unharmed means that every partition has been whole, and no fault has been brought about since.
	unharmed bool
	// wiped counts the copies of each partition that were lost with a volume.
	wiped  map[partitions.Partition]int
	marked map[string][]partitions.Partition
	backup Record
	log    []string
}

func newWorld(t require.TestingT) *world {
	w := &world{
		t: t, now: time.Unix(0, 0), pods: map[string]*corev1.Pod{}, processes: map[string]*process{},
		acknowledged: map[partitions.Partition][]int{}, wiped: map[partitions.Partition]int{},
		set: &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(0))}},
		cluster: &v1alpha1.DataCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: "db", Annotations: map[string]string{}},
			Spec: v1alpha1.DataClusterSpec{StatefulSet: "db", Driver: v1alpha1.Driver{
				Partitions: &v1alpha1.PartitionsDriver{LeaseSeconds: 2, RebalanceDelaySeconds: new(int32(60))},
			}},
		},
	}
	w.takeOver(Record{})
	return w
}

func (w *world) spec() *v1alpha1.PartitionsDriver { return w.cluster.Spec.Driver.Partitions }

func (w *world) takeOver(record Record) {
	w.writes++
	w.controller = New(clone(w.t, record), w.writes, w.now)
}

func clone(t require.TestingT, record Record) (cloned Record) {
	stored, err := json.Marshal(record)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(stored, &cloned))
	return cloned
}

func (w *world) addPod(name string, own bool, annotations map[string]string) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations, CreationTimestamp: metav1.NewTime(w.now)}}
	if own {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Name: "db", Controller: new(true)}}
	}
	w.pods[name] = pod
	w.processes[name] = &process{name: name, copies: map[partitions.Partition]*dataCopy{}, failing: map[partitions.Partition]bool{}}
}

func (w *world) start(name string) {
	w.serial++
	w.processes[name].session, w.pods[name].Status.PodIP = fmt.Sprint("session-", w.serial), "10.0.0.1"
}

func (w *world) each() (all []*process) {
	for _, name := range sortedKeys(w.processes) {
		all = append(all, w.processes[name])
	}
	return all
}

func (w *world) happens(probability float64) bool {
	return w.chance != nil && w.chance.Float64() < probability
}

func (w *world) send(deliver func()) {
	switch {
	case w.happens(0.05):
	case w.happens(0.1):
		w.inFlight = append(w.inFlight, deliver)
	default:
		deliver()
	}
}

// tick reports whether the controller decided anything.
func (w *world) tick() (changed bool) {
	w.now = w.now.Add(tick)
	w.inFlight = slices.DeleteFunc(w.inFlight, func(deliver func()) bool {
		if w.happens(0.8) {
			return false
		}
		deliver()
		return true
	})
	for _, p := range w.each() {
		if p.awake() {
			report := p.report(w.now)
			w.send(func() { w.controller.Hear(report, w.now) })
		}
	}

	var pods []*corev1.Pod
	for _, name := range sortedKeys(w.pods) {
		pods = append(pods, w.pods[name])
	}
	w.cluster.Status.Slots = roster.Slots(w.cluster, w.set, pods)
	facts := Facts{Cluster: w.cluster, Set: w.set, Pods: pods, Node: func(string) *corev1.Node { return nil }}
	changed = w.controller.Step(Observe(facts, w.controller.Record()), w.now)
	w.checkResting()
	w.writes++

	orders := w.controller.Orders()
	for _, p := range w.each() {
		if orders := orders[p.name]; orders != nil && p.frozen {
			w.inFlight = append(w.inFlight, func() { p.obeyIfAwake(orders) })
		} else if orders != nil {
			w.send(func() { p.obeyIfAwake(orders) })
		}
	}
	for _, p := range w.each() {
		for _, id := range p.held() {
			if p.awake() && !w.happens(0.3) {
				w.transition(p, id)
			}
			if p.awake() && p.leads(id, w.now) {
				w.checkLeader(p, id)
				w.write(p, id)
			}
		}
	}
	w.check()
	return changed
}

func (p *process) obeyIfAwake(orders *partitions.Orders) {
	if p.awake() {
		p.obey(orders)
	}
}

// settle runs until nothing has been decided for longer than a lease.
func (w *world) settle() {
	for quiet, ticks := 0, 0; quiet < 12; quiet, ticks = quiet+1, ticks+1 {
		require.Less(w.t, ticks, 2000, "it never comes to rest")
		if w.tick() {
			quiet = 0
		}
	}
}

// ask probes the members, and gives them time to answer.
func (w *world) ask(question wire.PartitionsQuestion) wire.PartitionsAnswer {
	w.serial++
	w.controller.Probe(fmt.Sprint("probe-", w.serial))
	w.tick()
	w.tick()
	return w.controller.Answer(question)
}

func (w *world) check() {
	routing := w.controller.Routing()
	for _, peer := range routing.Members {
		if intent := w.cluster.Status.Intent.Member(peer.Name); intent != nil && intent.Goal == v1alpha1.GoalFilled {
			require.Fail(w.t, "a twin is routed to before its commit", peer.Name)
		}
	}
	for _, resource := range w.spec().Resources {
		for number := range int(resource.Partitions) {
			id := partitions.Partition{Resource: resource.Name, Number: number}
			var leaders, serving []string
			for name, p := range w.processes {
				if p.leads(id, w.now) {
					leaders = append(leaders, name)
				}
				if c := p.copies[id]; c != nil && c.State.Active() && (!w.unharmed || w.hasAll(c)) {
					serving = append(serving, name)
				}
			}
			if len(leaders) > 1 {
				require.Fail(w.t, "two leaders", "%s: %s", id, leaders)
			}
			if w.unharmed && len(serving) < int(resource.Replicas) {
				require.Fail(w.t, "below the replication factor", "%s is only on %s", id, serving)
			}
		}
	}
}

func (w *world) hasAll(c *dataCopy) bool {
	return !slices.ContainsFunc(w.acknowledged[c.Partition], func(write int) bool { return !c.writes[write] })
}

func (w *world) checkLeader(p *process, id partitions.Partition) {
	if !w.hasAll(p.copies[id]) {
		require.Fail(w.t, "an acknowledged write is lost", "%s leads %s without it", p.name, id)
	}
	if intent := w.cluster.Status.Intent.Member(p.name); intent != nil && intent.Goal == v1alpha1.GoalFilled && w.unharmed {
		require.Fail(w.t, "a twin leads before its commit", "%s leads %s", p.name, id)
	}
}

// checkDrop holds also amid faults: whoever is told to delete a copy leaves enough on other volumes.
func (w *world) checkDrop(dropper *process, id partitions.Partition) {
	others := w.wiped[id]
	for p := range maps.Values(w.processes) {
		if c := p.copies[id]; p != dropper && c != nil && c.Epoch > 0 {
			others++
		}
	}
	at := slices.IndexFunc(w.spec().Resources, func(r v1alpha1.PartitionedResource) bool { return r.Name == id.Resource })
	require.GreaterOrEqual(w.t, others, int(w.spec().Resources[at].Replicas), "the copies of %s that are left when %s drops its own", id, dropper.name)
}

// checkResting takes the step that a partition at rest is spared.
func (w *world) checkResting() {
	for _, v := range w.controller.views {
		if before := *v.Partition; v.atRest() {
			w.controller.newStepper().step(&v)
			v.noteUnfit()
			require.Equal(w.t, before, *v.Partition)
			require.True(w.t, !v.inTransition() && count(v.Synced, v.usable) == v.replicas(), "%s is not at rest", v.id)
		}
	}
}
