// Package addons keeps the cluster objects that OpenYurt's nodes need: the hubs' rights and settings, and the tunnel.
//
// They have the names that OpenYurt's own tools give them. One that someone else made is left alone (rule OnlyOurs).
package addons

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	namespace      = metav1.NamespaceSystem
	hashAnnotation = "handover.dev/hash"
)

// Needs are what the objects are made from.
type Needs struct {
	// Hub means that some node has a hub, or is to get one.
	Hub    bool
	Tunnel yurt.Tunnel
	// ControlPlaneNodes each run a tunnel server. APIServers may be more, where they run on no node.
	ControlPlaneNodes, APIServers int32
	PullSecrets                   []corev1.LocalObjectReference
}

// addon is an object that there may be, and whether there should be.
type addon struct {
	client.Object
	wanted bool
}

func (n Needs) addons() []addon {
	return slices.Concat(when(n.Hub, hubObjects()...), n.tunnelServer(), when(n.Tunnel.Agent.Enabled, n.tunnelAgent()))
}

func when(wanted bool, objects ...client.Object) (addons []addon) {
	for _, object := range objects {
		addons = append(addons, addon{object, wanted})
	}
	return addons
}

// Keep makes the objects that are needed, and removes the rest: with no needs, all. It writes
// only what differs from what it last wrote, and names the objects that are someone else's.
func Keep(ctx context.Context, c client.Client, needs Needs) (foreign []string, _ error) {
	for _, a := range needs.addons() {
		kind := reflect.TypeOf(a.Object).Elem()
		have := reflect.New(kind).Interface().(client.Object)
		encoded, _ := json.Marshal(a.Object) // No field can fail.
		hash := fmt.Sprintf("%.8x", sha256.Sum256(encoded))

		err := c.Get(ctx, client.ObjectKeyFromObject(a), have)
		switch {
		case apierrors.IsNotFound(err) && a.wanted:
			err = c.Create(ctx, stamped(a.Object, hash))
		case err != nil:
			err = client.IgnoreNotFound(err)
		case have.GetLabels()[v1alpha1.OwnedLabel] != "true":
			if a.wanted {
				foreign = append(foreign, kind.Name()+" "+a.GetName())
			}
		case have.GetAnnotations()[v1alpha1.SkipReconcileAnnotation] == "true":
		case !a.wanted:
			err = client.IgnoreNotFound(c.Delete(ctx, have, client.Preconditions{UID: new(have.GetUID()), ResourceVersion: new(have.GetResourceVersion())}))
		case have.GetAnnotations()[hashAnnotation] != hash:
			a.SetResourceVersion(have.GetResourceVersion())
			err = c.Update(ctx, stamped(a.Object, hash))
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind.Name(), a.GetName(), err)
		}
	}
	return foreign, nil
}

func stamped(object client.Object, hash string) client.Object {
	meta := metav1.ObjectMeta{Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
	metav1.SetMetaDataLabel(&meta, v1alpha1.OwnedLabel, "true")
	metav1.SetMetaDataAnnotation(&meta, hashAnnotation, hash)
	object.SetLabels(meta.Labels)
	object.SetAnnotations(meta.Annotations)
	return object
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
