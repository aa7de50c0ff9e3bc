// Package service runs a service: its connections, logs, probes and metrics, and the one loop that all share.
//
// A service only declares its [Parts]. [Run] binds them to NATS and to real
// time; the simulation binds the same parts to its own bus and clock.
package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
)

// Service is one of Handover's services.
type Service interface {
	Name() string
	// Summary says in a line what it does.
	Summary() string
	// AddFlags registers the flags that only this service has.
	AddFlags(*pflag.FlagSet)
	// Assemble builds the parts. It does no I/O.
	Assemble(Env) (Parts, error)
}

// Env is a service's view of the world.
type Env struct {
	Bus bus.Store
	// Kube has no cache: every read is live.
	Kube client.WithWatch
	// KubeConfig is for what Kube cannot do, such as forwarding a port.
	KubeConfig *rest.Config
	Clock      clock.PassiveClock
	Log        zerolog.Logger
	Metrics    prometheus.Registerer
	// OwnNamespace is where Handover runs, or "".
	OwnNamespace string
	// Order, if set, has [Env.Together] make its calls one by one, in the order that it returns. A simulation's seed must decide that.
	Order func(calls int) []int
}

// Exempt returns the namespaces that webhooks and gates leave out (rule NeverBlockOurselves).
func (e Env) Exempt() []string {
	if e.OwnNamespace == "" || e.OwnNamespace == metav1.NamespaceSystem {
		return []string{metav1.NamespaceSystem}
	}
	return []string{metav1.NamespaceSystem, e.OwnNamespace}
}

// Parts are what a service consists of.
type Parts struct {
	// Feeds are its mirrors. Inboxes, responders and loops start once all have caught up.
	Feeds      []bus.Feed
	Inboxes    []bus.Inbox
	Responders []bus.Responder
	Loops      []*Loop
	// Lull, if set, holds the loops' passes back while it lasts.
	Lull *Lull
	// Tasks run from the start until their context ends. An error stops the service.
	Tasks []func(context.Context, *bus.Conn) error
	// Ready may name one more reason why the service is not ready.
	Ready func() error
}
