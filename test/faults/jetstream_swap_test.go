//go:build faults

package faults

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/sandbox"
)

// watchedStore is the jetstream example under a live writer and a watcher. store-3 and store-4 each have a stream's only copy.
type watchedStore struct {
	*sandbox.Sandbox
	namespace string
	watcher   *streamload.Watcher
	verify    func() []streamload.Count
}

func newWatchedStore(t *testing.T) watchedStore {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream")
	verify := streamload.Live(t, s, namespace, load)
	return watchedStore{s, namespace, streamload.Watch(t, s, namespace), verify}
}

func (w watchedStore) swap(t *testing.T, member, twinSet string, hold bool) string {
	twin := w.TwinOf(t, w.namespace, "store", member, twinSet)
	if hold {
		return w.Hold(t, w.namespace, member, twin)
	}
	return w.Send(t, events.Swap(w.namespace, member, twin)).ID
}

// lose is kill -9 of a member whose pod cannot come back: its volume is on a node that is cordoned until restore is called.
func (w watchedStore) lose(t *testing.T, member string) (restore func()) {
	var pod corev1.Pod
	require.NoError(t, w.Client.Get(t.Context(), client.ObjectKey{Namespace: w.namespace, Name: member}, &pod))
	// A sandbox's volume follows its pod, which would simply start on another node.
	volume := w.MustRun(t, "kubectl", "get", "pvc", "data-"+member, "-n", w.namespace, "-o=jsonpath={.spec.volumeName}")
	w.MustRun(t, "kubectl", "patch", "pv", volume, "--type=merge", "-p", fmt.Sprintf(
		`{"spec":{"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":%q,"operator":"In","values":[%q]}]}]}}}}`, corev1.LabelHostname, pod.Spec.NodeName))
	w.MustRun(t, "kubectl", "cordon", pod.Spec.NodeName)
	restore = func() {
		_, err := w.Run(context.Background(), "kubectl", "uncordon", pod.Spec.NodeName)
		require.NoError(t, err)
	}
	t.Cleanup(restore)
	w.watcher.Killed(member)
	require.NoError(t, w.SignalPod(t.Context(), w.namespace, member, syscall.SIGKILL))
	require.NoError(t, w.Client.Delete(t.Context(), &pod))
	return restore
}

func TestJetStreamSwapsSurviveAKilledService(t *testing.T) {
	w := newWatchedStore(t)
	for service, member := range map[string]string{"swap-coordinator": "store-3", "blacklist-syncer": "store-4"} {
		t.Run(service, func(t *testing.T) {
			for _, send := range []func() string{
				func() string { return w.Send(t, events.Replace(w.namespace, member)).ID },
				func() string { return w.swap(t, member, "for-"+service, false) },
			} {
				id := send()
				w.AtEachStep(t, w.namespace, id, events.Succeeded, w.KillService(t, service))
				require.NoError(t, w.Start(t.Context(), service))
				w.RequireEndedOnce(t, w.namespace, id)
			}
		})
	}
	w.verify()
}

func TestJetStreamSwapsSurviveAKilledTwin(t *testing.T) {
	w := newWatchedStore(t)
	t.Run("swap", func(t *testing.T) {
		id := w.swap(t, "store-3", "next", false)
		w.AtEachStep(t, w.namespace, id, events.Succeeded, w.KillTwin(t, w.namespace, "store", events.StepCopied, events.StepCommitted, events.StepEmptied))
	})
	t.Run("replace", func(t *testing.T) {
		id := w.Send(t, events.Replace(w.namespace, "store-4")).ID
		w.AtEachStep(t, w.namespace, id, events.Succeeded, w.KillTwin(t, w.namespace, "store", events.StepCommitted, events.StepStopped))
	})
	t.Run("lost while held", func(t *testing.T) {
		id := w.swap(t, "store-1", "lost", true)
		w.lose(t, "lost-0")
		w.Do(t, events.Cancel(w.namespace, id), events.Succeeded)
		w.Follow(t, w.namespace, id, events.Cancelled, nil)
	})
	w.verify()
}

func TestJetStreamSwapsOutliveTheirSource(t *testing.T) {
	// Each has a cluster of its own, in which store-1 has replicated streams only.
	for name, swap := range map[string]func(t *testing.T, w watchedStore) (id string){
		"lost before the swap": func(t *testing.T, w watchedStore) string {
			twin := w.TwinOf(t, w.namespace, "store", "store-1", "next")
			w.lose(t, "store-1")
			return w.Send(t, events.Swap(w.namespace, "store-1", twin)).ID
		},
		"lost while held": func(t *testing.T, w watchedStore) string {
			id := w.swap(t, "store-1", "next", true)
			w.lose(t, "store-1")
			w.Send(t, events.Complete(w.namespace, id))
			return id
		},
		"lost at the commit": func(t *testing.T, w watchedStore) string {
			id := w.swap(t, "store-1", "next", false)
			w.Until(t, w.namespace, id, sandbox.AtStep(events.StepPointOfNoReturn))
			w.lose(t, "store-1")
			return id
		},
		"lost in a replacement": func(t *testing.T, w watchedStore) string {
			id := w.Send(t, events.Replace(w.namespace, "store-1")).ID
			w.Until(t, w.namespace, id, sandbox.AtStep(events.StepPointOfNoReturn))
			w.lose(t, "store-1")
			return id
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatchedStore(t)
			require.NotEmpty(t, w.watcher.Holds("store-1"))
			w.Follow(t, w.namespace, swap(t, w), events.Succeeded, nil)
			w.verify()
		})
	}
}

func TestJetStreamSwapWaitsForASourceWithASoleCopy(t *testing.T) {
	w := newWatchedStore(t)
	id := w.swap(t, "store-3", "next", true)
	restore := w.lose(t, "store-3")
	w.Send(t, events.Complete(w.namespace, id))
	require.Contains(t, w.Until(t, w.namespace, id, sandbox.WaitingFor("SoleCopyDown")).Message, "the only copy of stream $G/audit is on store-3, which is down")
	op, err := w.Operations(t).Get(t.Context(), w.namespace, id)
	require.NoError(t, err)
	require.False(t, slices.ContainsFunc(op.Events, sandbox.AtStep(events.StepPointOfNoReturn)))

	restore()
	w.Follow(t, w.namespace, id, events.Succeeded, nil)
	w.verify()
}
