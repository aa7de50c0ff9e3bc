package eviction

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/permits"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
)

const maxMessage = 1000

// judge returns why an eviction may not go ahead.
type judge func(context.Context, permits.Eviction) (*events.Blocker, error)

// admitter answers the API server.
type admitter struct {
	env     service.Env
	judge   judge
	answers *prometheus.CounterVec
	seconds prometheus.Histogram
}

func newAdmitter(env service.Env, judge judge) *admission.Webhook {
	factory := promauto.With(env.Metrics)
	return &admission.Webhook{Handler: &admitter{
		env: env, judge: judge,
		answers: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "handover_evictions_total", Help: "Evictions that the webhook saw, without dry runs, by result: Allowed, or the reason for a refusal.",
		}, []string{"result"}),
		seconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "handover_eviction_seconds", Help: "How long it takes to decide an eviction.",
		}),
	}}
}

// Handle implements [admission.Handler].
func (a *admitter) Handle(ctx context.Context, request admission.Request) admission.Response {
	started, result := a.env.Clock.Now(), "Allowed"
	e, err := readEviction(request)
	if e.DryRun && e.Pod.Name == probePod {
		return tryAgain(probeAnswer)
	}
	log := a.env.Log.With().Stringer("pod", e.Pod).Str("by", request.UserInfo.Username).Logger()
	var refusal *events.Blocker
	if err == nil {
		refusal, err = a.judge(log.WithContext(ctx), e)
	}
	if err != nil {
		log.Warn().Err(err).Msg("cannot decide an eviction")
		refusal = &events.Blocker{Reason: "Undecided", Message: "Handover cannot decide now: " + err.Error(), Remedy: "if that lasts, run: handover doctor"}
	}

	response := admission.Allowed("")
	if refusal != nil {
		response, result = tryAgain(refusal.String()), refusal.Reason
	}
	if result == permits.ReasonReplaced {
		response = notFound(refusal.String())
	}
	if !e.DryRun {
		a.answers.WithLabelValues(result).Inc()
	}
	a.seconds.Observe(a.env.Clock.Since(started).Seconds())
	log.Debug().Bool("dryRun", e.DryRun).Str("result", result).Msg("decided an eviction")
	return response
}

// readEviction reads policy/v1 and v1beta1, which have the same fields.
func readEviction(request admission.Request) (permits.Eviction, error) {
	e := permits.Eviction{Pod: bus.Key{Namespace: request.Namespace, Name: request.Name}, DryRun: ptr.Deref(request.DryRun, false)}
	var body policyv1.Eviction
	if err := json.Unmarshal(request.Object.Raw, &body); err != nil {
		return e, fmt.Errorf("reading the Eviction: %w", err)
	}
	if options := body.DeleteOptions; options != nil {
		// `kubectl drain --dry-run=server` says so only here.
		e.DryRun = e.DryRun || len(options.DryRun) > 0
		if options.Preconditions != nil {
			e.UID = ptr.Deref(options.Preconditions.UID, "")
		}
	}
	return e, nil
}

// tryAgain is the only refusal for a pod that is there: on any other code `kubectl drain` gives up. It has
// no Retry-After, on which client-go would try again in silence and hide the message.
func tryAgain(message string) admission.Response {
	message = kube.Shorten(message, maxMessage)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: message,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: message}}},
	}}}
}

// notFound tells a drain that the pod which it means is gone, which it takes for success.
func notFound(message string) admission.Response {
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: message,
	}}}
}
