package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/kube"
)

// host stands in for a node's files and for the host step, which has a simulation of its own.
type host struct {
	// hasHub stays true from a conversion until its revert.
	hasHub                   bool
	applied                  string
	redirectedAt, bypassedAt time.Time
	// brokenHub means that a conversion rolls back.
	brokenHub bool
}

// hostOrder and hostReport are what the stand-in needs of package hostwork's formats.
type hostOrder struct {
	Action   string `json:"action"`
	Revision string `json:"revision"`
}

type hostReport struct {
	hostOrder
	Format       int       `json:"format"`
	Outcome      string    `json:"outcome"`
	Reason       string    `json:"reason,omitempty"`
	Message      string    `json:"message,omitempty"`
	State        string    `json:"state"`
	Applied      string    `json:"applied,omitempty"`
	RedirectedAt time.Time `json:"redirectedAt,omitzero"`
	BypassedAt   time.Time `json:"bypassedAt,omitzero"`
}

func (w *world) host(node string) *host {
	if w.hosts[node] == nil {
		w.hosts[node] = &host{}
	}
	return w.hosts[node]
}

func (h *host) carryOut(order hostOrder) hostReport {
	report, now := hostReport{hostOrder: order, Format: 1, Outcome: "Done", State: "Plain"}, time.Now().Truncate(time.Second)
	switch {
	case order.Action == "Convert" && h.brokenHub && h.applied != order.Revision:
		report.Outcome, report.Reason, report.Message = "RolledBack", "HubNotReady", "the hub did not come up"
	case order.Action == "Convert":
		if !h.hasHub || !h.bypassedAt.IsZero() {
			h.redirectedAt, h.bypassedAt = now, time.Time{}
		}
		h.hasHub, h.applied = true, order.Revision
	case order.Action == "Bypass" && h.hasHub && h.bypassedAt.IsZero():
		h.bypassedAt = now
	case order.Action == "Revert":
		*h = host{brokenHub: h.brokenHub}
	}
	if h.hasHub {
		report.State, report.Applied, report.RedirectedAt, report.BypassedAt = "Converted", h.applied, h.redirectedAt, h.bypassedAt
	}
	if !h.bypassedAt.IsZero() {
		report.State = "Bypassed"
	}
	return report
}

// runJobs is one round of the Job controller, the garbage collector and the kubelets, for the converter's Jobs.
func (w *world) runJobs() {
	busy := map[string]bool{}
	for _, pod := range w.jobPods() {
		owner := metav1.GetControllerOf(pod)
		busy[string(owner.UID)] = true
		switch job := get[batchv1.Job](w, owner.Name); {
		case !kube.IsNodeReady(get[corev1.Node](w, pod.Spec.NodeName)):
		case job == nil || job.UID != owner.UID || job.DeletionTimestamp != nil:
			w.api.delete(pod)
		case pod.Status.Phase == "":
			edit(w, pod.Name, func(p *corev1.Pod) {
				p.Status.Phase = corev1.PodRunning
				p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "host", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
			})
		case pod.Status.Phase == corev1.PodRunning:
			w.finishJob(job, pod)
		}
	}
	for _, job := range all[batchv1.Job](w) {
		switch {
		case busy[string(job.UID)]:
		case job.DeletionTimestamp != nil:
			edit(w, job.Name, func(j *batchv1.Job) { j.Finalizers = nil })
		case len(job.Status.Conditions) == 0:
			pod := &corev1.Pod{Spec: *job.Spec.Template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
				Namespace: job.Namespace, Name: fmt.Sprint(job.Name, "-", w.api.version), Labels: maps.Clone(job.Spec.Template.Labels),
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
			}}
			pod.Labels[batchv1.ControllerUidLabel] = string(job.UID)
			w.api.create(pod)
		}
	}
}

func (w *world) jobPods() []*corev1.Pod {
	return slices.DeleteFunc(all[corev1.Pod](w), func(pod *corev1.Pod) bool { return pod.Labels[batchv1.ControllerUidLabel] == "" })
}

func (w *world) finishJob(job *batchv1.Job, pod *corev1.Pod) {
	var order hostOrder
	if err := json.Unmarshal([]byte(pod.Spec.Containers[0].Env[0].Value), &order); err != nil {
		w.fail(fmt.Errorf("the order of %s: %w", job.Name, err))
	}
	report, _ := json.Marshal(w.host(pod.Spec.NodeName).carryOut(order)) // No field can fail.
	edit(w, pod.Name, func(p *corev1.Pod) {
		p.Status.Phase = corev1.PodSucceeded
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(report)}}
	})
	edit(w, job.Name, func(j *batchv1.Job) {
		j.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	})
}
