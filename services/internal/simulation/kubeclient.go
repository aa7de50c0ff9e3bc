package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubeClient is a service's client. Calls that no service makes yet are left out, and panic.
// It is not controller-runtime's fake, which has no UIDs or generations, and ignores UID preconditions.
type kubeClient struct {
	client.WithWatch
	api     *apiServer
	replica *replica
}

func (c kubeClient) stored(key objectKey) (client.Object, error) {
	if object := c.api.find(key); object != nil {
		return object, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: key.kind}, key.name)
}

func conflict(key objectKey) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: key.kind}, key.name, errors.New("the object has been modified"))
}

func copyInto(target, source client.Object) {
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(clone(source)).Elem())
}

func (c kubeClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	return c.api.world.read(ctx, func() error {
		stored, err := c.stored(objectKey{kindOf(object), key.Name})
		if err == nil {
			copyInto(object, stored)
		}
		return err
	})
}

func (c kubeClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if b := backgroundOf(ctx); b != nil {
		return b.run(ctx, kindOf(list), func() error {
			list.SetResourceVersion(strconv.Itoa(c.api.version))
			return c.api.list(list, &client.ListOptions{})
		})
	}
	return c.api.world.read(ctx, func() error { return c.api.list(list, new(client.ListOptions).ApplyOptions(options)) })
}

func (s *apiServer) list(list client.ObjectList, options *client.ListOptions) error {
	if partial, ok := list.(*metav1.PartialObjectMetadataList); ok {
		for _, object := range s.selected(strings.TrimSuffix(partial.Kind, "List"), options) {
			partial.Items = append(partial.Items, *meta.AsPartialObjectMetadata(object))
		}
		return nil
	}
	var items []runtime.Object
	for _, object := range s.selected(strings.TrimSuffix(kindOf(list), "List"), options) {
		items = append(items, object.DeepCopyObject())
	}
	return meta.SetList(list, items)
}

func (s *apiServer) selected(kind string, options *client.ListOptions) []client.Object {
	return slices.DeleteFunc(slices.Clone(s.objects[kind]), func(object client.Object) bool {
		return options.Namespace != "" && options.Namespace != object.GetNamespace() ||
			options.LabelSelector != nil && !options.LabelSelector.Matches(labels.Set(object.GetLabels())) ||
			options.FieldSelector != nil && !options.FieldSelector.Matches(fieldsOf(object))
	})
}

func fieldsOf(object client.Object) fields.Set {
	set := fields.Set{"metadata.name": object.GetName()}
	if pod, ok := object.(*corev1.Pod); ok {
		set["spec.nodeName"] = pod.Spec.NodeName
	}
	return set
}

// Create drops Events. The only dry run that a service makes is of a pod, to see the webhooks answer.
func (c kubeClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if _, isEvent := object.(*corev1.Event); isEvent {
		return nil
	}
	w := c.api.world
	if len(new(client.CreateOptions).ApplyOptions(options).DryRun) > 0 {
		return w.read(ctx, func() error { return w.admitPod(ctx, object.(*corev1.Pod), true) })
	}
	return w.write(ctx, "create", func() error {
		if key := keyOf(object); c.api.find(key) != nil {
			return apierrors.NewAlreadyExists(schema.GroupResource{Resource: key.kind}, key.name)
		}
		c.api.create(withFinalizers(clone(object)))
		return nil
	})
}

func (c kubeClient) Update(ctx context.Context, object client.Object, _ ...client.UpdateOption) error {
	return c.replace(ctx, strings.ToLower(kindOf(object)), object, allButStatus)
}

func (c kubeClient) replace(ctx context.Context, name string, object client.Object, keep subresource) error {
	return c.api.world.write(ctx, name, func() error {
		stored, err := c.stored(keyOf(object))
		if err != nil {
			return err
		}
		changed := clone(object)
		changed.SetUID(stored.GetUID())
		return c.save(object, stored, changed, keep)
	})
}

// save stores what the subresource may change, and copies the result into object.
func (c kubeClient) save(object, stored, changed client.Object, keep subresource) error {
	if changed.GetResourceVersion() != stored.GetResourceVersion() || changed.GetUID() != stored.GetUID() {
		return conflict(keyOf(object))
	}
	after := keep(stored, changed)
	c.api.update(stored, after)
	copyInto(object, after)
	return nil
}

// subresource picks, of a changed object, what a write may change.
type subresource func(stored, changed client.Object) client.Object

func allButStatus(stored, changed client.Object) client.Object {
	if status := field(changed, "Status"); status.IsValid() {
		status.Set(field(stored, "Status"))
	}
	return changed
}

func onlyStatus(stored, changed client.Object) client.Object {
	after := clone(stored)
	field(after, "Status").Set(field(changed, "Status"))
	return after
}

func (c kubeClient) DeleteAllOf(ctx context.Context, object client.Object, options ...client.DeleteAllOfOption) error {
	return c.api.world.write(ctx, "delete", func() error {
		for _, stored := range c.api.selected(kindOf(object), &new(client.DeleteAllOfOptions).ApplyOptions(options).ListOptions) {
			c.api.delete(stored)
		}
		return nil
	})
}

func (c kubeClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	how := new(client.DeleteOptions).ApplyOptions(options)
	want := how.Preconditions
	return c.api.world.write(ctx, "delete", func() error {
		stored, err := c.stored(keyOf(object))
		if err != nil {
			return err
		}
		if want != nil && (want.UID != nil && *want.UID != stored.GetUID() || want.ResourceVersion != nil && *want.ResourceVersion != stored.GetResourceVersion()) {
			return conflict(keyOf(object))
		}
		if ptr.Deref(how.PropagationPolicy, "") == metav1.DeletePropagationForeground {
			stored = clone(stored)
			stored.SetFinalizers([]string{metav1.FinalizerDeleteDependents})
		}
		c.api.delete(stored)
		return nil
	})
}

func (c kubeClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if set, isSet := object.(*appsv1.StatefulSet); isSet && len(new(client.PatchOptions).ApplyOptions(options).DryRun) > 0 {
		return c.rehearse(ctx, set, patch)
	}
	return c.patch(ctx, strings.ToLower(kindOf(object)), object, patch, allButStatus)
}

func (c kubeClient) Status() client.SubResourceWriter { return statusClient{kube: c} }

type statusClient struct {
	client.SubResourceWriter
	kube kubeClient
}

func (c statusClient) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return c.kube.patch(ctx, "status", object, patch, onlyStatus)
}

func (c statusClient) Update(ctx context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return c.kube.replace(ctx, "status", object, onlyStatus)
}

func (c kubeClient) patch(ctx context.Context, name string, object client.Object, patch client.Patch, keep subresource) error {
	changes, err := patch.Data(object)
	if err != nil {
		return err
	}
	return c.api.world.write(ctx, name, func() error {
		stored, err := c.stored(keyOf(object))
		if err != nil {
			return err
		}
		// Most patches lose a race, and that shows without applying them.
		if version := object.GetResourceVersion(); version != stored.GetResourceVersion() && bytes.Contains(changes, []byte(`"resourceVersion":"`+version+`"`)) {
			return conflict(keyOf(object))
		}
		patched, err := applyPatch(stored, patch.Type(), changes)
		if err != nil {
			return err
		}
		return c.save(object, stored, patched, keep)
	})
}

func applyPatch(stored client.Object, kind types.PatchType, changes []byte) (client.Object, error) {
	document, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	if kind == types.StrategicMergePatchType {
		document, err = strategicpatch.StrategicMergePatch(document, changes, stored)
	} else {
		document, err = jsonpatch.MergePatch(document, changes)
	}
	if err != nil {
		return nil, err
	}
	patched := reflect.New(reflect.TypeOf(stored).Elem()).Interface().(client.Object)
	return patched, json.Unmarshal(document, patched)
}
