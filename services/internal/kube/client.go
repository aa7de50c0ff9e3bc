// Package kube holds what the services share about Kubernetes: the client,
// Events, and how a DataCluster's members relate to its StatefulSet.
package kube

import (
	"context"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Scheme knows every type that a service reads or writes.
var Scheme = runtime.NewScheme()

func init() {
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, registrationv1.AddToScheme, authenticationv1.AddToScheme, storagev1.AddToScheme, v1alpha1.AddToScheme)
	types.Register(yurtv1alpha1.AddToScheme, apiextensionsv1.AddToScheme, batchv1.AddToScheme, certificatesv1.AddToScheme, discoveryv1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme)
	utilruntime.Must(types.AddToScheme(Scheme))
}

// NewClient returns a client with no cache, which writes as the named field manager.
func NewClient(config *rest.Config, manager string) (client.WithWatch, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = manager
	config.QPS = -1 // The API server's priority and fairness limits us better than we could.
	c, err := client.NewWithWatch(config, client.Options{Scheme: Scheme})
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	return c, nil
}

// Object is a pointer to an API type.
type Object[T any] interface {
	*T
	client.Object
}

// Find reads an object, and returns nil if there is none.
func Find[T any, P Object[T]](ctx context.Context, c client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	err := c.Get(ctx, key, object)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", key, err)
	}
	return object, nil
}

// Change writes what edit does to the object, unless the object has changed since it was
// read (rule LookBeforeDestroying). It sends a patch, so fields that we do not know survive.
func Change[P client.Object](ctx context.Context, c client.Writer, object P, edit func(P)) error {
	before := object.DeepCopyObject().(client.Object)
	edit(object)
	if err := c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing %s: %w", client.ObjectKeyFromObject(object), err)
	}
	return nil
}

// Refusal explains an error by which the API server or a webhook turns a call down, and returns nil for any other.
func Refusal(err error) *events.Blocker {
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		return nil
	}
	return &events.Blocker{
		Reason: "KubernetesRefused", Message: "Kubernetes refuses this: " + err.Error(),
		Remedy: "allow it in the role, quota, policy or webhook that this names; handover doctor checks Handover's own permissions",
	}
}
