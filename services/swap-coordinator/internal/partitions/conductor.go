package partitions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions/control"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

const (
	source    = "handover/" + wire.Coordinator
	inboxSize = 8192
)

// conductor is one term of a cluster's controller. It ends at the first write that fails, and the next starts from the record.
type conductor struct {
	*host
	conn     *bus.Conn
	key      bus.Key
	subjects partitions.Cluster
	log      zerolog.Logger
	stop     func()
	woken    chan struct{}
	desk     desk

	store      store
	controller *control.Controller
	wish       control.Wish
	saved      bool
	routing    *partitions.Routing
	announced  *nats.Msg
	sent       map[string]*partitions.Orders
	// gaveWay means that the last pass left its orders to the next.
	gaveWay bool
}

func newConductor(h *host, conn *bus.Conn, key bus.Key, stop func()) *conductor {
	return &conductor{
		host: h, conn: conn, key: key, subjects: partitions.Cluster{Namespace: key.Namespace, Name: key.Name}, stop: stop,
		log:   h.env.Log.With().Stringer("cluster", key).Logger(),
		woken: make(chan struct{}, 1), desk: desk{asked: make(chan *question)}, store: store{bus: conn, key: key},
	}
}

// wake says that the facts have changed.
func (c *conductor) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// pressed reports whether new facts wait, which may be a commit. Reports and orders give way to them,
// but not twice in a row, or a stream of facts would let the leases run out.
func (c *conductor) pressed() bool { return len(c.woken) > 0 && !c.gaveWay }

func (c *conductor) run(ctx context.Context) error {
	if err := c.takeOver(ctx); err != nil {
		return err
	}
	inbox := make(chan *nats.Msg, inboxSize)
	unsubscribe, err := c.conn.Listen(inbox, c.subjects.ReportSubject(), c.subjects.LookupSubject())
	if err != nil {
		return err
	}
	defer unsubscribe()
	responder := wire.Partitions(c.key).Responder(c.ask)
	responder.Unshared = true // In a queue group, a replica that hangs would go on being dealt questions.
	deaf := make(chan error, 1)
	go func() { deaf <- c.conn.Respond(ctx, responder) }()

	beat := time.NewTimer(0)
	defer beat.Stop()
	lastBeat, again := time.Now(), make(chan struct{}, 1)
	for {
		var beating, rereading, news bool
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-deaf:
			return err
		case <-beat.C:
			beating = true
		case <-c.woken:
			rereading = true
		case <-again:
			news = true
		case <-c.desk.timeUp:
			c.desk.late, news = true, true
		case q := <-c.desk.asked:
			news = c.take(q)
		case msg := <-inbox:
			news = c.receive(msg)
		}
		for range len(inbox) {
			if !beating && c.pressed() {
				break
			}
			news = c.receive(<-inbox) || news
		}
		select {
		case <-c.woken:
			rereading = true
		default:
		}
		if !news && !beating && !rereading {
			continue
		}

		now := time.Now()
		if now.Sub(lastBeat) > 2*c.controller.Pace() {
			c.controller.Excuse(now) // It is this process that was silent.
		}
		if beating {
			lastBeat = now
			beat.Reset(c.controller.Pace())
		}
		if beating || rereading {
			if err := c.reread(); err != nil {
				return err
			}
		}
		changed, err := c.pass(ctx, now, beating)
		if err != nil {
			return err
		}
		if changed && len(again) == 0 {
			again <- struct{}{}
		}
	}
}

func (c *conductor) takeOver(ctx context.Context) error {
	cluster := c.known.DataClusters.Get(c.key)
	if cluster == nil {
		return errGone
	}
	c.store.cluster = cluster.UID
	record, floor, err := c.store.open(ctx)
	if err != nil {
		return err
	}
	// The earlier controller could grant leases until just now, so silence counts from here.
	c.controller = control.New(record, floor, time.Now())
	c.log.Info().Bool("rebuilding", record.Revision == 0).Msg("controlling partitions")
	if err := c.reread(); err != nil {
		return err
	}
	_, err = c.pass(ctx, time.Now(), false)
	return err
}

var errGone = errors.New("the DataCluster is gone")

func (c *conductor) reread() error {
	cluster := c.known.DataClusters.Get(c.key)
	if cluster == nil || cluster.UID != c.store.cluster || cluster.Spec.Driver.Partitions == nil {
		return errGone
	}
	c.wish = control.Observe(control.Facts{
		Cluster: cluster, Set: c.known.StatefulSet(cluster), Pods: c.known.Members(cluster),
		Node: func(name string) *corev1.Node { return c.nodes.Get(bus.Key{Name: name}) },
	}, c.controller.Record())
	return nil
}

// receive takes a report, or answers a lookup, and says whether a step is called for.
func (c *conductor) receive(msg *nats.Msg) (news bool) {
	if msg.Subject == c.subjects.LookupSubject() {
		answer := &nats.Msg{Subject: msg.Reply}
		// A question that cannot be read, such as an empty one, asks for the table.
		if lookup, _ := envelope.OpenPacked[partitions.Lookup](msg, partitions.LookupType); lookup.Revision < c.routing.Revision {
			answer.Header, answer.Data = c.announced.Header, c.announced.Data
		}
		_ = c.conn.Send(answer) // The spectator asks again.
		return false
	}
	report, err := envelope.OpenPacked[partitions.Report](msg, partitions.ReportType)
	if err != nil {
		c.metrics.unreadable.Inc()
		c.desk.unreadable = err
		return false
	}
	return c.controller.Hear(report, time.Now())
}

// pass decides, and lets nothing out before a write has shown that this is still the controller.
func (c *conductor) pass(ctx context.Context, now time.Time, beating bool) (changed bool, err error) {
	defer func() { c.metrics.passes.Observe(time.Since(now).Seconds()) }()
	changed = c.controller.Step(c.wish, now) || !c.saved
	if changed {
		if err := c.publish(ctx); err != nil {
			return false, err
		}
	}
	if beating || c.sent == nil {
		c.sent = map[string]*partitions.Orders{} // All are due again, which renews the leases.
	}
	if c.gaveWay, err = c.instruct(ctx, changed); beating {
		c.metrics.tally(c.key, c.controller.Tally())
	}
	return changed, err
}

// publish stores the record, and then announces its routing table, which is made meanwhile.
func (c *conductor) publish(ctx context.Context) error {
	var saving errgroup.Group
	saving.Go(func() error { return c.store.save(ctx, c.controller.Record()) })
	routing, announcement, err := c.controller.Routing(), c.announced, error(nil)
	if c.routing == nil || !sameRouting(routing, c.routing) {
		announcement, err = envelope.SealPacked(c.subjects.RoutingSubject(), source, partitions.RoutingType, routing)
	}
	if err := errors.Join(saving.Wait(), err); err != nil {
		return err
	}
	if c.saved = true; announcement == c.announced {
		return nil
	}
	c.routing, c.announced = routing, announcement
	return c.conn.Send(announcement)
}

// instruct answers the questions that can be, and sends the orders that are due.
func (c *conductor) instruct(ctx context.Context, confirmed bool) (gaveWay bool, _ error) {
	if c.pressed() {
		return true, nil
	}
	settled := c.settle()
	due := c.controller.Orders()
	maps.DeleteFunc(due, func(name string, orders *partitions.Orders) bool { return sameOrders(orders, c.sent[name]) })
	if !confirmed && len(due)+len(settled) > 0 {
		if err := c.store.confirm(ctx); err != nil {
			return false, err
		}
	}
	for _, q := range settled {
		q.answered <- q.answer
	}
	for name, orders := range due {
		if c.pressed() {
			return true, nil
		}
		msg, err := envelope.SealPacked(c.subjects.OrdersSubject(name), source, partitions.OrdersType, orders)
		if err == nil {
			err = c.conn.Send(msg)
		}
		if err != nil {
			return false, err
		}
		c.sent[name] = orders
	}
	return false, nil
}

// retire lets the record go if the DataCluster is gone. Only the API server is believed: after a lost bus, no fact is there for a while.
func (c *conductor) retire(ctx context.Context) {
	if ctx.Err() != nil || !c.saved || c.wanted(c.key) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cluster, err := kube.Find[v1alpha1.DataCluster](ctx, c.env.Kube, c.key)
	if err == nil && cluster == nil {
		err = c.store.discard(ctx)
	}
	if err != nil {
		c.log.Warn().Err(err).Msg("the record of the partitions stays behind")
	}
}

func sameOrders(a, b *partitions.Orders) bool {
	return b != nil && a.Session == b.Session && a.Probe == b.Probe && slices.EqualFunc(a.Replicas, b.Replicas, func(x, y partitions.Order) bool {
		return x.Partition == y.Partition && x.State == y.State && x.Epoch == y.Epoch
	})
}

func sameRouting(a, b *partitions.Routing) bool {
	sameRoute := func(x, y partitions.Route) bool { return x.Leader == y.Leader && slices.Equal(x.Replicas, y.Replicas) }
	return slices.Equal(a.Members, b.Members) &&
		maps.EqualFunc(a.Resources, b.Resources, func(x, y []partitions.Route) bool { return slices.EqualFunc(x, y, sameRoute) })
}
