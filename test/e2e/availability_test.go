package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

const shortWindow = 2 * time.Second

func TestAvailability(t *testing.T) {
	t.Parallel()
	inParallel(t, shared.Get(t), map[string]func(*testing.T, *sandbox.Sandbox){
		"no node's clock bends the window":          testSkewedClocks,
		"changes are announced":                     testAvailabilityEvents,
		"the owner gives the window":                testOwnersWindow,
		"the gate holds Ready back, and then opens": testReadinessGate,
	})
}

func testSkewedClocks(t *testing.T, s *sandbox.Sandbox) {
	namespace, started := s.Namespace(t), map[string]time.Time{}
	seen := watchPods(t, s, namespace)
	for name, stamp := range map[string]time.Time{"ahead": time.Now().Add(time.Hour), "behind": time.Now().Add(-time.Hour), "zero": {}} {
		pod := newPuppet(t, s, namespace, name, "2")
		started[name] = time.Now()
		require.NoError(t, startPuppet(t.Context(), s, pod, stamp))
	}
	for len(started) > 0 {
		pod := seen(func(pod *corev1.Pod) bool { return availability(pod).Status == corev1.ConditionTrue })
		require.GreaterOrEqual(t, time.Since(started[pod.Name]), shortWindow, "%s was available early", pod.Name)
		delete(started, pod.Name)
	}
}

func testAvailabilityEvents(t *testing.T, s *sandbox.Sandbox) {
	namespace := s.Namespace(t)
	pod := newPuppet(t, s, namespace, "web", "1")
	start := func() { require.NoError(t, startPuppet(t.Context(), s, pod, time.Now())) }
	annotate := func(change string) func() {
		return func() {
			s.MustRun(t, "kubectl", "annotate", "--overwrite", "-n", namespace, "pod/web", v1alpha1.MinReadySecondsAnnotation+change)
		}
	}
	script := []struct {
		heard string
		then  func()
	}{
		{"true WindowPassed", start},
		{"false Interrupted", func() {}},
		{"true WindowPassed", annotate("=soon")},
		{"false InvalidWindow", annotate("=0")},
		{"true WindowPassed", annotate("-")},
		{"false Untracked", func() {}},
	}
	start()
	ctx := bounded(t)
	require.NoError(t, s.Operations(t).FollowAvailability(ctx, namespace, func(a events.Availability) bool {
		require.Equal(t, fmt.Sprint("web ", pod.UID, " ", script[0].heard), fmt.Sprint(a.Pod, " ", a.UID, " ", a.Available, " ", a.Reason))
		script[0].then()
		script = script[1:]
		return len(script) > 0
	}))

	require.NoError(t, s.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod))
	require.Len(t, pod.Status.Conditions, 1, "only Ready should be left")
	sandbox.Eventually(t, "the warning", func(context.Context) error {
		if warnings := s.MustRun(t, "kubectl", "events", "-n", namespace, "--types=Warning"); !strings.Contains(warnings, `is "soon": write a whole number of seconds`) {
			return errors.New(warnings)
		}
		return nil
	})
}

func testOwnersWindow(t *testing.T, s *sandbox.Sandbox) {
	namespace := s.Example(t, "availability", sandbox.Set("Deployment", int64(2), "spec", "minReadySeconds"))
	s.MustRun(t, "kubectl", "wait", "pods", "--all", "--for=condition=handover.dev/Available", "--timeout=3m", "-n", namespace)
	seen := watchPods(t, s, namespace)
	pod := seen(func(*corev1.Pod) bool { return true })
	require.Contains(t, availability(pod).Message, "for the 2s that Deployment broker asks for")

	crashed := time.Now()
	require.NoError(t, s.SignalPod(t.Context(), namespace, pod.Name, syscall.SIGKILL))
	for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue} {
		seen(func(p *corev1.Pod) bool { return p.Name == pod.Name && availability(p).Status == status })
	}
	require.GreaterOrEqual(t, time.Since(crashed), shortWindow)
}

func testReadinessGate(t *testing.T, s *sandbox.Sandbox) {
	gates := []any{map[string]any{"conditionType": v1alpha1.AvailableGate}}
	namespace := s.Example(t, "availability",
		sandbox.Set("Deployment", int64(0), "spec", "replicas"),
		sandbox.Set("Deployment", int64(0), "spec", "minReadySeconds"),
		sandbox.Set("Deployment", gates, "spec", "template", "spec", "readinessGates"),
		sandbox.Set("AvailabilityBudget", int64(2), "spec", "minReadySeconds"))
	seen, scaled := watchPods(t, s, namespace), time.Now()
	s.MustRun(t, "kubectl", "scale", "deployment/broker", "--replicas=1", "-n", namespace)

	warming := seen(func(pod *corev1.Pod) bool { return availability(pod).Reason == v1alpha1.ReasonWarming })
	require.True(t, holds(warming, corev1.ContainersReady))
	require.False(t, holds(warming, corev1.PodReady))

	s.MustRun(t, "kubectl", "rollout", "status", "deployment/broker", "--timeout=3m", "-n", namespace)
	require.GreaterOrEqual(t, time.Since(scaled), shortWindow)
	require.NoError(t, s.Operations(t).FollowAvailability(bounded(t), namespace, func(a events.Availability) bool {
		require.True(t, a.Available)
		return false
	}))
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// watchPods returns a function that waits for the next version of any pod that matches. The first are the pods as they are.
func watchPods(t *testing.T, s *sandbox.Sandbox, namespace string) func(match func(*corev1.Pod) bool) *corev1.Pod {
	changes, err := s.Clientset.CoreV1().Pods(namespace).Watch(bounded(t), metav1.ListOptions{})
	require.NoError(t, err)
	t.Cleanup(changes.Stop)
	return func(match func(*corev1.Pod) bool) *corev1.Pod {
		t.Helper()
		for {
			pod, ok := (<-changes.ResultChan()).Object.(*corev1.Pod)
			require.True(t, ok, "no pod got there")
			if match(pod) {
				return pod
			}
		}
	}
}

func newPuppet(t *testing.T, s *sandbox.Sandbox, namespace, name, minReadySeconds string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{v1alpha1.MinReadySecondsAnnotation: minReadySeconds}},
		Spec:       corev1.PodSpec{SchedulerName: noScheduler, Containers: []corev1.Container{{Name: "app", Image: "none"}}},
	}
	require.NoError(t, s.Client.Create(t.Context(), pod))
	return pod
}

func holds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}
