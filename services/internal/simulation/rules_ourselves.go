package simulation

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func sparesItsOwnNamespaces(_ *world, change written[client.Object]) error {
	var selectors []*metav1.LabelSelector
	spared := []string{metav1.NamespaceSystem, ownNamespace}
	switch c := change.after.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for _, h := range c.Webhooks {
			// The bus's own servers can be replaced, by a webhook that fails open.
			if selectors = append(selectors, h.NamespaceSelector); c.Name == replacements && *h.FailurePolicy == registrationv1.Ignore {
				spared = []string{metav1.NamespaceSystem}
			}
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for _, h := range c.Webhooks {
			selectors = append(selectors, h.NamespaceSelector)
		}
	}
	for _, selector := range selectors {
		for _, exempt := range spared {
			if selector == nil || selects(selector, labels.Set{corev1.LabelMetadataName: exempt}) {
				return fmt.Errorf("has %s cover namespace %s", change.after.GetName(), exempt)
			}
		}
	}
	return nil
}

// ownsNoData keeps the garbage collector from taking data or a session along with an object of Handover's.
func ownsNoData(_ *world, change written[client.Object]) error {
	if change.after == nil {
		return nil
	}
	for _, owner := range change.after.GetOwnerReferences() {
		if strings.HasPrefix(owner.APIVersion, v1alpha1.GroupVersion.Group+"/") {
			return fmt.Errorf("has %s %s own %s", owner.Kind, owner.Name, change.after.GetName())
		}
	}
	return nil
}
