// Package v1alpha1 holds YurtCluster, of the API group operator.openyurt.io, and the labels and annotations that go with it.
//
// It takes the manifests of OpenYurt's operator and those of its original proposal.
// Where both name a setting, the more specific path wins. Defaults are never written into a spec.
//
// +kubebuilder:object:generate=true
// +groupName=operator.openyurt.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "operator.openyurt.io", Version: "v1alpha1"}

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &YurtCluster{}, &YurtClusterList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
