package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	// namespace admits privileged pods, and holds none of Handover's credentials.
	namespace      = metav1.NamespaceSystem
	stepAnnotation = "handover.dev/step"
	attempts       = 4
	// leftover is how long a Job stays that no converter is there to delete.
	leftover = time.Hour
)

// jobLabels are on each Job and its pods.
var jobLabels = map[string]string{v1alpha1.OwnedLabel: "true", "app.kubernetes.io/component": hostwork.Command}

// Image is Handover's own, and how it and OpenYurt's are pulled.
type Image struct {
	Name        string
	PullPolicy  corev1.PullPolicy
	PullSecrets []string
}

// Secrets returns the pull secrets as a pod names them.
func (i Image) Secrets() (secrets []corev1.LocalObjectReference) {
	for _, name := range i.PullSecrets {
		secrets = append(secrets, corev1.LocalObjectReference{Name: name})
	}
	return secrets
}

// work is an order, and a name that tells its Job from the node's earlier ones.
type work struct {
	step  string
	order hostwork.Order
}

// jobKey leaves room for the suffix of a pod's name, however long the node's is.
func jobKey(node string) client.ObjectKey {
	readable := strings.ReplaceAll(node, ".", "-")
	return client.ObjectKey{Namespace: namespace, Name: fmt.Sprintf("handover-yurt-%.30s-%.5x", readable, sha256.Sum256([]byte(node)))}
}

func (w work) job(image Image) *batchv1.Job {
	pod := hostwork.Pod(w.order, image.Name, image.PullPolicy)
	pod.ImagePullSecrets = image.Secrets()
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: jobKey(w.order.Node).Name, Labels: jobLabels, Annotations: map[string]string{stepAnnotation: w.step},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(attempts - 1)),
			ActiveDeadlineSeconds:   new(int64((w.order.Longest() + w.order.Patience()) / time.Second)),
			TTLSecondsAfterFinished: new(int32(leftover / time.Second)),
			PodReplacementPolicy:    new(batchv1.Failed),
			Template:                corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: jobLabels}, Spec: pod},
		},
	}
}

func stepOf(job *batchv1.Job) string { return job.Annotations[stepAnnotation] }

func isJobPod(pod *corev1.Pod) bool {
	return pod.Namespace == namespace && pod.Labels[v1alpha1.OwnedLabel] == "true" && pod.Labels["app.kubernetes.io/component"] == hostwork.Command
}

// outcome is what a Job has come to: a report, a failure without one, or neither yet.
type outcome struct {
	report           *hostwork.Report
	failure, waiting *events.Blocker
	// lost means that the report went with its pod. The same order gives it again.
	lost bool
}

func outcomeOf(v *view) outcome {
	for _, pod := range v.jobPods {
		if report, found, err := hostwork.ReportOf(pod); found {
			return outcome{report: &report}
		} else if err != nil {
			return outcome{failure: &events.Blocker{Reason: "NoReport", Message: kube.Shorten(err.Error(), maxMessage)}}
		}
	}
	obstacle := obstacleOf(v.jobPods)
	silent := events.Blocker{
		Reason: "NodeSilent", Rule: events.ComeBackOrRollBack, Message: "it stopped being Ready during its change, and restores itself unless that succeeds",
		Remedy: "if it stays so, run on the node: journalctl -u handover-rollback -u kubelet",
	}
	switch failed, ready := condition(v.job, batchv1.JobFailureTarget, batchv1.JobFailed), kube.IsNodeReady(v.node); {
	case failed != nil && !ready:
		return outcome{failure: &silent}
	case failed != nil:
		return outcome{failure: &events.Blocker{Reason: "JobFailed", Message: "its Job left no report: " + cmp.Or(obstacle, failed.Message)}}
	case len(v.jobPods) == 0 && condition(v.job, batchv1.JobComplete) != nil:
		return outcome{lost: true}
	case !ready:
		return outcome{waiting: &silent}
	case v.overdue:
		const noCause = "no pod of it has run; an admission policy or a quota in kube-system may refuse privileged pods"
		return outcome{failure: &events.Blocker{Reason: "CannotStart", Message: "its Job did not start in time: " + cmp.Or(obstacle, noCause)}}
	case obstacle != "":
		return outcome{waiting: &events.Blocker{Reason: "JobHeldUp", Message: "its Job is held up: " + obstacle, Remedy: lookAt(v.job)}}
	}
	return outcome{}
}

func lookAt(job *batchv1.Job) string {
	return fmt.Sprintf("look at it with: kubectl -n %s describe job %s", namespace, job.Name)
}

func condition(job *batchv1.Job, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(kinds, c.Type) {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// obstacleOf says why a container cannot start, or how it failed. A pull's two reasons take turns, and get one wording.
func obstacleOf(pods []*corev1.Pod) string {
	for _, pod := range pods {
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			switch waiting, end := c.State.Waiting, c.State.Terminated; {
			case waiting != nil && strings.Contains(waiting.Reason, "Image"):
				return "the node cannot pull " + c.Image
			case waiting != nil && waiting.Message != "":
				return kube.Shorten(fmt.Sprintf("container %s: %s", c.Name, waiting.Message), maxMessage)
			case end != nil && end.ExitCode != 0:
				return kube.Shorten(strings.TrimSpace(fmt.Sprintf("container %s ended with status %d %s", c.Name, end.ExitCode, end.Message)), maxMessage)
			}
		}
		if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
			return kube.Shorten(pod.Status.Message, maxMessage)
		}
	}
	return ""
}

func hasStarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil || c.State.Terminated != nil })
}

// DeleteJobs deletes the Jobs of all nodes.
func DeleteJobs(ctx context.Context, c client.Writer) error {
	return c.DeleteAllOf(ctx, &batchv1.Job{}, client.InNamespace(namespace), client.MatchingLabels(jobLabels), client.PropagationPolicy(metav1.DeletePropagationBackground))
}
