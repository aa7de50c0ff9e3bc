//go:build realnodes

package cluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

// watchServing makes a Service that selects an example's serving members, and records every version of its
// EndpointSlices and of the DataCluster. The function that it returns requires that so many new pods were listed,
// each only after the commit that gave it its logical id. Both are in one etcd, so their versions tell which came first.
func watchServing(t *testing.T, s *sandbox.Sandbox, namespace, example string) (requireNoEarlyTwin func(twins int)) {
	require.NoError(t, s.Client.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "serving"},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": example, v1alpha1.ServingLabel: "true"}, Ports: []corev1.ServicePort{{Port: 1}},
		},
	}))
	var pods corev1.PodList
	require.NoError(t, s.Client.List(t.Context(), &pods, client.InNamespace(namespace)))
	seen := map[types.UID]bool{}
	for _, pod := range pods.Items {
		seen[pod.UID] = true
	}
	clusters := record[*v1alpha1.DataCluster](t, s, &v1alpha1.DataClusterList{}, client.InNamespace(namespace))
	endpoints := record[*discoveryv1.EndpointSlice](t, s, &discoveryv1.EndpointSliceList{},
		client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: "serving"})

	return func(twins int) {
		t.Helper()
		sandbox.Eventually(t, "every twin to have been listed", func(context.Context) error {
			listed := map[types.UID]bool{}
			for _, slice := range endpoints() {
				for _, endpoint := range slice.Endpoints {
					if pod := endpoint.TargetRef; !seen[pod.UID] && !listed[pod.UID] {
						listed[pod.UID] = true
						before := slices.DeleteFunc(clusters(), func(c *v1alpha1.DataCluster) bool { return version(t, c) > version(t, slice) })
						require.True(t, holdsItsID(before[len(before)-1], pod.Name), "%s was listed at version %s, before its commit", pod.Name, slice.ResourceVersion)
					}
				}
			}
			if len(listed) != twins {
				return fmt.Errorf("%d of %d were", len(listed), twins)
			}
			return nil
		})
	}
}

// holdsItsID reads the slots. A pod of the StatefulSet needs none, unless another pod claims its name.
func holdsItsID(cluster *v1alpha1.DataCluster, pod string) bool {
	for _, slot := range cluster.Status.Slots {
		if slot.Member == pod || slot.LogicalID == pod {
			return slot.Member == pod
		}
	}
	_, err := strconv.Atoi(strings.TrimPrefix(pod, cluster.Spec.StatefulSet+"-"))
	return err == nil
}

func version(t *testing.T, object metav1.Object) int {
	number, err := strconv.Atoi(object.GetResourceVersion())
	require.NoError(t, err)
	return number
}

// record watches objects until the test ends. The function that it returns gives every version so far, in order.
func record[T client.Object](t *testing.T, s *sandbox.Sandbox, list client.ObjectList, options ...client.ListOption) func() []T {
	watch, err := s.Client.Watch(t.Context(), list, options...)
	require.NoError(t, err)
	var mu sync.Mutex
	var versions []T
	go func() {
		for event := range watch.ResultChan() {
			if object, ok := event.Object.(T); ok {
				mu.Lock()
				versions = append(versions, object)
				mu.Unlock()
			}
		}
	}()
	return func() []T {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(versions)
	}
}
