// Package pin is the webhook that a replaced member's next pod passes through. The user's StatefulSet makes that pod
// and is never edited, so only here can it be kept in its zone, and kept from starting on its old claims.
//
// The API server lets the pod through if the webhook is down. It then starts on its old, empty volumes, and the planner goes round again.
package pin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/webhook"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Configuration is the usual name of the webhook's configuration.
const Configuration = "handover-replacements"

const (
	// exempt leaves Handover's own namespace in, as the bus's servers are replaced too. No start can hang on the
	// webhook: it fails open, and is called only for a pod whose place a stand-in holds.
	exempt = metav1.NamespaceSystem
	// probePod is the only pod that the coordinator asks for, in a dry run that the webhook then denies.
	probePod    = "probe.handover.dev"
	probeAnswer = "Handover pins replaced members"
)

// Pinner is one replica's part in the webhook.
type Pinner struct {
	env service.Env
	// registration is nil if the webhook is off.
	registration *webhook.Registration[registrationv1.MutatingWebhook]
}

// AddTo has a service run the webhook, and answer [wire.Pin].
func AddTo(parts *service.Parts, options webhook.Options, env service.Env, known *facts.Mirror) (_ *Pinner, err error) {
	p := &Pinner{env: env}
	parts.Responders = append(parts.Responders, wire.Pin.Responder(p.pin))
	parts.Loops = append(parts.Loops, releaseLoop(env.Kube, known))
	if !options.Enabled() {
		return p, nil
	}
	if p.registration, err = webhook.Register[registrationv1.MutatingWebhook](options, env, "replace"); err != nil {
		return nil, err
	}
	scope := &service.Loop{Name: "scope", Reconcile: p.configure}
	known.DataClusters.OnChange(func(_ bus.Key, cluster *v1alpha1.DataCluster) {
		if op := cluster.Status.Operation; op != nil && op.Swap != nil && op.Swap.Replacement != nil {
			scope.Wake(bus.Key{})
		}
	})
	parts.Loops, parts.Ready = append(parts.Loops, scope), p.registration.Ready
	parts.Tasks = append(parts.Tasks, func(ctx context.Context, _ *bus.Conn) error {
		scope.Wake(bus.Key{})
		return p.registration.Serve(ctx, &admission.Webhook{Handler: admission.HandlerFunc(p.admit)})
	})
	return p, nil
}

// configure has the API server call for the pods that are being replaced, and for no others.
func (p *Pinner) configure(ctx context.Context, _ bus.Key) (time.Duration, error) {
	_, err := p.registration.Configure(ctx, func(address registrationv1.WebhookClientConfig) ([]registrationv1.MutatingWebhook, error) {
		clusters, err := live.Clusters(ctx, p.env.Kube, "")
		names := []string{probePod}
		for _, cluster := range clusters {
			if kube.ReplacementOf(cluster) != nil {
				names = append(names, cluster.Status.Operation.Target)
			}
		}
		slices.Sort(names)
		return []registrationv1.MutatingWebhook{hook(slices.Compact(names), address)}, err
	})
	return webhook.Resync, err
}

// hook spells out the defaults too, or it would never equal what is stored.
func hook(pods []string, address registrationv1.WebhookClientConfig) registrationv1.MutatingWebhook {
	selector := func(key string, operator metav1.LabelSelectorOperator, values []string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	return registrationv1.MutatingWebhook{
		Name: "pods.replacements.handover.dev", ClientConfig: address, AdmissionReviewVersions: []string{"v1"},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}, Scope: new(registrationv1.NamespacedScope)},
		}},
		NamespaceSelector: selector(corev1.LabelMetadataName, metav1.LabelSelectorOpNotIn, []string{exempt}),
		ObjectSelector:    selector(appsv1.StatefulSetPodNameLabel, metav1.LabelSelectorOpIn, pods),
		FailurePolicy:     new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(5)),
		MatchPolicy: new(registrationv1.Equivalent), ReinvocationPolicy: new(registrationv1.NeverReinvocationPolicy),
	}
}

// Check is the precondition of a replacement: nothing moves unless the member can later be pinned.
func (p *Pinner) Check(ctx context.Context, q wire.MatchQuestion, answer *wire.MatchAnswer) error {
	switch namespace := q.Cluster.Namespace; {
	case namespace == exempt:
		answer.Refusal = &events.Blocker{
			Reason: "ExemptNamespace", Rule: events.NeverBlockOurselves, Message: "no webhook of Handover's touches the pods of " + namespace + ", and a replacement needs one",
			Remedy: "bring a twin, and use: handover swap",
		}
	case p.registration == nil:
		answer.Refusal = off()
	default:
		answer.Wait = p.probe(ctx, namespace, probePod)
	}
	return nil
}

func (p *Pinner) pin(ctx context.Context, ref wire.OperationRef) (wire.Consent, error) {
	cluster, _, err := live.Replacing(ctx, p.env.Kube, ref)
	if err != nil || p.registration == nil {
		return wire.Consent{Wait: off()}, err
	}
	wait := p.probe(ctx, ref.Namespace, cluster.Status.Operation.Target)
	return wire.Consent{Granted: wait == nil, Wait: wait}, nil
}

// probe shows by a dry run that the API server really calls the webhook for a pod of that name.
func (p *Pinner) probe(ctx context.Context, namespace, member string) *events.Blocker {
	err := p.env.Kube.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: probePod, Labels: map[string]string{appsv1.StatefulSetPodNameLabel: member}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
	}, client.DryRunAll)
	if err != nil && strings.Contains(err.Error(), probeAnswer) {
		return nil
	}
	blocker := &events.Blocker{
		Reason: "WebhookNotCalled", Message: "the API server does not call the swap-coordinator's webhook, which keeps a replaced member in its zone",
		Remedy: "if that lasts, read the swap-coordinator's log, and check that the API server can reach it",
	}
	if err != nil {
		blocker.Message += fmt.Sprintf(" (a dry run gave: %.300s)", webhook.HidePath(err.Error()))
	}
	return blocker
}

func off() *events.Blocker {
	return &events.Blocker{
		Reason: "WebhookOff", Message: "the swap-coordinator runs without the webhook that keeps a replaced member in its zone",
		Remedy: "set replacements.enabled in the chart, or --replacement-webhook-listen",
	}
}
