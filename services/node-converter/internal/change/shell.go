package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

const (
	// maxActions ends a pass that never comes to rest, which only a bug can cause.
	maxActions = 20
	// maxChecks keeps a site whose nodes all reboot from getting all their Jobs at once.
	maxChecks = 20
	// minPatience is left for pulling images, however short the timeout is.
	minPatience = time.Minute
)

// Shell does the reading and writing for all nodes.
type Shell struct {
	env   service.Env
	image Image

	nodes    *bus.Table[*corev1.Node]
	jobPods  *bus.Table[*corev1.Pod]
	commands *bus.Table[*wire.NodeCommand]

	stalls service.Patience
	ended  *prometheus.CounterVec
}

// NewShell returns the shell. The caller feeds the mirror of the nodes.
func NewShell(env service.Env, image Image, nodes *bus.Table[*corev1.Node]) *Shell {
	return &Shell{
		env: env, image: image, nodes: nodes, jobPods: facts.Pods.TableOf(isJobPod, hostwork.Command), commands: wire.NodeCommands.Table(),
		ended: promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "handover_yurt_node_events_total", Help: "What happened to nodes, by the reason of its Kubernetes Event, such as Converted, Failed or Drifted.",
		}, []string{"reason"}),
	}
}

// Feeds returns the mirrors that only the shell needs.
func (sh *Shell) Feeds() []bus.Feed { return []bus.Feed{sh.jobPods, sh.commands} }

// Loop returns the loop over the nodes. One that is settled is neither claimed nor read.
func (sh *Shell) Loop() *service.Loop {
	loop := &service.Loop{Name: "node", Reconcile: sh.reconcile, Wanted: sh.busy, Dropped: sh.stalls.Reset, TraceParent: sh.traceParent}
	sh.nodes.OnChange(func(key bus.Key, _ *corev1.Node) { loop.Wake(key) })
	sh.commands.OnChange(func(key bus.Key, _ *wire.NodeCommand) { loop.Wake(key) })
	sh.jobPods.OnChange(func(_ bus.Key, pod *corev1.Pod) { loop.Wake(bus.Key{Name: pod.Spec.NodeName}) })
	return loop
}

func (sh *Shell) traceParent(key bus.Key) string {
	if command := sh.commands.Get(key); command != nil {
		return command.TraceParent
	}
	return ""
}

func (sh *Shell) busy(key bus.Key) bool {
	if node := sh.nodes.Get(key); node != nil {
		if r := yurt.RecordOf(node); r != nil && r.Change != nil || r.CheckDue(node) && kube.IsNodeReady(node) {
			return true
		}
	}
	return sh.commands.Has(key) ||
		slices.ContainsFunc(sh.jobPods.In(namespace), func(row bus.Row[*corev1.Pod]) bool { return row.Value.Spec.NodeName == key.Name })
}

// Responder answers [wire.Recheck].
func (sh *Shell) Responder() bus.Responder {
	return wire.Recheck.Responder(func(ctx context.Context, q wire.RecheckQuestion) (struct{}, error) {
		return struct{}{}, Edit(ctx, sh.env.Kube, q.Node, Recheck)
	})
}

// Edit changes a Node as it is now, if it is still there.
func Edit(ctx context.Context, c client.Client, name string, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := kube.Find[corev1.Node](ctx, c, bus.Key{Name: name})
		if node == nil {
			return err
		}
		return kube.Change(ctx, c, node, edit)
	})
}

func (sh *Shell) reconcile(ctx context.Context, key bus.Key) (time.Duration, error) {
	v := &view{}
	for range maxActions {
		if err := sh.observe(ctx, key, v); err != nil {
			return 0, err
		}
		if v.node == nil {
			return 0, sh.clear(ctx, v.job)
		}
		var err error
		switch d := decide(v); {
		case d.node != nil:
			err = sh.write(ctx, v, d)
		case d.run != nil:
			sh.stalls.Reset(key)
			if err = sh.env.Kube.Create(ctx, d.run.job(sh.image)); kube.Refusal(err) != nil {
				v.refusal, err = kube.Refusal(err), nil
			}
		case d.clear:
			err = sh.clear(ctx, v.job)
		case d.evict != nil:
			err = sh.evict(ctx, v, d.evict)
		case d.again == 0 && (v.command != nil || v.record.CheckDue(v.node)):
			return 5 * poll, nil // The spec may yet let it begin.
		default:
			return d.again, nil
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("the work on %s does not come to rest", key.Name)
}

func (sh *Shell) write(ctx context.Context, v *view, d decision) error {
	change := func(to *corev1.Node) error {
		return kube.Change(ctx, sh.env.Kube, v.node.DeepCopy(), func(n *corev1.Node) { n.Labels, n.Annotations = to.Labels, to.Annotations })
	}
	err := change(d.node)
	// A webhook that refuses the label may still take the reason.
	if v.record = yurt.RecordOf(v.node); kube.Refusal(err) != nil && v.record != nil && v.record.Change != nil {
		if told := v.wait(kube.Refusal(err)); told.node != nil {
			err = errors.Join(err, change(told.node))
		}
	}
	if err == nil && d.event != nil {
		sh.ended.WithLabelValues(d.event.Reason).Inc()
		sh.env.Log.Info().Str("node", v.node.Name).Str("reason", d.event.Reason).Msg(d.event.Message)
		d.event.Post(ctx, sh.env.Kube, wire.Converter, v.node)
	}
	return err
}

// clear keeps a Job that may still be running until its pods are gone, so that the next cannot run beside it.
func (sh *Shell) clear(ctx context.Context, job *batchv1.Job) error {
	if job == nil {
		return nil
	}
	pods, err := sh.podsOf(ctx, job)
	if err != nil {
		return err
	}
	policy := metav1.DeletePropagationForeground
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { _, found, _ := hostwork.ReportOf(pod); return found }) {
		policy = metav1.DeletePropagationBackground
	}
	return client.IgnoreNotFound(sh.env.Kube.Delete(ctx, job, client.PropagationPolicy(policy), client.Preconditions{UID: &job.UID}))
}

func (sh *Shell) evict(ctx context.Context, v *view, pods []*corev1.Pod) error {
	v.evicted = true
	for _, pod := range pods {
		eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
		switch err := sh.env.Kube.SubResource("eviction").Create(ctx, pod, eviction); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && v.refusal == nil:
			v.refusal = evictionRefused(pod, kube.Shorten(err.Error(), maxMessage))
		}
	}
	return nil
}
