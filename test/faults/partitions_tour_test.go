//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/test/sandbox"
)

// One store goes through all of it, under a writer and a checker that never stop.
func TestPartitionsLoseNothing(t *testing.T) {
	t.Parallel()
	s := shared.Get(t)
	kv := s.KeyValue(t)
	namespace := kv.Namespace
	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, func(t *testing.T) { run(t); kv.Verify(t) }) {
			t.FailNow()
		}
	}
	holdings := func(t *testing.T, pods ...string) (all [][]partitions.Partition) {
		for _, pod := range pods {
			all = append(all, kv.Holdings(t, pod))
		}
		return all
	}
	held := func(member, twin string) events.Request {
		request := events.Swap(namespace, member, twin)
		request.Data.Hold = true
		return request
	}
	// Moves that follow the first placement are over once the members hold no more than they must.
	sandbox.Eventually(t, "the first placement", func(context.Context) error {
		if copies := len(slices.Concat(holdings(t, "kv-0", "kv-1", "kv-2", "kv-3", "kv-4")...)); copies != 12*3 {
			return fmt.Errorf("there are %d copies", copies)
		}
		return nil
	})
	placed := holdings(t, "kv-0", "kv-1", "kv-2", "kv-3", "kv-4")
	twin := s.TwinOf(t, namespace, "kv", "kv-1", "new")

	step("a twin of another member is rejected", func(t *testing.T) {
		require.Contains(t, s.Do(t, events.Swap(namespace, "kv-2", twin), events.Rejected).Message, "logical id")
		require.Empty(t, kv.Holdings(t, twin))
	})

	step("cancel", func(t *testing.T) {
		id := s.Send(t, held("kv-1", twin)).ID
		s.Until(t, namespace, id, sandbox.AtStep(events.StepCopied))
		require.Equal(t, placed[1], kv.Holdings(t, twin))
		s.Do(t, events.Cancel(namespace, id), events.Succeeded)
		s.Follow(t, namespace, id, events.Cancelled, nil)
		require.Empty(t, kv.Holdings(t, twin))
		require.Equal(t, placed, holdings(t, "kv-0", "kv-1", "kv-2", "kv-3", "kv-4"))
	})

	step("a held swap, whose gate names a disabled partition", func(t *testing.T) {
		disabled := placed[1][0].String()
		s.MustRun(t, "kubectl", "-n", namespace, "annotate", "pod", twin, v1alpha1.DisabledAnnotation+"="+disabled)
		id := s.Send(t, held("kv-1", twin)).ID
		s.Until(t, namespace, id, sandbox.AtStep(events.StepCopying))
		sandbox.Eventually(t, "the gate", func(ctx context.Context) error {
			if gate, _ := s.Run(ctx, "handover", "-n", namespace, "complete", id, "--dry-run"); !strings.Contains(gate, disabled+" is disabled on "+twin) {
				return errors.New(gate)
			}
			return nil
		})
		s.MustRun(t, "kubectl", "-n", namespace, "annotate", "pod", twin, v1alpha1.DisabledAnnotation+"-")
		s.Until(t, namespace, id, sandbox.AtStep(events.StepCopied))
		kv.Verify(t)

		s.Do(t, events.Complete(namespace, id), events.Succeeded)
		s.Follow(t, namespace, id, events.Succeeded, nil)
		require.Equal(t, placed, holdings(t, "kv-0", twin, "kv-2", "kv-3", "kv-4"))
		require.Empty(t, kv.Holdings(t, "kv-1"))
	})

	step("swap back", func(t *testing.T) {
		s.Do(t, events.Swap(namespace, twin, "kv-1"), events.Succeeded)
		require.Equal(t, placed, holdings(t, "kv-0", "kv-1", "kv-2", "kv-3", "kv-4"))
		require.Empty(t, kv.Holdings(t, twin))
	})

	step("replace", func(t *testing.T) {
		s.Do(t, events.Replace(namespace, "kv-2"), events.Succeeded)
		require.Equal(t, placed, holdings(t, "kv-0", "kv-1", "kv-2", "kv-3", "kv-4"))
	})

	step("evacuate, evict and restore", func(t *testing.T) {
		s.Do(t, events.Evacuate(namespace, "kv-3"), events.Succeeded)
		require.Empty(t, kv.Holdings(t, "kv-3"))
		sandbox.Eventually(t, "the eviction", func(ctx context.Context) error {
			return s.Clientset.CoreV1().Pods(namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "kv-3"}})
		})
		s.Do(t, events.Restore(namespace, "kv-3"), events.Succeeded)
		require.NotEmpty(t, kv.Holdings(t, "kv-3"))
	})

	step("scale", func(t *testing.T) {
		require.Contains(t, s.Do(t, events.Scale(namespace, "kv", 2), events.Rejected).Message, "resource keys has 3 replicas")
		s.Do(t, events.Scale(namespace, "kv", 3), events.Succeeded)
		require.Len(t, kv.Holdings(t, "kv-0"), 12)
	})
}
