package sandbox

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// TwinOf brings a twin for a member as a user would: a StatefulSet of one, with the given name, from the
// member's own template and in its zone. It returns the pod's name once that is ready and Handover has seen it.
func (s *Sandbox) TwinOf(t testing.TB, namespace, dataCluster, member, name string, edits ...func(*corev1.PodTemplateSpec)) string {
	t.Helper()
	var pod corev1.Pod
	var node corev1.Node
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: member}, &pod))
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Name: pod.Spec.NodeName}, &node))
	logicalID := member
	if declared := pod.Annotations[v1alpha1.LogicalIDKey]; declared != "" {
		logicalID = declared
	}

	spec := s.StatefulSet(t, namespace, s.DataCluster(t, namespace, dataCluster).Spec.StatefulSet).Spec
	spec.Replicas, spec.Selector = new(int32(1)), &metav1.LabelSelector{MatchLabels: map[string]string{"twin": name}}
	spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: node.Labels[corev1.LabelTopologyZone]}
	metav1.SetMetaDataLabel(&spec.Template.ObjectMeta, "twin", name)
	metav1.SetMetaDataLabel(&spec.Template.ObjectMeta, v1alpha1.ClusterLabel, dataCluster)
	metav1.SetMetaDataAnnotation(&spec.Template.ObjectMeta, v1alpha1.LogicalIDKey, logicalID)
	for _, edit := range edits {
		edit(&spec.Template)
	}
	require.NoError(t, s.Client.Create(t.Context(), &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}))

	Eventually(t, "the twin "+name, func(context.Context) error {
		if s.StatefulSet(t, namespace, name).Status.ReadyReplicas == 0 {
			return errors.New("it is not ready")
		}
		if len(s.DataCluster(t, namespace, dataCluster).Status.Slots) == 0 {
			return errors.New("the DataCluster has no slot for it")
		}
		return nil
	})
	return name + "-0"
}

// Hold starts a swap with --hold, and returns its id once only the hold stands against its commit.
func (s *Sandbox) Hold(t testing.TB, namespace, member, twin string) string {
	t.Helper()
	request := events.Swap(namespace, member, twin)
	request.Data.Hold = true
	id := s.Send(t, request).ID
	s.Until(t, namespace, id, WaitingFor("Held"))
	return id
}

// WaitingFor matches the event that an operation waits for the given reason.
func WaitingFor(reason string) func(events.Progress) bool {
	return func(p events.Progress) bool { return p.Kind == events.Waiting && p.Blocker.Reason == reason }
}

// AtEachStep follows an operation to the given end, and calls hit whenever it has got further, which must be
// at least twice. Steps that follow each other within milliseconds share a call, which is given the latest.
func (s *Sandbox) AtEachStep(t testing.TB, namespace, id string, want events.Kind, hit func(events.Progress)) *events.Operation {
	t.Helper()
	operations := s.Operations(t)
	hits, reached := 0, 0
	op := s.Follow(t, namespace, id, want, func(p events.Progress) {
		// Waiting is what a hit causes, so to hit for that too would never end.
		if p.Number <= reached || p.Kind == events.Waiting {
			return
		}
		now, err := operations.Get(t.Context(), namespace, id)
		require.NoError(t, err)
		if reached = len(now.Events); now.Ended() {
			return
		}
		steps := slices.DeleteFunc(now.Events, func(p events.Progress) bool { return p.Kind == events.Waiting })
		hit(steps[len(steps)-1])
		hits++
	})
	require.GreaterOrEqual(t, hits, 2, "the operation ended before it could be hit")
	return op
}

// KillService is a hit for AtEachStep: kill -9 of a service, which starts again at once.
func (s *Sandbox) KillService(t testing.TB, service string) func(events.Progress) {
	return func(p events.Progress) {
		t.Logf("killing %s after event %d", service, p.Number)
		require.NoError(t, s.Kill(t.Context(), service))
		require.NoError(t, s.Launch(t.Context(), service))
	}
}

// KillTwin is a hit for AtEachStep: kill -9 of whichever pod is the twin just then, once after each of the named steps.
// Its node starts it again, with a back-off that grows, so name few.
func (s *Sandbox) KillTwin(t testing.TB, namespace, dataCluster string, after ...events.StepName) func(events.Progress) {
	operations := s.Operations(t)
	done, kills := 0, 0
	t.Cleanup(func() { require.Positive(t, kills, "the twin was never killed") })
	return func(events.Progress) {
		mark := s.DataCluster(t, namespace, dataCluster).Status.Operation
		if !mark.Active() || mark.Swap == nil {
			return
		}
		op, err := operations.Get(t.Context(), namespace, mark.ID)
		require.NoError(t, err)
		due := slices.ContainsFunc(op.Events[min(done, len(op.Events)):], func(p events.Progress) bool { return p.Step != nil && slices.Contains(after, p.Step.Name) })
		// A twin that does not run yet is killed at a later step.
		if due && s.SignalPod(t.Context(), namespace, mark.Swap.Twin, syscall.SIGKILL) == nil {
			t.Logf("killed %s after event %d", mark.Swap.Twin, len(op.Events))
			done, kills = len(op.Events), kills+1
		}
	}
}
