//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

const coordinator = "swap-coordinator"

// A short lease keeps these quick, since each kill of a member is waited out.
var shortLease = sandbox.Set("DataCluster", int64(3), "spec", "driver", "partitions", "leaseSeconds")

func TestPartitionsOutliveTheCoordinator(t *testing.T) {
	s := shared.Get(t)
	kv := s.KeyValue(t, shortLease)
	for _, request := range []events.Request{
		events.Swap(kv.Namespace, "kv-1", s.TwinOf(t, kv.Namespace, "kv", "kv-1", "new")),
		events.Replace(kv.Namespace, "kv-2"),
	} {
		s.AtEachStep(t, kv.Namespace, s.Send(t, request).ID, events.Succeeded, s.KillService(t, coordinator))
		kv.Verify(t)
	}
}

// A swap is over in a moment, so each phase is held open for the kill: by a disabled partition, by --hold, and by maintenance.
func TestPartitionsOutliveAKillInEachPhaseOfASwap(t *testing.T) {
	s := shared.Get(t)
	kv := s.KeyValue(t, shortLease)
	annotate := func(t *testing.T, object, annotation string) {
		s.MustRun(t, "kubectl", "-n", kv.Namespace, "annotate", object, annotation)
	}
	// Each victim has a swap of its own, since a pod that is killed too often is left to back off.
	for i, victim := range []string{"twin", "source", coordinator} {
		t.Run(victim, func(t *testing.T) {
			source := fmt.Sprint("kv-", i)
			twin, had := s.TwinOf(t, kv.Namespace, "kv", source, fmt.Sprint("new-", i)), kv.Holdings(t, source)
			request := events.Swap(kv.Namespace, source, twin)
			request.Data.Hold = true
			annotate(t, "pod/"+twin, v1alpha1.DisabledAnnotation+"="+had[0].String())
			id := s.Send(t, request).ID
			killAt := func(step events.StepName) {
				reached := s.Until(t, kv.Namespace, id, sandbox.AtStep(step))
				if victim == coordinator {
					s.KillService(t, coordinator)(reached)
					return
				}
				pod := map[string]string{"source": source, "twin": twin}[victim]
				kv.Holdings(t, pod) // It runs again.
				require.NoError(t, s.SignalPod(t.Context(), kv.Namespace, pod, syscall.SIGKILL))
			}

			killAt(events.StepCopying)
			annotate(t, "pod/"+twin, v1alpha1.DisabledAnnotation+"-")
			killAt(events.StepCopied)
			kv.Verify(t)
			annotate(t, "datacluster/kv", v1alpha1.MaintenanceAnnotation+"=true")
			s.Send(t, events.Complete(kv.Namespace, id))
			killAt(events.StepCommitted)
			annotate(t, "datacluster/kv", v1alpha1.MaintenanceAnnotation+"-")
			s.Follow(t, kv.Namespace, id, events.Succeeded, nil)
			require.Equal(t, had, kv.Holdings(t, twin))
			kv.Verify(t)
		})
	}
}

func TestPartitionsOutliveKillsInAReplacement(t *testing.T) {
	s := shared.Get(t)
	kv := s.KeyValue(t, shortLease)
	for i, victim := range []string{"twin", "source"} {
		id := s.Send(t, events.Replace(kv.Namespace, fmt.Sprint("kv-", i))).ID
		kills := 0
		s.Follow(t, kv.Namespace, id, events.Succeeded, func(p events.Progress) {
			mark := s.DataCluster(t, kv.Namespace, "kv").Status.Operation
			if p.Step == nil || !slices.Contains([]events.StepName{events.StepCopying, events.StepCopied, events.StepCommitted}, p.Step.Name) || !mark.Active() {
				return
			}
			// One that does not run just now has been killed already, or not been made yet.
			pod := map[string]string{"source": mark.Swap.Source, "twin": mark.Swap.Twin}[victim]
			if s.SignalPod(t.Context(), kv.Namespace, pod, syscall.SIGKILL) == nil {
				t.Logf("killed the %s, %s", victim, pod)
				kills++
			}
		})
		require.GreaterOrEqual(t, kills, 2)
		kv.Verify(t)
	}
}

func TestPartitionsSwapOutASourceThatNeverAnswersAgain(t *testing.T) {
	s := shared.Get(t)
	kv := s.KeyValue(t, shortLease)
	twin := s.TwinOf(t, kv.Namespace, "kv", "kv-1", "new")
	had := kv.Holdings(t, "kv-1")
	require.NoError(t, s.SignalPod(t.Context(), kv.Namespace, "kv-1", syscall.SIGSTOP))
	kv.Verify(t)
	s.Do(t, events.Swap(kv.Namespace, "kv-1", twin), events.Succeeded)
	require.Equal(t, had, kv.Holdings(t, twin))
	kv.Verify(t)

	// It wakes up believing that it leads.
	require.NoError(t, s.SignalPod(t.Context(), kv.Namespace, "kv-1", syscall.SIGCONT))
	sandbox.Eventually(t, "kv-1 to drop its copies", func(context.Context) error {
		if held := kv.Holdings(t, "kv-1"); len(held) > 0 {
			return fmt.Errorf("it has %s", held)
		}
		return nil
	})
	kv.Verify(t)
}

func TestPartitionsOutliveAPausedCoordinator(t *testing.T) {
	s := sandbox.New(t, sandbox.Options{Replicas: 2})
	kv := s.KeyValue(t, shortLease)
	// One of the two is in control. While it is paused, the other gives a member's leaderships away.
	for i, replica := range []string{coordinator + "-1", coordinator + "-2"} {
		member := fmt.Sprint("kv-", i)
		require.NoError(t, s.Pause(t.Context(), replica))
		require.NoError(t, s.SignalPod(t.Context(), kv.Namespace, member, syscall.SIGSTOP))
		kv.Verify(t)
		require.NoError(t, errors.Join(s.Resume(t.Context(), replica), s.SignalPod(t.Context(), kv.Namespace, member, syscall.SIGCONT)))
		kv.Verify(t)
	}
}

func TestPartitionsOutliveTheBusInAHeldSwap(t *testing.T) {
	s := shared.Get(t)
	kv := s.KeyValue(t, shortLease)
	had := kv.Holdings(t, "kv-1")
	request := events.Swap(kv.Namespace, "kv-1", s.TwinOf(t, kv.Namespace, "kv", "kv-1", "new"))
	request.Data.Hold = true
	id := s.Send(t, request).ID
	s.Until(t, kv.Namespace, id, sandbox.AtStep(events.StepCopied))

	kv.AllowOutage() // Replicas are offline while the record is rebuilt from them.
	require.NoError(t, s.Wipe(t.Context(), sandbox.NATS))
	require.NoError(t, s.AwaitReady(t.Context()))
	kv.Verify(t)
	sandbox.Eventually(t, "the swap's record", func(ctx context.Context) error {
		_, err := s.Operations(t).Get(ctx, kv.Namespace, id)
		return err
	})
	s.Send(t, events.Complete(kv.Namespace, id))
	s.Follow(t, kv.Namespace, id, events.Succeeded, nil)
	require.Equal(t, had, kv.Holdings(t, request.Data.In))
	kv.Verify(t)
}
