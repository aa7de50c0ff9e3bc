package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// The webhooks' configurations, which the chart makes empty and the services fill in.
const (
	replacements = "handover-replacements"
	evictions    = "handover-evictions"
	guard        = "handover-guard"
)

// isWebhookConfiguration is for those who compare states: the secret path in such an object changes for ever.
func isWebhookConfiguration(kind string) bool { return strings.HasSuffix(kind, "WebhookConfiguration") }

// Attach implements webhook.InProcess.
func (c kubeClient) Attach(configuration string, handler http.Handler) {
	c.replica.webhook, c.replica.handler = configuration, handler.(*admission.Webhook).Handler
}

// hook is what the API server needs to know of a webhook that it is to call.
type hook struct {
	configuration string
	policy        *registrationv1.FailurePolicyType
	seconds       *int32
}

// admit calls a webhook on any replica that serves it, even one that is paused, and applies its patch to the object.
func (w *world) admit(ctx context.Context, h hook, request admissionv1.AdmissionRequest, object runtime.Object) error {
	request.Namespace = namespace
	request.Object.Raw, _ = json.Marshal(object) // API types always encode.
	response, err := w.callWebhook(ctx, h, request)
	switch {
	case err != nil && *h.policy == registrationv1.Ignore && !errors.Is(err, errKilled):
		return nil
	case err != nil:
		return apierrors.NewInternalError(err)
	case !response.Allowed:
		return &apierrors.StatusError{ErrStatus: *response.Result}
	case len(response.Patches) == 0:
		return nil
	}
	operations, _ := json.Marshal(response.Patches)
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return err
	}
	patched, err := patch.Apply(request.Object.Raw)
	if err != nil {
		return err
	}
	reset(object)
	return json.Unmarshal(patched, object)
}

func (w *world) callWebhook(ctx context.Context, h hook, request admissionv1.AdmissionRequest) (response *admission.Response, _ error) {
	servers := slices.DeleteFunc(slices.Clone(w.replicas), func(r *replica) bool { return r.webhook != h.configuration || !r.serving })
	if len(servers) == 0 {
		return nil, errors.New("failed calling webhook: connection refused")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*h.seconds)*time.Second)
	defer cancel()
	r := servers[w.pick(len(servers))]
	var answer *admission.Response
	r.spawn("webhook", request.Name, func(ctx context.Context) error {
		if response := r.handler.Handle(ctx, admission.Request{AdmissionRequest: request}); !r.crashed {
			answer = &response
		}
		return nil
	})
	err := w.running.wait(ctx, func() bool { return answer == nil })
	return answer, err
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(set)
}

var namespaceLabels = labels.Set{corev1.LabelMetadataName: namespace}

// podHook returns the webhook that a new pod must pass, or nil.
func (w *world) podHook(pod *corev1.Pod) *hook {
	if c := get[registrationv1.MutatingWebhookConfiguration](w, replacements); c != nil {
		for _, h := range c.Webhooks {
			if selects(h.ObjectSelector, pod.Labels) && selects(h.NamespaceSelector, namespaceLabels) {
				return &hook{replacements, h.FailurePolicy, h.TimeoutSeconds}
			}
		}
	}
	return nil
}

func (w *world) admitPod(ctx context.Context, pod *corev1.Pod, dryRun bool) error {
	if h := w.podHook(pod); h != nil {
		return w.admit(ctx, *h, admissionv1.AdmissionRequest{Name: pod.Name, DryRun: &dryRun}, pod)
	}
	return nil
}

// SubResource has only evictions.
func (c kubeClient) SubResource(string) client.SubResourceClient {
	return evictionClient{world: c.api.world}
}

type evictionClient struct {
	client.SubResourceClient
	world *world
}

func (c evictionClient) Create(ctx context.Context, pod, eviction client.Object, options ...client.SubResourceCreateOption) error {
	asked := eviction.(*policyv1.Eviction)
	if len(new(client.SubResourceCreateOptions).ApplyOptions(options).DryRun) > 0 || asked.DeleteOptions != nil && len(asked.DeleteOptions.DryRun) > 0 {
		return c.world.read(ctx, func() error { return c.world.admitEviction(ctx, pod.GetName(), asked, true) })
	}
	return c.world.write(ctx, "eviction", func() error { return c.world.evict(ctx, pod.GetName(), asked) })
}

// evictionHook returns the webhook that evictions must pass, or nil.
func (w *world) evictionHook() *hook {
	if c := get[registrationv1.ValidatingWebhookConfiguration](w, evictions); c != nil {
		for _, h := range c.Webhooks {
			if selects(h.NamespaceSelector, namespaceLabels) {
				return &hook{evictions, h.FailurePolicy, h.TimeoutSeconds}
			}
		}
	}
	return nil
}

func (w *world) admitEviction(ctx context.Context, pod string, eviction *policyv1.Eviction, dryRun bool) error {
	if h := w.evictionHook(); h != nil {
		return w.admit(ctx, *h, admissionv1.AdmissionRequest{Name: pod, DryRun: &dryRun}, eviction)
	}
	return nil
}

// evict is the Eviction API. The rules judge an eviction only if Handover was asked about that very pod.
func (w *world) evict(ctx context.Context, name string, eviction *policyv1.Eviction) error {
	asked, checked, began := get[corev1.Pod](w, name), w.evictionHook() != nil, w.moves
	if err := w.admitEviction(ctx, name, eviction, false); err != nil {
		return err
	}
	pod := get[corev1.Pod](w, name)
	if pod == nil || pod.DeletionTimestamp != nil {
		return nil
	}
	if only := cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{}).Preconditions; only != nil && ptr.Deref(only.UID, pod.UID) != pod.UID {
		return conflict(keyOf(pod))
	}
	if checked && asked != nil && asked.UID == pod.UID {
		w.check(func(r rule) error { return r.eviction.judge(w, evicted{pod, began}) })
		w.disrupt(pod)
	}
	w.tell("%s is evicted", name)
	w.asKubernetes(func() { w.api.delete(pod) })
	return nil
}
