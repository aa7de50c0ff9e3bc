package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

var key = bus.Key{Namespace: "demo", Name: "store-0"}

func pod(version, ip string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, UID: "first", ResourceVersion: version,
			Labels:      map[string]string{v1alpha1.ClusterLabel: "store"},
			Annotations: map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "hunter2"},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Args: []string{"hunter2"}, Env: []corev1.EnvVar{{Value: "hunter2"}}}}},
		Status: corev1.PodStatus{PodIP: ip},
	}
}

// frozen is an informer whose cache holds what a test puts there, however old.
type frozen struct {
	cache.SharedInformer
	store cache.Store
}

func (frozen) HasSynced() bool         { return true }
func (f frozen) GetStore() cache.Store { return f.store }

func TestAFactNeverGoesBackInTime(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn := b.Service("watcher")
		// report runs a replica whose cache has one version of the pod while Kubernetes has another, and returns the address on the bus.
		report := func(cached, live *corev1.Pod, mirrorIsCurrent bool, deleted ...types.UID) string {
			informer := frozen{store: cache.NewStore(cache.MetaNamespaceKeyFunc)}
			if cached != nil {
				require.NoError(t, informer.store.Add(cached))
			}
			var objects []client.Object
			if live != nil {
				objects = append(objects, live)
			}
			clock := clocktesting.NewFakeClock(time.Now())
			r := &reporter[corev1.Pod, *corev1.Pod]{
				env:  service.Env{Bus: conn, Clock: clock, Kube: fake.NewClientBuilder().WithObjects(objects...).Build()},
				kind: facts.Pods, informer: informer, stored: facts.Pods.Table(),
			}
			for _, uid := range deleted {
				r.deleted.Store(key, uid)
			}
			stored, err := conn.Last(t.Context(), facts.Pods.Subject(key))
			require.NoError(t, err)
			if mirrorIsCurrent && stored.Msg != nil {
				require.NoError(t, r.stored.Apply(stored))
			}
			for again := lagPatience; again > 0; clock.Step(again) {
				again, err = r.reconcile(t.Context(), key)
				require.NoError(t, err)
			}

			stored, err = conn.Last(t.Context(), facts.Pods.Subject(key))
			require.NoError(t, err)
			require.NotContains(t, string(stored.Msg.Data), "hunter2", "rule StayInNamespace: no secret reaches the bus")
			fact, _, err := facts.Pods.Last(t.Context(), conn, key)
			require.NoError(t, err)
			if fact == nil {
				return "gone"
			}
			return fact.Status.PodIP
		}
		old, current := pod("9", "old"), pod("10", "current")

		require.Equal(t, "current", report(current, current, true))
		require.Equal(t, "current", report(old, current, true), "a replica whose cache is behind")
		require.Equal(t, "current", report(old, current, false), "one whose mirror is behind too")
		require.Equal(t, "current", report(nil, current, true), "one that has not seen the pod yet")
		require.Equal(t, "old", report(old, old, true), "after a restore of etcd, lower versions are the truth")
		require.Equal(t, "gone", report(nil, nil, true))
		require.Equal(t, "gone", report(current, nil, true), "one that has not seen the deletion yet")

		require.Equal(t, "current", report(current, current, true))
		require.Equal(t, "current", report(nil, current, true, "earlier"), "one that has just seen an earlier pod of the name go")
		require.Equal(t, "gone", report(nil, current, true, current.UID), "a deletion that was seen needs no live read")
	})
}
