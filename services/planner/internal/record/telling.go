package record

import (
	"strings"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
)

// RepeatInterval spaces out waiting events whose reason is the same and whose words differ.
const RepeatInterval = 10 * time.Second

// HasSaid reports whether a waiting event with this blocker would only repeat the last.
func (r *Record) HasSaid(blocker events.Blocker, now time.Time) bool {
	return r.State == events.Waiting && r.Blocker.Reason == blocker.Reason && (*r.Blocker == blocker || now.Sub(r.Seen) < RepeatInterval)
}

// KubernetesEvent returns the record's last entry, for those who have no access to the bus.
func (r *Record) KubernetesEvent() kube.Event {
	p := r.Events[len(r.Events)-1]
	event := kube.Event{
		Reason: strings.ToUpper(string(p.Kind[:1])) + string(p.Kind[1:]), Message: p.Operation + ": " + p.Message,
		Warning: p.Kind == events.Rejected || p.Kind == events.Failed,
	}
	if p.Step != nil {
		event.Reason = string(p.Step.Name)
	}
	return event
}
