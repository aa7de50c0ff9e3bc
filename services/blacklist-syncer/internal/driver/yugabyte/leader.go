package yugabyte

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
)

const (
	// attempts is enough for a lost race on the config and a failover in one call.
	attempts      = 4
	searchTimeout = 10 * time.Second
)

// master is an open connection to a master, and what it said of itself.
type master struct {
	rpc.Master
	*rpc.Conn
	pod driver.Pod
	web *web
}

// hangUp closes both of its connections. It may be called on nil.
func (m *master) hangUp() {
	if m != nil {
		m.Close()
		m.web.close()
	}
}

// withLeader runs step against the leader. If that fails, it finds the leader anew and starts
// the step over, so all that a step has seen came from one leader. A step must read before it writes.
func withLeader[T any](ctx context.Context, y *yugabyte, step func(leader *master) (T, error)) (result T, err error) {
	for range attempts {
		if y.leader == nil {
			if y.leader, err = y.findLeader(ctx); err != nil {
				break
			}
		}
		if result, err = step(y.leader); err == nil {
			return result, nil
		}
		err = fmt.Errorf("asking master %s/%s: %w", y.leader.pod.Namespace, y.leader.pod.Name, err)
		y.Close()
		if driver.IsFault(err) || ctx.Err() != nil {
			break
		}
	}
	var none T
	return none, err
}

// endpoint is where a master may be.
type endpoint struct {
	pod  driver.Pod
	port int
}

// finding is what came of asking one master: that it leads, or whom it knows, or an error.
type finding struct {
	leader *master
	peers  []rpc.Master
	err    error
}

// findLeader asks the masters behind the Service, and then the masters that those name.
// It asks them all at once, so that one whose node is gone delays nothing.
func (y *yugabyte) findLeader(ctx context.Context) (*master, error) {
	pods, err := y.cluster.Reach.ServicePods(ctx, y.spec.MasterService)
	if fault, ok := errors.AsType[*driver.Fault](err); ok {
		named := *fault
		named.Remedy = `set spec.driver.yugabyte.masterService to the masters' Service, which the chart calls "yb-masters" or "<full name>-yb-masters"`
		return nil, &named
	} else if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	findings, asked, pending := make(chan finding), map[[2]string]bool{}, 0
	ask := func(at endpoint) {
		if key := [2]string{at.pod.Namespace, at.pod.Name}; !asked[key] && at.pod.IP != "" {
			asked[key] = true
			pending++
			go func() { findings <- y.probe(ctx, at) }()
		}
	}
	defer func() {
		cancel()
		for ; pending > 0; pending-- {
			(<-findings).leader.hangUp()
		}
	}()

	for _, pod := range pods {
		ask(endpoint{pod, int(y.spec.MasterPort)})
	}
	var failures []error
	for pending > 0 {
		found := <-findings
		pending--
		if found.leader != nil {
			return found.leader, nil
		}
		if found.err != nil {
			failures = append(failures, found.err)
		}
		for _, peer := range found.peers {
			if at, err := y.locate(ctx, peer); err == nil {
				ask(at)
			} else if peer.Leader {
				failures = append(failures, err)
			}
		}
	}
	return nil, y.noLeader(len(asked), failures)
}

func (y *yugabyte) probe(ctx context.Context, at endpoint) (found finding) {
	defer func() {
		if found.err != nil {
			found.err = fmt.Errorf("%s/%s: %w", at.pod.Namespace, at.pod.Name, found.err)
		}
	}()
	conn, err := y.dialer.dialRPC(ctx, at.pod, at.port)
	if err != nil {
		return finding{err: err}
	}
	self, err := conn.GetMasterRegistration(ctx)
	if err == nil && self.Leader {
		return finding{leader: &master{Master: self, Conn: conn, pod: at.pod, web: newWeb(y.dialer, at.pod, self.HTTP)}}
	}
	defer conn.Close()
	if err != nil {
		return finding{err: faultIfTurnedAway(err)}
	}
	peers, err := conn.ListMasters(ctx)
	return finding{peers: peers, err: err}
}

// locate finds the pod of a master that another master named.
func (y *yugabyte) locate(ctx context.Context, peer rpc.Master) (endpoint, error) {
	failure := fmt.Errorf("master %s has no address", peer.UUID)
	for i, address := range peer.Addresses() {
		pod, err := y.cluster.Reach.Resolve(ctx, address.Host)
		if err == nil {
			return endpoint{pod, address.Port}, nil
		}
		if i == 0 {
			failure = err
		}
	}
	if driver.IsFault(failure) {
		failure = &driver.Fault{
			Reason:  "MasterOutOfReach",
			Rule:    events.StayInNamespace,
			Message: fmt.Sprintf("master %s is no pod of namespace %s or of its peers", peer.Address(), y.cluster.Namespace),
			Remedy:  "have an administrator list the namespaces of all zones in the syncer's --peer-namespaces",
		}
	}
	return endpoint{}, failure
}

func (y *yugabyte) noLeader(asked int, failures []error) error {
	if i := slices.IndexFunc(failures, driver.IsFault); i >= 0 {
		return failures[i]
	}
	if asked == 0 {
		return fmt.Errorf("no pod of the masters' Service %s is running", y.spec.MasterService)
	}
	message := fmt.Sprintf("found no leader among %s", words.Count(asked, "YugabyteDB master"))
	if len(failures) == 0 {
		return errors.New(message)
	}
	var causes []string
	for _, failure := range failures {
		causes = append(causes, failure.Error())
	}
	slices.Sort(causes)
	message += " (" + strings.Join(causes, "; ") + ")"
	if len(failures) == asked {
		message += "; if they are running, check masterPort and tls in spec.driver.yugabyte"
	}
	return errors.New(message)
}
