package change

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	edge       = `{edgeNodes: {names: [a]}}`
	restarting = `yurtHub: {edge: {autoRestartNodePod: true}}`
)

// world plays decisions on a view, with no Kubernetes.
type world struct {
	view
	t       *testing.T
	orders  []hostwork.Order
	evicted []string
	// protected is a pod whose budget refuses.
	protected string
	lastEvent string
}

func newWorld(t *testing.T, specText string) *world {
	w := &world{t: t}
	w.node = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "uid"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	w.turn(specText)
	return w
}

// turn sets a new spec, and gives the node its turn.
func (w *world) turn(specText string) {
	w.setSpec(specText)
	w.command = &wire.NodeCommand{Operation: "op" + w.edition, Node: w.node.UID, Edition: w.edition}
}

func (w *world) setSpec(specText string) {
	var cluster v1alpha1.YurtCluster
	require.NoError(w.t, yaml.UnmarshalStrict([]byte(specText), &cluster.Spec))
	w.config, _ = spec.Resolve(&cluster)
	w.edition += "+"
}

func (w *world) run() yurt.Standing {
	w.refusal, w.view.evicted = nil, false
	for range maxActions {
		w.record = yurt.RecordOf(w.node)
		switch d := decide(&w.view); {
		case d.node != nil:
			if w.node = d.node; d.event != nil {
				w.lastEvent = d.event.Message
			}
		case d.run != nil:
			require.Nil(w.t, w.job, "a second Job on the node")
			w.job, w.orders = d.run.job(Image{Name: "handover"}), append(w.orders, d.run.order)
		case d.clear:
			w.job, w.jobPods = nil, nil
		case d.evict != nil:
			w.view.evicted = true
			for _, pod := range d.evict {
				if pod.Name == w.protected {
					w.refusal = evictionRefused(pod, "no room")
				} else {
					pod.Status, w.evicted = corev1.PodStatus{}, append(w.evicted, pod.Name)
				}
			}
		case w.config == nil:
			return yurt.Standing{}
		default:
			return w.config.Assess(w.node)
		}
	}
	panic("the decisions do not come to rest")
}

func (w *world) report(report hostwork.Report) yurt.Standing {
	require.NotNil(w.t, w.job)
	w.jobPods = []*corev1.Pod{{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: hostwork.Container, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(report.Encode())}},
	}}}}}
	return w.run()
}

func (w *world) actions() (all []hostwork.Action) {
	for _, order := range w.orders {
		all = append(all, order.Action)
	}
	return all
}

var done = hostwork.Report{Outcome: hostwork.Done, State: hostwork.Converted}

func TestANodeIsLabelledOnlyOnProofAndEndsAsItBegan(t *testing.T) {
	w := newWorld(t, edge)
	require.Equal(t, yurt.Changing, w.run().State)
	require.Empty(t, w.node.Labels)
	require.Equal(t, yurt.Converted, w.report(done).State)
	require.Equal(t, "true", w.node.Labels[v1alpha1.EdgeWorkerLabel])
	require.Nil(t, w.job)

	w.turn(`{}`)
	w.run()
	require.Equal(t, yurt.Plain, w.report(done).State)
	require.Empty(t, w.node.Labels)
	require.Empty(t, w.node.Annotations)
	require.Equal(t, []hostwork.Action{hostwork.Convert, hostwork.Revert}, w.actions())
}

func TestARedeliveredCommandRunsNoSecondJob(t *testing.T) {
	for _, report := range []hostwork.Report{done, {Outcome: hostwork.RolledBack}, {Outcome: hostwork.Refused}} {
		w := newWorld(t, edge)
		w.run()
		w.report(report)
		w.run()
		require.Len(t, w.orders, 1, report.Outcome)
	}
}

func TestACommandCountsOnlyForItsSpecAndItsNode(t *testing.T) {
	for name, change := range map[string]func(*world){
		"a later spec":          func(w *world) { w.setSpec(edge) },
		"an invalid spec":       func(w *world) { w.config, w.edition = nil, "" },
		"nothing is prepared":   func(w *world) { w.edition, w.command.Edition = "", "" },
		"a node made again":     func(w *world) { w.node.UID = "other" },
		"a node gone offline":   func(w *world) { w.node.Status.Conditions = nil },
		"no command is no turn": func(w *world) { w.command = nil },
	} {
		w := newWorld(t, edge)
		change(w)
		w.run()
		require.Empty(t, w.orders, name)
		require.Empty(t, w.node.Annotations, name)
	}
}

func TestALostJobOrReportIsAskedForWithTheSameOrder(t *testing.T) {
	w := newWorld(t, edge)
	w.run()
	w.job, w.command = nil, nil
	w.run()
	w.job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	w.run()
	require.Equal(t, []hostwork.Order{w.orders[0], w.orders[0], w.orders[0]}, w.orders)

	w.job = nil
	w.setSpec(`{edgeNodes: {names: [a]}, yurtVersion: v1.7.1}`)
	require.Equal(t, yurt.Pending, w.run().State)
	require.Len(t, w.orders, 3, "the new version waits for its own turn")
}

func TestAnEarlierOperationsJobProvesNothingAndEndsFirst(t *testing.T) {
	w := newWorld(t, edge)
	w.job = work{step: "earlier/Converting"}.job(Image{})
	w.job.DeletionTimestamp = &metav1.Time{}
	require.Equal(t, events.OneAtATime, w.report(done).Record.Change.Waiting.Rule)
	require.Empty(t, w.orders)

	w.job.DeletionTimestamp = nil
	require.Equal(t, yurt.Changing, w.report(done).State)
	require.Len(t, w.orders, 1)
}

func TestAFailureSaysWhyAndIsRevertedLater(t *testing.T) {
	jobFails := func(w *world) {
		w.job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, Message: "too long"}}
	}
	for want, happen := range map[string]func(*world){
		"nobody approved its hub's CertificateSigningRequest csr-1": func(w *world) {
			w.unapproved = []string{"csr-1"}
			w.report(hostwork.Report{Outcome: hostwork.RolledBack, Reason: hostwork.CertificatePending})
		},
		"is still trying to roll back: disk full": func(w *world) { w.report(hostwork.Report{Outcome: hostwork.Stuck, Message: "disk full"}) },
		"left no report: too long":                jobFails,
		"stopped being Ready during its change":   func(w *world) { jobFails(w); w.node.Status.Conditions[0].Status = corev1.ConditionUnknown },
		"did not start in time: the node cannot pull yurthub:typo": func(w *world) {
			w.jobPods = []*corev1.Pod{{Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{
				Image: "yurthub:typo", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
			}}}}}
			require.Contains(t, w.run().Explain(), "held up: the node cannot pull")
			w.overdue = true
		},
	} {
		w := newWorld(t, edge)
		w.run()
		happen(w)
		s := w.run()
		require.Equal(t, yurt.Failed, s.State, want)
		require.Contains(t, s.Explain(), want)
		require.Empty(t, w.node.Labels)

		w.overdue, w.node.Status.Conditions[0].Status = false, corev1.ConditionTrue
		w.turn(`{}`)
		w.run()
		require.Equal(t, []hostwork.Action{hostwork.Convert, hostwork.Revert}, w.actions())
	}
}

func TestARefusedRevertKeepsTheNodeConverted(t *testing.T) {
	w := newWorld(t, edge)
	w.run()
	w.report(done)
	w.turn(`{}`)
	w.run()
	require.Equal(t, yurt.Refused, w.report(hostwork.Report{Outcome: hostwork.Refused, Reason: hostwork.BadCredentials}).State)
	w.setSpec(edge)
	require.Equal(t, yurt.Converted, w.run().State)
}

func TestOnlyOurLabelIsTakenBack(t *testing.T) {
	const labelOnly = `{edgeNodes: {names: [a]}, yurtHub: {edge: {enabled: false}}}`
	for _, c := range []struct{ before, meanwhile, after string }{{"false", "true", "false"}, {"false", "theirs", "theirs"}} {
		w := newWorld(t, labelOnly)
		w.node.Labels = map[string]string{v1alpha1.EdgeWorkerLabel: c.before}
		require.Equal(t, yurt.Converted, w.run().State)
		w.node.Labels[v1alpha1.EdgeWorkerLabel] = c.meanwhile
		w.turn(`{}`)
		w.run()
		require.Equal(t, c.after, w.node.Labels[v1alpha1.EdgeWorkerLabel])
		require.Empty(t, w.orders)
	}
}

// The node's clock is decades behind ours, which must not matter.
func at(second int64) time.Time { return time.Unix(second, 0) }

func pod(name string, started int64, edits ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at(started))}}},
		}},
	}
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func TestPodsRestartWithinTheirBudgetsAndBeforeTheHubGoes(t *testing.T) {
	w := newWorld(t, `{edgeNodes: {names: [a]}, `+restarting+`}`)
	w.pods = []*corev1.Pod{
		pod("old", 5), pod("new", 15),
		pod("bare", 5, func(p *corev1.Pod) { p.OwnerReferences = nil }),
		pod("batch", 5, func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }),
		pod("static", 5, func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"} }),
	}
	w.run()
	require.Empty(t, w.evicted, "not before the proof")
	require.Equal(t, yurt.Converted, w.report(hostwork.Report{Outcome: hostwork.Done, RedirectedAt: at(10)}).State)
	require.Equal(t, []string{"old"}, w.evicted)
	require.Contains(t, w.lastEvent, "without the hub: shop/bare, shop/batch")

	w.turn(`{` + restarting + `}`)
	w.pods, w.protected = []*corev1.Pod{pod("before", 5), pod("new", 15), pod("after", 25)}, "new"
	w.run()
	s := w.report(hostwork.Report{Outcome: hostwork.Done, RedirectedAt: at(10), BypassedAt: at(20)})
	require.Equal(t, events.OneBudget, s.Record.Change.Waiting.Rule)
	require.Equal(t, []hostwork.Action{hostwork.Convert, hostwork.Bypass}, w.actions())

	w.protected = ""
	w.run()
	require.Equal(t, []string{"old", "new"}, w.evicted)
	require.Equal(t, []hostwork.Action{hostwork.Convert, hostwork.Bypass, hostwork.Revert}, w.actions())
}

func TestANodeThatGoesSilentWhileItsPodsRestartGivesUpItsSlot(t *testing.T) {
	w := newWorld(t, `{edgeNodes: {names: [a]}, `+restarting+`}`)
	w.pods, w.protected = []*corev1.Pod{pod("old", 5)}, "old"
	w.run()
	w.report(hostwork.Report{Outcome: hostwork.Done, RedirectedAt: at(10)})
	require.False(t, w.stalled(), "a budget may refuse for as long as it likes")

	w.protected, w.node.Status.Conditions[0].Status = "", corev1.ConditionUnknown
	require.Contains(t, w.run().Explain(), "stopped being Ready while its pods were restarted")
	require.Empty(t, w.evicted)
	w.overdue = w.stalled()
	require.Equal(t, yurt.Failed, w.run().State)
}

func TestAWindowsNodeIsRefusedWithNoJob(t *testing.T) {
	w := newWorld(t, edge)
	w.node.Status.NodeInfo.OperatingSystem = "windows"
	require.Equal(t, yurt.Refused, w.run().State)
	require.Contains(t, w.lastEvent, "it runs windows")
	w.turn(`{}`)
	require.Equal(t, yurt.Plain, w.run().State)
	require.Empty(t, w.orders)
}

func TestWithoutRestartsARevertNamesThePodsThatUsedTheHub(t *testing.T) {
	w := newWorld(t, edge)
	w.run()
	w.report(done)
	w.turn(`{}`)
	w.pods = []*corev1.Pod{pod("before", 5), pod("under", 15)}
	w.run()
	w.report(hostwork.Report{Outcome: hostwork.Done, RedirectedAt: at(10), BypassedAt: at(20)})
	require.Empty(t, w.evicted)
	require.Regexp(t, "must be restarted if they call it: shop/under$", w.lastEvent)
}

func TestDriftIsReportedAndRepairedOnlyOnRequest(t *testing.T) {
	w := newWorld(t, edge)
	w.run()
	w.report(done)
	w.node.Status.NodeInfo.KubeletVersion = "v1.35.0"
	w.run()
	require.Equal(t, yurt.Converted, w.report(done).State)

	Recheck(w.node)
	w.run()
	require.Contains(t, w.report(hostwork.Report{Outcome: hostwork.Done, State: hostwork.Plain}).Explain(), "its journal says that it is Plain")
	require.Equal(t, yurt.Drifted, w.run().State)
	Recheck(w.node)
	w.run()
	require.Equal(t, []hostwork.Action{hostwork.Convert, hostwork.Inspect, hostwork.Inspect, hostwork.Convert}, w.actions())
}

func TestAnyNodeHasAValidJobNameOfItsOwn(t *testing.T) {
	const long = "ip-10-0-0-1.eu-central-1.compute.internal.a-very-long-domain.example"
	require.Empty(t, validation.IsDNS1123Label(jobKey(long).Name))
	require.NotEqual(t, jobKey(long), jobKey(long+"2"))
}
