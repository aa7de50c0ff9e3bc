//go:build faults

package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/sandbox"
)

// One cluster goes through all of it, under one writer and one watcher. store-3 and store-4 each have a stream's only copy.
func TestJetStreamSwapsAndReplacesUnderALiveWriter(t *testing.T) {
	t.Parallel()
	w := newWatchedStore(t)
	s, namespace, watcher := w.Sandbox, w.namespace, w.watcher
	awaitEmpty := func(t *testing.T, pod string) {
		sandbox.Eventually(t, pod+" to be seen empty", func(context.Context) error {
			if streams := watcher.Holds(pod); len(streams) > 0 {
				return fmt.Errorf("it has %v", streams)
			}
			return nil
		})
	}

	t.Run("replace", func(t *testing.T) {
		key := client.ObjectKey{Namespace: namespace, Name: "data-store-4"}
		var before, after corev1.PersistentVolumeClaim
		require.NoError(t, s.Client.Get(t.Context(), key, &before))
		op := s.Do(t, events.Replace(namespace, "store-4"), events.Succeeded)
		require.Contains(t, fmt.Sprint(op.Plan.Warnings), "JetStream picks its own destinations")
		require.NotNil(t, op.Latest(events.StepVolumesDeleted, "store-4"), "it was proven empty, and the policy is Delete")
		require.NoError(t, s.Client.Get(t.Context(), key, &after))
		require.NotEqual(t, before.UID, after.UID)
		require.NotEmpty(t, watcher.Holds("store-4"))

		var sets appsv1.StatefulSetList
		require.NoError(t, s.Client.List(t.Context(), &sets, client.InNamespace(namespace)))
		require.Len(t, slices.DeleteFunc(sets.Items, func(set appsv1.StatefulSet) bool { return set.DeletionTimestamp != nil }), 1)
	})

	t.Run("cancel", func(t *testing.T) {
		had := watcher.Holds("store-3")
		twin := s.TwinOf(t, namespace, "store", "store-3", "unwanted")
		id := s.Hold(t, namespace, "store-3", twin)
		s.Do(t, events.Cancel(namespace, id), events.Succeeded)
		s.Follow(t, namespace, id, events.Cancelled, nil)
		require.Equal(t, had, watcher.Holds("store-3"))
		// It is out of the meta group, or what follows would wait for it.
		require.NoError(t, s.Client.Delete(t.Context(), s.StatefulSet(t, namespace, "unwanted")))
	})

	t.Run("held swap", func(t *testing.T) {
		had := watcher.Holds("store-3")
		twin := s.TwinOf(t, namespace, "store", "store-3", "held")
		id := s.Hold(t, namespace, "store-3", twin)
		require.Equal(t, had, watcher.Holds("store-3"))
		require.Empty(t, watcher.Holds(twin))
		s.Do(t, events.Complete(namespace, id), events.Succeeded)
		s.Follow(t, namespace, id, events.Succeeded, nil)
		awaitEmpty(t, "store-3")
		require.NotEmpty(t, watcher.Holds(twin))
	})

	t.Run("swap", func(t *testing.T) {
		require.NotEmpty(t, watcher.Holds("store-0"))
		twin := s.TwinOf(t, namespace, "store", "store-0", "next")
		s.Do(t, events.Swap(namespace, "store-0", twin), events.Succeeded)
		awaitEmpty(t, "store-0")
	})
	w.verify()
}
