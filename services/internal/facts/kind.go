// Package facts is what the watcher publishes about Kubernetes, and the mirrors that other services keep of it.
//
// A fact is an object of its usual Go type, trimmed to the fields that decisions
// need. Decision code therefore reads a fact and a live object alike.
package facts

import (
	"bytes"
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
)

// Kind is a kind of object that the watcher reports.
type Kind[T any, P kube.Object[T]] struct {
	Name    string
	NewList func() client.ObjectList
	// Trim returns a copy with only what may go on the bus. Trimming twice changes nothing.
	Trim func(P) P
	// Optional means that a cluster may lack the kind, or keep it from the watcher.
	Optional bool
}

// fact has no object once that is deleted.
type fact[P any] struct {
	Object P `json:"object,omitempty"`
}

func (k Kind[T, P]) event() bus.Event[fact[P]] {
	return bus.Event[fact[P]]{Type: "dev.handover.fact." + k.Name + ".v1", Source: "watcher"}
}

// Subject is where the fact about an object is kept.
func (k Kind[T, P]) Subject(key bus.Key) string {
	return "handover.fact." + k.Name + "." + bus.Tokens(key)
}

// Of returns the fact about an object, or nil for nil.
func (k Kind[T, P]) Of(object P) P {
	if object == nil {
		return nil
	}
	return k.Trim(object)
}

// Message returns the message that states a fact or, for nil, a deletion.
func (k Kind[T, P]) Message(ctx context.Context, key bus.Key, trimmed P) (*nats.Msg, error) {
	msg, err := k.event().Seal(ctx, k.Subject(key), fact[P]{Object: trimmed})
	if err == nil && trimmed == nil {
		bus.Expiring(msg)
	}
	return msg, err
}

// Last reads the stored fact from the stream's leader.
func (k Kind[T, P]) Last(ctx context.Context, store bus.Store, key bus.Key) (P, uint64, error) {
	last, sequence, err := k.event().Last(ctx, store, k.Subject(key))
	return last.Object, sequence, err
}

// Table returns an empty mirror of the kind.
func (k Kind[T, P]) Table() *bus.Table[P] { return k.TableOf(func(P) bool { return true }) }

// TableOf returns an empty mirror that keeps only some objects of the kind. If there are marks, each object
// that it keeps must have one of them in a name or a value. The others, which may be most of a cluster, are then not decoded.
func (k Kind[T, P]) TableOf(keep func(P) bool, marks ...string) *bus.Table[P] {
	event := k.event()
	return bus.NewTable("handover.fact."+k.Name+".>", func(msg *nats.Msg) (bus.Key, P, bool, error) {
		has := func(text string) bool { return bytes.Contains(msg.Data, []byte(text)) }
		if len(marks) > 0 && has(event.Type) && !slices.ContainsFunc(marks, has) {
			return bus.KeyOf(msg.Subject), nil, false, nil
		}
		f, err := event.Open(msg)
		return bus.KeyOf(msg.Subject), f.Object, f.Object != nil && keep(f.Object), err
	})
}
