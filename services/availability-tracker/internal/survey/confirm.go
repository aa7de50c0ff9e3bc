package survey

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
)

// maxSingleReads is about as many reads of one pod as cost what a list of a hundred does.
const maxSingleReads = 4

// confirm is a hurried list at half the cost. It lists only metadata, and takes a pod from the facts if they
// have the very version that is listed. That is still a live read: a version stands for one state (rule LookBeforeDestroying).
func (s *Surveyor) confirm(ctx context.Context, namespace string, selector labels.Selector) ([]*corev1.Pod, error) {
	var listed metav1.PartialObjectMetadataList
	listed.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	if err := s.lister.listInto(ctx, &listed, namespace, selector, true); err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(listed.Items))
	isAsListed := func(i int) bool {
		return pods[i] != nil && pods[i].UID == listed.Items[i].UID && pods[i].ResourceVersion == listed.Items[i].ResourceVersion
	}
	var reads []func()
	var failed atomic.Bool
	for i := range pods {
		key := bus.Key{Namespace: namespace, Name: listed.Items[i].Name}
		if pods[i] = s.known.Pods.Get(key); !isAsListed(i) {
			reads = append(reads, func() {
				// A later version will not do: a pod that has just become available would count beside the one that it replaced.
				if pods[i], _ = kube.Find[corev1.Pod](ctx, s.env.Kube, key); !isAsListed(i) {
					failed.Store(true)
				}
			})
		}
	}
	if len(reads) <= maxSingleReads {
		if s.env.Together(reads...); !failed.Load() {
			return pods, nil
		}
	}
	return s.lister.list(ctx, namespace, selector, true)
}
