package participant

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/denial"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/shared/partitions"
)

const (
	reportsPerLease = 5
	// seekInterval is the time between reports while there is no lease.
	seekInterval = 250 * time.Millisecond
	// reportGap lets transitions that end together share a report.
	reportGap    = 5 * time.Millisecond
	leaveTimeout = time.Second
	// remembered is how many reports back an answer still gives a lease.
	remembered = 4096
)

// Config says who the member is.
type Config struct {
	Cluster partitions.Cluster
	// Member is the name of its pod.
	Member string
	// Address is where peers and clients reach it.
	Address string
}

// Participant is one session of a member. It is safe for concurrent use.
type Participant struct {
	config  Config
	conn    *nats.Conn
	app     Application
	session string
	news    chan struct{}
	working sync.WaitGroup

	mu       sync.Mutex
	replicas map[partitions.Partition]*replica
	revision uint64
	probe    string
	reports  uint64
	sent     map[uint64]time.Time // by the report's number
	lease    time.Duration
	expiry   time.Time
}

// New returns a participant that does nothing until Run.
func New(conn *nats.Conn, config Config, app Application) (*Participant, error) {
	if err := errors.Join(config.Cluster.Validate(), partitions.ValidateMember(config.Member)); err != nil {
		return nil, err
	}
	stored, err := app.Stored()
	if err != nil {
		return nil, fmt.Errorf("listing the stored replicas: %w", err)
	}
	p := &Participant{
		config: config, conn: conn, app: app, session: rand.Text(), news: make(chan struct{}, 1),
		replicas: map[partitions.Partition]*replica{}, sent: map[uint64]time.Time{},
	}
	for _, s := range stored {
		p.replicas[s.Partition] = newReplica(s.Partition, s.Epoch)
	}
	return p, nil
}

// Leads reports whether this member leads the partition at this moment. It turns false by itself, before another member
// is made leader, if Handover is not heard from. Ask before each read or write, and again before answering.
func (p *Participant) Leads(partition partitions.Partition) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.replicas[partition]
	return r != nil && r.leading && time.Now().Before(p.expiry)
}

// Run reports and takes orders until ctx ends, and then leaves, so that others take over at once. Call it once.
// It outlasts any outage, and returns early only if the connection is closed or NATS refuses its reports.
func (p *Participant) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer p.leave()
	defer cancel()
	inbox := make(chan *nats.Msg, 256)
	subscription, err := p.conn.ChanSubscribe(p.config.Cluster.OrdersSubject(p.config.Member), inbox)
	if err != nil {
		return fmt.Errorf("subscribing to orders: %w", err)
	}
	defer func() { _ = subscription.Unsubscribe() }() // It fails only if the connection is gone.
	_, err = denial.Watch(ctx, p.conn, p.config.Cluster.ReportSubject(), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, p.converse(ctx, inbox)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (p *Participant) converse(ctx context.Context, inbox <-chan *nats.Msg) error {
	due := time.NewTimer(0)
	defer due.Stop()
	for soon := false; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case msg := <-inbox:
			// Orders that cannot be read renew no lease, which is all that is safe to make of them.
			if orders, err := envelope.OpenPacked[partitions.Orders](msg, partitions.OrdersType); err == nil {
				p.obey(ctx, orders)
			}
		case <-p.news:
			if !soon {
				soon = true
				due.Reset(reportGap)
			}
		case <-due.C:
			if err := p.report(false); errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) {
				return fmt.Errorf("reporting: %w", err)
			}
			soon = false
			due.Reset(p.interval())
		}
	}
}

func (p *Participant) interval() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.expiry) {
		return p.lease / reportsPerLease
	}
	return seekInterval
}

// obey takes the orders and the lease under one lock, so that a new lease never covers an old leadership.
func (p *Participant) obey(ctx context.Context, orders partitions.Orders) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if orders.Session != p.session || orders.Revision < p.revision {
		return
	}
	if orders.Revision != p.revision || orders.Probe != p.probe {
		p.announce()
	}
	p.revision, p.probe, p.lease = orders.Revision, orders.Probe, time.Duration(orders.LeaseSeconds)*time.Second
	if sent, known := p.sent[orders.Report]; known && sent.Add(p.lease).After(p.expiry) {
		p.expiry = sent.Add(p.lease)
	}

	wanted := map[partitions.Partition]Transition{}
	for _, order := range orders.Replicas {
		t := Transition{Partition: order.Partition, To: order.State, Epoch: order.Epoch}
		for _, name := range order.Peers {
			t.Peers = append(t.Peers, partitions.Peer{Name: name, Address: orders.Addresses[name]})
		}
		wanted[order.Partition] = t
		if p.replicas[order.Partition] == nil && order.State.Active() {
			p.replicas[order.Partition] = newReplica(order.Partition, 0)
		}
	}
	for partition, r := range p.replicas {
		t, named := wanted[partition]
		if !named {
			t = Transition{Partition: partition, To: partitions.Offline}
		}
		p.steer(ctx, r, t)
	}
}

// announce has a report sent soon.
func (p *Participant) announce() {
	select {
	case p.news <- struct{}{}:
	default:
	}
}

func (p *Participant) report(leaving bool) error {
	p.mu.Lock()
	p.reports++
	p.sent[p.reports] = time.Now()
	delete(p.sent, p.reports-remembered)
	report := partitions.Report{
		Member: p.config.Member, Session: p.session, Number: p.reports, Address: p.config.Address,
		Revision: p.revision, Probe: p.probe, Leaving: leaving,
	}
	for _, partition := range slices.SortedFunc(maps.Keys(p.replicas), partitions.Partition.Compare) {
		report.Replicas = append(report.Replicas, p.replicas[partition].Replica)
	}
	p.mu.Unlock()

	if lagger, ok := p.app.(Lagger); ok {
		for i, r := range report.Replicas {
			report.Replicas[i].Lag = lagger.Lag(r.Partition)
		}
	}
	msg, err := envelope.SealPacked(p.config.Cluster.ReportSubject(), p.config.Member, partitions.ReportType, report)
	if err != nil {
		return err
	}
	return p.conn.PublishMsg(msg)
}

func (p *Participant) leave() {
	p.mu.Lock()
	p.expiry = time.Time{}
	p.mu.Unlock()
	p.working.Wait()
	// If this is lost, the lease runs out instead.
	if p.report(true) == nil {
		_ = p.conn.FlushTimeout(leaveTimeout)
	}
}
