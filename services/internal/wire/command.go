// Package wire holds the private events between services: commands, results and questions.
//
// A command states a desired state and a result the current one, so either may be
// repeated, or lost and sent again. Their formats need only survive a rolling upgrade.
package wire

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// The services' names.
const (
	Watcher = "watcher"
	Planner = "planner"
	Syncer  = "blacklist-syncer"
	Tracker = "availability-tracker"
	// Coordinator is the swap-coordinator.
	Coordinator = "swap-coordinator"
)

// ClusterRef names a DataCluster, and tells it from an earlier one of that name.
type ClusterRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// Ref returns the reference to a cluster.
func Ref(cluster *v1alpha1.DataCluster) ClusterRef {
	return ClusterRef{Namespace: cluster.Namespace, Name: cluster.Name, UID: cluster.UID}
}

// Key returns the cluster's key.
func (r ClusterRef) Key() bus.Key { return bus.Key{Namespace: r.Namespace, Name: r.Name} }

// Command tells the syncer what is wanted of a cluster's members.
type Command struct {
	Cluster ClusterRef      `json:"cluster"`
	Intent  v1alpha1.Intent `json:"intent"`

	// TraceParent is the trace in which the command was sent.
	TraceParent string `json:"-"`
}

// For reports whether this is the command for the cluster's present intent. It is false for nil.
func (c *Command) For(cluster *v1alpha1.DataCluster) bool {
	return c != nil && c.Cluster.UID == cluster.UID && c.Intent.Revision == cluster.Status.Intent.Revision
}

// TraceUntil returns the command's trace, or "" once the result shows it carried out: an evacuation is kept up for ever. Both may be nil.
func (c *Command) TraceUntil(result *Result) string {
	if c == nil || result != nil && result.Revision == c.Intent.Revision && !slices.ContainsFunc(result.Goals, func(g Goal) bool { return !g.Reached }) {
		return ""
	}
	return c.TraceParent
}

// Commands has the latest command for each cluster.
var Commands = Latest[Command]{
	prefix: "handover.command." + Syncer + ".",
	event:  bus.Event[*Command]{Type: "dev.handover.command.sync.v1", Source: Planner},
	traced: func(c *Command, parent string) { c.TraceParent = parent },
}

// Latest is a family of subjects that keep one value for each cluster.
type Latest[T any] struct {
	prefix string
	event  bus.Event[*T]
	traced func(value *T, parent string)
}

// Put stores a cluster's value or, for nil, removes it.
func (l Latest[T]) Put(ctx context.Context, store bus.Store, cluster bus.Key, value *T) error {
	msg, err := l.event.Seal(ctx, l.prefix+bus.Tokens(cluster), value)
	if err != nil {
		return err
	}
	if value == nil {
		bus.Expiring(msg)
	}
	return store.Publish(ctx, msg)
}

// Table returns an empty mirror of the values.
func (l Latest[T]) Table() *bus.Table[*T] {
	return bus.NewTable(l.prefix+">", func(msg *nats.Msg) (bus.Key, *T, bool, error) {
		value, e, err := envelope.OpenAs[*T](msg, l.event.Type)
		if value != nil && l.traced != nil {
			l.traced(value, e.TraceParent)
		}
		return bus.KeyOf(msg.Subject), value, value != nil, err
	})
}
