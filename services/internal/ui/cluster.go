package ui

import (
	"strings"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/internal/tail"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// staleAfter is when the tracker, too, stops believing the facts.
const staleAfter = 3 * facts.HeartbeatInterval

// cluster mirrors the facts that the page shows. One reader feeds all of them, so a user who may not read them is refused once.
type cluster struct {
	nodes        *bus.Table[*corev1.Node]
	pods         *bus.Table[*corev1.Pod]
	dataClusters *bus.Table[*v1alpha1.DataCluster]
	budgets      *bus.Table[*v1alpha1.AvailabilityBudget]
	heartbeat    *facts.Heartbeat
	feeds        []bus.Feed
}

func newCluster(scope Scope) *cluster {
	c := &cluster{
		nodes: facts.Nodes.Table(),
		pods: facts.Pods.TableOf(func(p *corev1.Pod) bool {
			return scope.covers(p.Namespace) && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
		}),
		dataClusters: facts.DataClusters.TableOf(func(d *v1alpha1.DataCluster) bool { return scope.covers(d.Namespace) }),
		budgets:      facts.Budgets.TableOf(func(b *v1alpha1.AvailabilityBudget) bool { return scope.covers(b.Namespace) }),
		heartbeat:    facts.Freshness(clock.RealClock{}, nil),
	}
	c.feeds = []bus.Feed{c.pods, c.nodes, c.dataClusters, c.budgets, c.heartbeat}
	return c
}

func (c *cluster) reader() tail.Reader {
	return tail.Reader{Stream: bus.FactStream, Filter: "handover.fact.>", LatestOnly: true}
}

func (c *cluster) start() {
	for _, feed := range c.feeds {
		feed.Start()
	}
}

func (c *cluster) apply(msg *nats.Msg) {
	for _, feed := range c.feeds {
		if strings.HasPrefix(msg.Subject, strings.TrimSuffix(feed.Filter(), ">")) {
			_ = feed.Apply(bus.Stored{Msg: msg}) // The services report a fact that cannot be read.
			return
		}
	}
}

func (c *cluster) caughtUp() {
	for _, feed := range c.feeds {
		feed.CaughtUp()
	}
}

func (c *cluster) isStale() bool { return c.heartbeat.Age() > staleAfter }
