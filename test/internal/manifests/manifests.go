// Package manifests reads and applies YAML, as `kubectl apply --server-side` does.
package manifests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/deploy"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/wait"
)

// NewClient returns an uncached client that knows Kubernetes' types and Handover's.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), yurtv1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Log: klog.Background()})
}

// Parse splits YAML into its objects.
func Parse(content []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := new(unstructured.Unstructured)
		if err := object.UnmarshalJSON(document.Raw); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

// Read parses the files that match a pattern, in the order of their names.
func Read(files fs.FS, pattern string) ([]*unstructured.Unstructured, error) {
	names, err := fs.Glob(files, pattern)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		parsed, err := Parse(content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// Apply applies objects, putting those that name no namespace into the given one.
// It uses kubectl's field manager, so that a user's own apply meets no conflict.
func Apply(ctx context.Context, kube client.Client, namespace string, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace) // ignored for cluster-wide kinds
		}
		configuration := client.ApplyConfigurationFromUnstructured(object.DeepCopy())
		if err := kube.Apply(ctx, configuration, client.FieldOwner("kubectl"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// InstallCRDs applies Handover's CRDs and waits until their kinds are served.
func InstallCRDs(ctx context.Context, kube client.Client) error {
	crds, err := Read(deploy.CRDs, "chart/crds/*.yaml")
	if err != nil {
		return err
	}
	optional, err := Parse(deploy.YurtClusterCRD)
	if err != nil {
		return err
	}
	crds = append(crds, optional...)
	if err := Apply(ctx, kube, "", crds); err != nil {
		return err
	}
	for _, crd := range crds {
		_, group, _ := strings.Cut(crd.GetName(), ".")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		err := wait.For(ctx, "the kind "+kind, func(context.Context) error {
			_, err := kube.RESTMapper().RESTMapping(schema.GroupKind{Group: group, Kind: kind})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// CreateNamespace makes a namespace unless it exists, and waits until it takes pods.
func CreateNamespace(ctx context.Context, kube client.Client, name string) error {
	if err := kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return wait.For(ctx, "kube-controller-manager to prepare namespace "+name, func(ctx context.Context) error {
		return kube.Get(ctx, client.ObjectKey{Namespace: name, Name: "default"}, new(corev1.ServiceAccount))
	})
}
