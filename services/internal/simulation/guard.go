package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
)

// guardHook returns the webhook that holds a resize of the StatefulSet, or nil. Of its conditions, only the list of names is read.
func (w *world) guardHook(set string) *hook {
	if c := get[registrationv1.MutatingWebhookConfiguration](w, guard); c != nil {
		for _, h := range c.Webhooks {
			if *h.FailurePolicy == registrationv1.Fail && strings.Contains(h.MatchConditions[0].Expression, strconv.Quote(namespace+"/"+set)) {
				return &hook{guard, h.FailurePolicy, h.TimeoutSeconds}
			}
		}
	}
	return nil
}

func (w *world) admitStatefulSet(ctx context.Context, before, after *appsv1.StatefulSet, dryRun bool) error {
	h := w.guardHook(before.Name)
	if h == nil {
		return nil
	}
	request := admissionv1.AdmissionRequest{Name: before.Name, DryRun: &dryRun}
	request.UserInfo.Username = "helm"
	request.OldObject.Raw, _ = json.Marshal(before) // API types always encode.
	return w.admit(ctx, *h, request, after)
}

// rehearse is the dry run by which the watcher sees that the guard is called.
func (c kubeClient) rehearse(ctx context.Context, set *appsv1.StatefulSet, patch client.Patch) error {
	changes, err := patch.Data(set)
	if err != nil {
		return err
	}
	return c.api.world.read(ctx, func() error {
		stored, err := c.stored(keyOf(set))
		if err != nil {
			return err
		}
		patched, err := applyPatch(stored, patch.Type(), changes)
		if err != nil {
			return err
		}
		copyInto(set, patched)
		return c.api.world.admitStatefulSet(ctx, stored.(*appsv1.StatefulSet), set, true)
	})
}

// helm writes the size of a StatefulSet that the guard covers, which must hold it.
func helm(w *world, a *arguments) {
	name, size := a.word(), int32(a.number())
	before := get[appsv1.StatefulSet](w, name)
	if before == nil || kube.Size(before) == size || w.history.adoptedAgain {
		return
	}
	w.history.helmed = true
	w.outside.spawn("helm", name, func(ctx context.Context) error {
		if w.guardHook(name) == nil {
			return nil
		}
		after := clone(before)
		after.Spec.Replicas = &size
		err := w.admitStatefulSet(ctx, before, after, false)
		if err == nil && kube.Size(after) != kube.Size(before) && !w.history.adoptedAgain {
			w.fail(fmt.Errorf("%s: the guard lets %s be resized from %d to %d", events.ProvenEmpty, name, kube.Size(before), size))
		}
		return err
	})
}
