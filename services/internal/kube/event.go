package kube

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const (
	eventTimeout    = 2 * time.Second
	maxEventMessage = 1000
)

// Event is a Kubernetes Event.
type Event struct {
	Warning bool
	Reason  string
	Message string
}

// Post attaches the event to an object, in the name of a service. Events are a
// courtesy, so a failure is only logged. client-go's recorder is not used because
// its spam filter would drop the later steps of an operation.
func (e Event) Post(ctx context.Context, c client.Writer, service string, object client.Object) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()

	kind, _ := apiutil.GVKForObject(object, Scheme) // It was read through this scheme.
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), GenerateName: "handover-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: kind.GroupVersion().String(), Kind: kind.Kind,
			Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		},
		Type: corev1.EventTypeNormal, Reason: e.Reason, Message: Shorten(e.Message, maxEventMessage),
		Source: corev1.EventSource{Component: "handover-" + service}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	if err := c.Create(ctx, event); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Str("reason", e.Reason).Msg("cannot post a Kubernetes Event")
	}
}

// Shorten cuts a message down to about limit bytes.
func Shorten(message string, limit int) string {
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit], "") + "…"
}
