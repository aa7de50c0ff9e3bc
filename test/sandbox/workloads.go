package sandbox

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/internal/examples"
	"github.com/handover-dev/handover/test/internal/manifests"
)

// An Edit changes an object of an example before it is applied, and says whether to apply it at all.
type Edit func(object *unstructured.Unstructured) (keep bool)

// Unmanaged is the Edit that leaves out the DataClusters.
func Unmanaged(object *unstructured.Unstructured) bool { return object.GetKind() != "DataCluster" }

// Set is the Edit that sets a field of every object of a kind: Set("StatefulSet", int64(3), "spec", "replicas").
// It panics unless the value is of a type that JSON decodes to.
func Set(kind string, value any, field ...string) Edit {
	return func(object *unstructured.Unstructured) bool {
		if object.GetKind() == kind {
			if err := unstructured.SetNestedField(object.Object, value, field...); err != nil {
				panic(err)
			}
		}
		return true
	}
}

// ApplyExample loads an example of deploy/examples into a namespace, which it
// makes if need be. It returns when the pods are ready and, if all services run,
// the DataClusters too. The error is programs.ErrNotAvailable if this machine cannot run it.
func (s *Sandbox) ApplyExample(ctx context.Context, namespace, name string, edits ...Edit) error {
	example, err := examples.Load(name)
	if err != nil {
		return err
	}
	if err := s.Install(ctx, example.Needs...); err != nil {
		return err
	}
	if err := s.loadImages(ctx, example); err != nil {
		return err
	}
	if s.NATSCert == "" {
		example.UseBus(s.NATSURL)
	}
	objects := example.Objects
	for _, edit := range edits {
		objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return !edit(object) })
	}
	if err := manifests.CreateNamespace(ctx, s.Client, namespace); err != nil {
		return err
	}
	if err := manifests.Apply(ctx, s.Client, namespace, objects); err != nil {
		return err
	}
	return examples.Await(ctx, s.Client, objects, s.Managed)
}

// Apply is `kubectl apply --server-side` of some YAML. It waits for nothing.
func (s *Sandbox) Apply(ctx context.Context, namespace, yaml string) error {
	objects, err := manifests.Parse([]byte(yaml))
	if err != nil {
		return err
	}
	return manifests.Apply(ctx, s.Client, namespace, objects)
}

// PodIP returns a pod's address. A StatefulSet's pod keeps it when it is made again.
func (s *Sandbox) PodIP(ctx context.Context, namespace, name string) (string, error) {
	var pod corev1.Pod
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod); err != nil {
		return "", err
	}
	if pod.Status.PodIP == "" {
		return "", fmt.Errorf("pod %s/%s has no address yet", namespace, name)
	}
	return pod.Status.PodIP, nil
}
