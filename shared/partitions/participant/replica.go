package participant

import (
	"context"
	"fmt"
	"time"

	"github.com/handover-dev/handover/shared/partitions"
)

// A replica rests in the state ERROR for a time that doubles with each failure in a row.
const firstRest, lastRest = time.Second, 30 * time.Second

// replica is guarded by its participant's lock.
type replica struct {
	partitions.Replica
	wanted Transition
	// leading ends with the order to lead, and so before the transition that follows it.
	leading bool
	// busy means that a goroutine is taking it to what is wanted; interrupt ends the transition that it is in.
	busy      bool
	interrupt context.CancelFunc
	rest      time.Duration
}

func newReplica(partition partitions.Partition, epoch uint64) *replica {
	return &replica{
		Replica: partitions.Replica{Partition: partition, State: partitions.Offline, Epoch: epoch},
		wanted:  Transition{Partition: partition, To: partitions.Offline}, interrupt: func() {},
	}
}

func sameOrder(a, b Transition) bool { return a.To == b.To && a.Epoch == b.Epoch }

// steer is called with the lock held.
func (p *Participant) steer(ctx context.Context, r *replica, t Transition) {
	same := sameOrder(r.wanted, t)
	if r.wanted = t; same {
		return
	}
	r.leading, r.Pending = r.leading && t.To == partitions.Leader, t.To
	r.interrupt()
	p.announce()
	if !r.busy {
		r.busy = true
		p.working.Go(func() {
			for p.advance(ctx, r) {
			}
		})
	}
}

// advance makes one transition, and reports whether another is due.
func (p *Participant) advance(ctx context.Context, r *replica) (again bool) {
	transit, interrupt := context.WithCancel(ctx)
	defer interrupt()
	p.mu.Lock()
	t := r.wanted
	t.From, r.Pending, r.interrupt = r.State, t.To, interrupt
	p.mu.Unlock()

	err := p.app.Transition(transit, t)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.announce()
	// An order can be taken back and given again, so one that was interrupted is carried out anew.
	again = transit.Err() != nil
	switch {
	case err == nil:
		r.arrive(t, again)
	case !again:
		r.State, r.Pending, r.Error, r.leading = partitions.Error, "", fmt.Sprintf("%.200s", err), false
		r.rest = min(max(2*r.rest, firstRest), lastRest)
		rested := time.After(r.rest)
		p.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-rested:
		}
		p.mu.Lock()
		again = true
	}
	if !again && t.To == partitions.Dropped {
		delete(p.replicas, t.Partition)
	}
	r.busy = again && ctx.Err() == nil
	return r.busy
}

func (r *replica) arrive(t Transition, superseded bool) {
	r.State, r.Error = t.To, ""
	switch {
	case t.To.Active():
		r.Epoch, r.rest = max(r.Epoch, t.Epoch), 0
	case t.To == partitions.Dropped:
		r.State, r.Epoch = partitions.Offline, 0
	}
	if !superseded {
		r.Pending, r.leading = "", t.To == partitions.Leader
	}
}
