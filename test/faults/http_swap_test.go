//go:build faults

package faults

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestAHeldSwapCommitsOnlyThroughItsGate(t *testing.T) {
	t.Parallel()
	b := newBlobs(t, shared.Get(t))
	verify := b.FillBlobs(t, b.namespace)
	twin := b.TwinOf(t, b.namespace, b.name, "http-2", "new", func(template *corev1.PodTemplateSpec) {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, v1alpha1.CapacityAnnotation, "DISK=50")
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, v1alpha1.ZoneKey, "elsewhere")
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, v1alpha1.MinReadySecondsAnnotation, "3600")
		metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.ServingLabel, "true")
	})
	b.awaitServing("http-0", "http-1", "http-2")

	refusal := b.rejected("swap", "http-2", "--in", twin)
	require.Regexp(t, `new-0 is no twin of http-2: its fault zone is elsewhere, not \S+; its capacity is DISK=50, not unset`, refusal)
	require.Contains(t, refusal, "handover evacuate http-2")
	require.Contains(t, b.rejected("swap", "http-1", "--in", twin), "its logical id is http-2, not http-1")
	require.Contains(t, b.rejected("swap", "http-2", "--in", "nobody-0"), "has no pod nobody-0 among its members")
	b.kubectl("annotate", "pod", twin, v1alpha1.CapacityAnnotation+"-", v1alpha1.ZoneKey+"-")

	// The twin cannot be Available for an hour, so this one runs into its deadline.
	require.Contains(t, b.rejected("swap", "http-2", "--in", twin, "--deadline", "1s"), "deadline of 1s")
	b.handover("swap", "http-2", "--in", twin, "--hold", "--id", "trial", "--wait=false")
	b.awaitWaiting("trial", "TwinNotAvailable")
	require.Contains(t, b.handover("complete", "trial", "--dry-run"), "pod new-0 has not been ready for its whole window")

	b.kubectl("annotate", "pod", twin, v1alpha1.MinReadySecondsAnnotation+"-")
	b.awaitWaiting("trial", "Held")
	require.Contains(t, b.handover("complete", "trial", "--dry-run"), "the gate is open")
	b.handover("swap", "http-2", "--in", twin, "--id", "second", "--wait=false")
	b.awaitWaiting("second", "Queued")
	b.awaitServing("http-0", "http-1", "http-2")

	b.handover("complete", "trial")
	b.handover("complete", "trial")
	require.Contains(t, b.rejected("cancel", "trial"), "trial")
	op := b.Follow(t, b.namespace, "trial", events.Succeeded, nil)
	require.Less(t, op.Latest(events.StepPermitted, "http-2").Number, op.Latest(events.StepCommitted, twin).Number)
	require.Equal(t, "MemberIdle", b.Follow(t, b.namespace, "second", events.Rejected, nil).Blocker.Reason)
	b.awaitServing("http-0", "http-1", twin)
	b.awaitReady()
	verify()

	// The old member stays out, also in a new pod, until it is swapped back.
	b.kubectl("delete", "pod", "http-2")
	b.kubectl("rollout", "status", "statefulset/http")
	require.Contains(t, b.rejected("restore", "http-2"), "handover swap MEMBER --in http-2")
	b.kubectl("annotate", "pod", "http-2", v1alpha1.ZoneKey+"="+b.pod(twin).Spec.NodeSelector[corev1.LabelTopologyZone])
	b.handover("swap", twin, "--in", "http-2")
	b.awaitServing("http-0", "http-1", "http-2")
	b.kubectl("delete", "statefulset", "new")
	sandbox.Eventually(t, "the last marks to go", func(context.Context) error {
		if c := b.DataCluster(t, b.namespace, b.name); len(c.Status.Intent.Members)+len(c.Status.Slots)+len(c.Finalizers) > 0 {
			return fmt.Errorf("left are %v, %v and %v", c.Status.Intent.Members, c.Status.Slots, c.Finalizers)
		}
		return nil
	})
	verify()
}
