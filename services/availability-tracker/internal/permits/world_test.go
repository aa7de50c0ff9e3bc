package permits

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const lifetime = time.Minute

// world is a namespace of its own on a real bus, with an office whose mirrors move only when it is told to sweep.
type world struct {
	t         require.TestingT
	ctx       context.Context
	namespace string
	bus       *tappedBus
	kube      client.WithWatch
	clock     *clocktesting.FakePassiveClock
	known     *facts.Workloads
	office    *Office
	sweeping  *service.Loop
	// order is that of the reads which are made together.
	order func(calls int) []int
	// reads are the types that the office has read. The taps get in before and after its next list of pods.
	reads                 []string
	beforeList, afterList func()
}

// tappedBus lets a test play the keeper, and get in before a write.
type tappedBus struct {
	bus.Store
	keeper       func() (wire.Consent, error)
	beforeAppend func() error
	asked        []string
}

func (b *tappedBus) Ask(ctx context.Context, question *nats.Msg) (*nats.Msg, error) {
	answer := func(context.Context, wire.PodRef) (wire.Consent, error) { return b.keeper() }
	b.asked = append(b.asked, question.Subject)
	if question.Subject == wire.WouldRelease.Subject() {
		return wire.WouldRelease.Responder(answer).Answer(ctx, question)
	}
	return wire.MayLeave(wire.Syncer).Responder(answer).Answer(ctx, question)
}

func (b *tappedBus) Append(ctx context.Context, msg *nats.Msg, after uint64) (uint64, error) {
	if tap := b.beforeAppend; tap != nil {
		b.beforeAppend = nil
		if err := tap(); err != nil {
			return 0, err
		}
	}
	return b.Store.Append(ctx, msg, after)
}

type nowhere struct{}

func (nowhere) Add(bus.Key) {}

func newWorld(ctx context.Context, t require.TestingT, store bus.Store) *world {
	// The default tracker keeps managed fields, which takes most of a test's time.
	objects := clienttesting.NewObjectTracker(kube.Scheme, serializer.NewCodecFactory(kube.Scheme).UniversalDecoder())
	w := &world{
		t: t, ctx: ctx, namespace: strings.ToLower(rand.Text()), bus: &tappedBus{Store: store},
		kube:  fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjectTracker(objects).Build(),
		clock: clocktesting.NewFakePassiveClock(time.Now()), known: facts.NewWorkloads(), order: backwards,
	}
	env := service.Env{Bus: w.bus, Kube: w.tappedKube(), Clock: w.clock, Metrics: prometheus.NewRegistry(), Order: func(calls int) []int { return w.order(calls) }}
	var parts service.Parts
	surveyor := survey.AddTo(&parts, env, w.known, window.NewStopwatches(w.known, w.clock))
	w.office = AddTo(&parts, env, w.known, facts.Freshness(w.clock, env.Metrics), surveyor, lifetime)
	for _, loop := range parts.Loops {
		loop.Queue, w.sweeping = nowhere{}, loop
	}
	return w
}

// backwards is the order in which most can happen between an owner's read and the list of its pods.
func backwards(calls int) (order []int) {
	for i := range calls {
		order = append(order, calls-1-i)
	}
	return order
}

func forwards(calls int) []int {
	order := backwards(calls)
	slices.Reverse(order)
	return order
}

func once(tap *func()) {
	if call := *tap; call != nil {
		*tap = nil
		call()
	}
}

func (w *world) tappedKube() client.WithWatch {
	var mu sync.Mutex
	note := func(read runtime.Object) {
		mu.Lock()
		defer mu.Unlock()
		w.reads = append(w.reads, fmt.Sprintf("%T", read))
	}
	return interceptor.NewClient(w.kube, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
			note(object)
			return c.Get(ctx, key, object, options...)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			note(list)
			if _, pods := list.(*corev1.PodList); pods || list.GetObjectKind().GroupVersionKind().Kind == "PodList" {
				once(&w.beforeList)
				defer once(&w.afterList)
			}
			return c.List(ctx, list, options...)
		},
	})
}

func (w *world) key(name string) bus.Key { return bus.Key{Namespace: w.namespace, Name: name} }

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name, UID: types.UID(rand.Text())}
}

// statefulSet makes one whose pods are all available, and labelled app=<name>.
func (w *world) statefulSet(name string, size int32) {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	require.NoError(w.t, w.kube.Create(w.ctx, &appsv1.StatefulSet{ObjectMeta: w.meta(name), Spec: appsv1.StatefulSetSpec{Replicas: &size, Selector: selector}}))
	report(w, facts.StatefulSets, w.known.StatefulSets, name)
	for ordinal := range size {
		w.replace(kube.PodName(name, ordinal), budget.Available)
	}
}

// budget makes one that has reported its status. With no app it selects all pods.
func (w *world) budget(name, app string, maxUnavailable int) {
	given := &v1alpha1.AvailabilityBudget{ObjectMeta: w.meta(name)}
	given.Spec.MaxUnavailable = new(intstr.FromInt(maxUnavailable))
	if app != "" {
		given.Spec.Selector.MatchLabels = map[string]v1alpha1.LabelValue{"app": v1alpha1.LabelValue(app)}
	}
	for _, set := range w.known.StatefulSets.In(w.namespace) {
		if app == "" || app == set.Key.Name {
			given.Status.Owners = append(given.Status.Owners, v1alpha1.Workload{Kind: "StatefulSet", Name: set.Key.Name})
		}
	}
	require.NoError(w.t, w.kube.Create(w.ctx, given))
	report(w, facts.Budgets, w.known.Budgets, name)
}

func (w *world) dataCluster(name string) {
	require.NoError(w.t, w.kube.Create(w.ctx, &v1alpha1.DataCluster{ObjectMeta: w.meta(name), Spec: v1alpha1.DataClusterSpec{StatefulSet: name}}))
	report(w, facts.DataClusters, w.known.DataClusters, name)
}

func (w *world) pod(name string) *corev1.Pod {
	pod, err := kube.Find[corev1.Pod](w.ctx, w.kube, w.key(name))
	require.NoError(w.t, err)
	return pod
}

func (w *world) remove(name string) {
	require.NoError(w.t, client.IgnoreNotFound(w.kube.Delete(w.ctx, &corev1.Pod{ObjectMeta: w.meta(name)})))
}

// replace makes a StatefulSet's pod anew.
func (w *world) replace(name string, state budget.State) {
	w.remove(name)
	app, _, _ := strings.Cut(name, "-")
	pod := &corev1.Pod{ObjectMeta: w.meta(name)}
	pod.Labels = map[string]string{"app": app}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w.known.StatefulSets.Get(w.key(app)), appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	require.NoError(w.t, w.kube.Create(w.ctx, pod))
	w.become(name, state)
}

func (w *world) become(name string, state budget.State) {
	pod := w.pod(name)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning}
	if state.Serving() {
		kube.SetPodCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	}
	if state == budget.Available {
		kube.SetPodCondition(pod, kube.Available(pod, 0, ""))
	}
	require.NoError(w.t, w.kube.Status().Update(w.ctx, pod))
}

// report brings one fact up to date.
func report[T any, P kube.Object[T]](w *world, kind facts.Kind[T, P], table *bus.Table[P], name string) {
	object, err := kube.Find[T, P](w.ctx, w.kube, w.key(name))
	require.NoError(w.t, err)
	msg, err := kind.Message(w.ctx, w.key(name), kind.Of(object))
	require.NoError(w.t, err)
	require.NoError(w.t, table.Apply(bus.Stored{Msg: msg}))
}

// pass lets time go by while the watcher is heard from.
func (w *world) pass(d time.Duration) {
	w.clock.SetTime(w.clock.Now().Add(d))
	require.NoError(w.t, facts.Beat(w.ctx, w.bus))
	w.feed(w.office.heartbeat, w.office.heartbeat.Filter())
}

func (w *world) feed(feed bus.Feed, subject string) {
	last, err := w.bus.Last(w.ctx, subject)
	require.NoError(w.t, err)
	if last.Msg != nil {
		require.NoError(w.t, feed.Apply(last))
	}
}

// sweep first brings the facts about the named pods up to date.
func (w *world) sweep(pods ...string) {
	for _, name := range pods {
		report(w, facts.Pods, w.known.Pods, name)
	}
	w.feed(w.office.Ledgers, "handover.permit."+bus.Tokens(ledger.Key(w.namespace)))
	_, err := w.sweeping.Reconcile(w.ctx, ledger.Key(w.namespace))
	require.NoError(w.t, err)
}

func (w *world) record(operation string, kind events.Kind) {
	msg, err := events.Progress{Namespace: w.namespace, Operation: operation, Kind: kind}.Encode()
	require.NoError(w.t, err)
	require.NoError(w.t, w.bus.Publish(w.ctx, msg))
}

// evict and permit return the reason of the refusal, or "".
func (w *world) evict(pod string) string { return w.try(Eviction{Pod: w.key(pod)}) }

func (w *world) try(e Eviction) string {
	refusal, err := w.office.Evict(w.ctx, e)
	require.NoError(w.t, err)
	return reason(refusal)
}

func (w *world) permit(operation, pod string) string {
	consent, err := w.office.permit(w.ctx, wire.PermitQuestion{Operation: operation, Pod: wire.RefPod(w.pod(pod))})
	require.NoError(w.t, err)
	require.Equal(w.t, consent.Wait == nil, consent.Granted)
	return reason(consent.Wait)
}

func reason(refusal *events.Blocker) string {
	if refusal == nil {
		return ""
	}
	return refusal.Reason
}

// held lists the ledger's permits, as pod or operation:pod.
func (w *world) held() (permits []string) {
	book, err := ledger.Read(w.ctx, w.bus, w.namespace)
	require.NoError(w.t, err)
	for _, p := range book.Permits {
		permits = append(permits, strings.TrimPrefix(fmt.Sprint(p.Operation, ":", p.Pod), ":"))
	}
	return permits
}
