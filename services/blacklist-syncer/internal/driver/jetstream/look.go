package jetstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/services/internal/driver"
)

const (
	accountsPerPage = 128
	// A replica has this many further looks, this far apart, in which to show that it keeps up.
	secondLooks, lookPause = 4, 20 * time.Millisecond
)

// look asks every pod, and every other member of the meta group, what it holds.
func (d *jetStream) look(ctx context.Context) (*view, error) { return d.lookPast(ctx, nil) }

// lookPast is look, but does not wait again for a pod that was silent in an earlier view. That may be nil.
func (d *jetStream) lookPast(ctx context.Context, earlier *view) (*view, error) {
	v := &view{servers: map[string]*server{}}
	var asking sync.WaitGroup
	for _, pod := range d.cluster.Pods {
		s := &server{name: pod.Name, idle: pod.Idle}
		v.servers[s.name] = s
		if earlier != nil && earlier.servers[s.name].err != nil {
			s.err = earlier.servers[s.name].err
			continue
		}
		asking.Go(func() {
			if s.conn, s.err = d.conn(ctx, pod); s.err == nil {
				s.err = s.read(ctx)
			}
			if s.idle && driver.IsFault(s.err) { // A twin that is set up wrongly must not stop all work on the others.
				s.err = errors.New(s.err.Error())
			}
		})
	}
	asking.Wait()

	witness, err := d.witness(v)
	if err != nil {
		return nil, err
	}
	for _, peer := range witness.metaPeers() {
		s := v.servers[peer.Name]
		if s == nil {
			s = &server{name: peer.Name, conn: witness.conn}
			v.servers[s.name] = s
			if peer.Offline {
				s.err = errors.New("it is offline")
			} else {
				asking.Go(func() { s.err = s.read(ctx) })
			}
		}
		s.id, s.member, s.silent = peer.Peer, true, peer.Active
	}
	asking.Wait()

	for _, s := range v.servers {
		if fault := (*driver.Fault)(nil); errors.As(s.err, &fault) {
			return nil, fault
		}
	}
	v.assemble()
	return v, nil
}

// witness picks the pod whose word counts on who is in the meta group: its leader if possible.
func (d *jetStream) witness(v *view) (*server, error) {
	standing := func(s *server) int {
		switch {
		case !s.running():
			return 0
		case s.idle && !v.followed(s): // It may be in another cluster altogether.
			return 1
		case s.Meta.Leader == "":
			return 2
		case s.Meta.Leader != s.name:
			return 3
		}
		return 4
	}
	var best *server
	problem := errors.New("no pod runs JetStream")
	for _, pod := range d.cluster.Pods {
		s := v.servers[pod.Name]
		switch {
		case driver.IsFault(s.err):
			return nil, s.err
		case errors.Is(s.err, nats.ErrNoResponders):
			problem = d.badSecret("holds a user who is not in the system account", "use one of the account that system_account names")
		case s.err != nil && !driver.IsFault(problem):
			problem = fmt.Errorf("no JetStream server answers; %s: %w", s.name, s.err)
		case s.running() && (best == nil || standing(s) > standing(best)):
			best = s
		}
	}
	if best == nil {
		return nil, problem
	}
	return best, nil
}

// followed reports whether a pod that is not idle takes the server for the meta leader.
func (v *view) followed(leader *server) bool {
	for _, s := range v.servers {
		if !s.idle && s.running() && s.Meta.Leader == leader.name {
			return true
		}
	}
	return false
}

// read fills in what the server says of itself, for all accounts.
func (s *server) read(ctx context.Context) error {
	var accounts []accountDetail
	for total := -1; len(accounts) != total; {
		page, err := ask[jsz](ctx, s, "JSZ", query{Consumer: true, Config: true, Offset: len(accounts), Limit: accountsPerPage})
		if err != nil {
			return err
		}
		if total >= 0 && (page.Data.Total != total || len(page.Data.Accounts) == 0) {
			return errors.New("its accounts changed while they were read")
		}
		s.info, s.jsz = page.Server, page.Data
		accounts, total = append(accounts, page.Data.Accounts...), page.Data.Total
	}
	s.Accounts = accounts

	if !canEvacuate(s.info.Version) {
		return &driver.Fault{
			Reason:  "VersionTooOld",
			Message: fmt.Sprintf("%s runs nats-server %s, which cannot evacuate a server", s.name, s.info.Version),
			Remedy:  "upgrade every server to 2.15 or later",
		}
	}
	if s.info.Cluster == "" {
		return &driver.Fault{
			Reason:  "NotClustered",
			Message: s.name + " is in no cluster, so its data has nowhere to go",
			Remedy:  "give the servers a cluster block with a name and routes",
		}
	}
	return nil
}

func canEvacuate(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > 2 || major == 2 && minor >= 15)
}

// lookClosely is look for judging health. Under load some replica is a few
// messages behind at any instant, so it counts as behind only if it stays so.
// The health of the excused servers is left out of account.
func (d *jetStream) lookClosely(ctx context.Context, excused ...string) (*view, error) {
	return d.lookUntilCurrent(ctx, false, excused)
}

// lookAtHolders is lookClosely, with the vacant servers excused too. It is not for moving streams, which may go to those.
func (d *jetStream) lookAtHolders(ctx context.Context, excused ...string) (*view, error) {
	return d.lookUntilCurrent(ctx, true, excused)
}

func (d *jetStream) lookUntilCurrent(ctx context.Context, excuseVacant bool, excused []string) (*view, error) {
	var earlier *view
	for looks := 0; ; looks++ {
		v, err := d.lookPast(ctx, earlier)
		if err != nil {
			return nil, err
		}
		v.excuse(excused...)
		if excuseVacant {
			if err := d.excuseVacant(ctx, v); err != nil {
				return nil, err
			}
		}
		if earlier != nil {
			v.creditProgress(earlier)
		}
		if looks == secondLooks || v.disorder() != nil || v.lag() == nil {
			return v, nil
		}
		time.Sleep(lookPause)
		earlier = v
	}
}
