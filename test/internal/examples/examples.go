// Package examples loads the manifests of deploy/examples into a test cluster.
package examples

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/deploy/examples"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/manifests"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/wait"
)

// An Example is a set of manifests and the programs that their pods run.
type Example struct {
	Objects []*unstructured.Unstructured
	Needs   []programs.Source
}

// Names lists the examples.
func Names() []string { return slices.Sorted(maps.Keys(needs)) }

// Load reads an example. The caller may edit what it returns.
func Load(name string) (Example, error) {
	sources, known := needs[name]
	if !known {
		return Example{}, fmt.Errorf("there is no example %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	objects, err := manifests.Read(examples.Manifests, name+"/*.yaml")
	return Example{Objects: objects, Needs: sources}, err
}

// Await waits until the StatefulSets and Deployments among applied objects have all their
// pods ready. If Handover is running, it also waits for the DataClusters, Fleets and YurtCluster to be Ready.
func Await(ctx context.Context, kube client.Client, objects []*unstructured.Unstructured, handoverRuns bool) error {
	checks := map[string]func(context.Context, client.Client, client.ObjectKey) error{
		"StatefulSet": statefulSetReady,
		"Deployment":  deploymentReady,
		"DataCluster": dataClusterReady,
		"Fleet":       fleetReady,
		"YurtCluster": yurtClusterReady,
	}
	kinds := []string{"StatefulSet", "Deployment"} // first, because they explain a DataCluster that is not Ready
	if handoverRuns {
		kinds = append(kinds, "DataCluster", "Fleet", "YurtCluster")
	}
	for _, kind := range kinds {
		for _, object := range objects {
			if object.GetKind() != kind {
				continue
			}
			key := client.ObjectKeyFromObject(object)
			if err := wait.For(ctx, kind+" "+key.String(), func(ctx context.Context) error { return checks[kind](ctx, kube, key) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func statefulSetReady(ctx context.Context, kube client.Client, key client.ObjectKey) error {
	var set appsv1.StatefulSet
	if err := kube.Get(ctx, key, &set); err != nil {
		return err
	}
	if set.Status.ObservedGeneration == set.Generation && set.Status.ReadyReplicas == *set.Spec.Replicas && set.Status.Replicas == *set.Spec.Replicas {
		return nil
	}
	return fmt.Errorf("%d of %d pods are ready%s", set.Status.ReadyReplicas, *set.Spec.Replicas, trouble(ctx, kube, key.Namespace))
}

func deploymentReady(ctx context.Context, kube client.Client, key client.ObjectKey) error {
	var deployment appsv1.Deployment
	if err := kube.Get(ctx, key, &deployment); err != nil {
		return err
	}
	if deployment.Status.ObservedGeneration == deployment.Generation && deployment.Status.ReadyReplicas == *deployment.Spec.Replicas {
		return nil
	}
	return fmt.Errorf("%d of %d pods are ready%s", deployment.Status.ReadyReplicas, *deployment.Spec.Replicas, trouble(ctx, kube, key.Namespace))
}

func dataClusterReady(ctx context.Context, kube client.Client, key client.ObjectKey) error {
	var cluster v1alpha1.DataCluster
	if err := kube.Get(ctx, key, &cluster); err != nil {
		return err
	}
	return isReady(cluster.Status.Conditions)
}

func isReady(conditions []metav1.Condition) error {
	switch ready := meta.FindStatusCondition(conditions, "Ready"); {
	case ready == nil:
		return errors.New("it has no Ready condition")
	case ready.Status != metav1.ConditionTrue:
		return fmt.Errorf("%s: %s", ready.Reason, ready.Message)
	default:
		return nil
	}
}

func fleetReady(ctx context.Context, kube client.Client, key client.ObjectKey) error {
	var fleet v1alpha1.Fleet
	if err := kube.Get(ctx, key, &fleet); err != nil {
		return err
	}
	if err := isReady(fleet.Status.Conditions); err != nil {
		return fmt.Errorf("%w%s", err, trouble(ctx, kube, key.Namespace))
	}
	return nil
}

func yurtClusterReady(ctx context.Context, kube client.Client, key client.ObjectKey) error {
	var cluster yurtv1alpha1.YurtCluster
	if err := kube.Get(ctx, client.ObjectKey{Name: key.Name}, &cluster); err != nil {
		return err
	}
	return isReady(cluster.Status.Conditions)
}

// trouble quotes a container that says why it is not running.
func trouble(ctx context.Context, kube client.Client, namespace string) string {
	var pods corev1.PodList
	_ = kube.List(ctx, &pods, client.InNamespace(namespace))
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return fmt.Sprintf("; %s: %s", pod.Name, waiting.Message)
			}
		}
	}
	return ""
}
