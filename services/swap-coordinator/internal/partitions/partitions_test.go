package partitions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/partitionstest"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions/control"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/shared/partitions/participant"
	"github.com/handover-dev/handover/shared/partitions/spectator"
)

var (
	key      = bus.Key{Namespace: "demo", Name: "db"}
	subjects = partitions.Cluster{Namespace: "demo", Name: "db"}
)

func assemble(env service.Env) (service.Parts, error) {
	known, nodes := facts.NewMirror(), facts.Nodes.Table()
	parts := service.Parts{Feeds: append(known.Feeds(), nodes)}
	AddTo(&parts, env, known, nodes)
	return parts, nil
}

// dataless is an application whose transitions take no time.
type dataless struct{}

func (dataless) Stored() ([]participant.Stored, error)                    { return nil, nil }
func (dataless) Transition(context.Context, participant.Transition) error { return nil }

// rig is a controller and its participants on real NATS.
type rig struct {
	*partitionstest.Cluster
	t       testing.TB
	servers *bustest.Bus
	conn    *bus.Conn
}

func newRig(t testing.TB, members int, spec v1alpha1.PartitionsDriver) *rig {
	r := &rig{t: t, servers: bustest.Start(t, 1)}
	var names []string
	for i := range members {
		names = append(names, fmt.Sprint("db-", i))
	}
	r.conn = r.servers.Service(wire.Coordinator)
	r.Cluster = partitionstest.NewCluster(t, r.conn, key, spec, names...)
	for i, name := range names {
		r.join(name, fmt.Sprint("z", i%3))
	}
	r.Control(r.conn, assemble)
	r.await("a healthy cluster", wire.PartitionsQuestion{Call: wire.CallSurvey}, func(a wire.PartitionsAnswer) bool { return a.Survey.Unhealthy == nil })
	return r
}

func (r *rig) join(name, zone string) {
	r.SetPod(name, zone, true)
	p, err := participant.New(r.servers.User(), participant.Config{Cluster: subjects, Member: name, Address: name + ":1"}, dataless{})
	require.NoError(r.t, err)
	var running sync.WaitGroup
	running.Go(func() { _ = p.Run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
}

func (r *rig) await(what string, question wire.PartitionsQuestion, test func(wire.PartitionsAnswer) bool) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		answer, err := wire.Partitions(key).Ask(r.t.Context(), r.conn, question)
		return err == nil && test(answer)
	}, 3*bustest.Patience, 5*bustest.Tick, what)
}

func (r *rig) watch() *spectator.Spectator {
	s, err := spectator.Watch(r.t.Context(), r.servers.User(), subjects)
	require.NoError(r.t, err)
	r.t.Cleanup(s.Close)
	return s
}

func TestAControllerThatWasReplacedCanWriteNothing(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, servers *bustest.Bus) {
		conn := servers.Service(wire.Coordinator)
		open := func() (*store, control.Record, uint64) {
			s := &store{bus: conn, key: key, cluster: "uid"}
			var record control.Record
			var floor uint64
			require.Eventually(t, func() bool {
				var err error
				record, floor, err = s.open(t.Context())
				return err == nil
			}, bustest.Patience, bustest.Tick)
			return s, record, floor
		}
		old, _, floor := open()
		require.NoError(t, old.save(t.Context(), control.Record{Revision: floor + 1}))
		stale := *old
		_, record, _ := open()
		require.Equal(t, floor+1, record.Revision)
		require.ErrorIs(t, old.confirm(t.Context()), bus.ErrConflict)
		require.ErrorIs(t, old.save(t.Context(), record), bus.ErrConflict)

		// On a new bus the same writes are made again, and must not get the same numbers.
		servers.Restart(true)
		servers.Service(wire.Coordinator)
		next, record, nextFloor := open()
		require.Zero(t, record.Revision)
		require.Greater(t, nextFloor, floor+10)
		require.NoError(t, next.save(t.Context(), record))
		require.ErrorIs(t, stale.confirm(t.Context()), bus.ErrConflict)
		require.ErrorIs(t, stale.save(t.Context(), record), bus.ErrConflict)
	})
}

// overtaken is a bus on which something else happens just before the record is read.
type overtaken struct {
	bus.Store
	meanwhile func()
}

func (o overtaken) Last(ctx context.Context, subject string) (bus.Stored, error) {
	if strings.Contains(subject, ".record.") {
		o.meanwhile()
	}
	return o.Store.Last(ctx, subject)
}

func TestOfTwoThatTakeOverAtOnceOneFails(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t, 1).Service(wire.Coordinator)
	slow := &store{key: key, bus: overtaken{Store: conn, meanwhile: func() {
		_, _, err := (&store{key: key, bus: conn}).open(t.Context())
		require.NoError(t, err)
	}}}
	_, _, err := slow.open(t.Context())
	require.ErrorIs(t, err, bus.ErrConflict)
}

func TestTheFirstFormatIsStillRead(t *testing.T) {
	recorded, err := os.ReadFile("testdata/record-1.json")
	require.NoError(t, err)
	found, e, err := envelope.OpenAs[stored](&nats.Msg{Data: recorded}, recordType)
	require.NoError(t, err)
	understood, err := json.Marshal(found)
	require.NoError(t, err)
	require.JSONEq(t, string(e.Data), string(understood))
}

// refusing is a bus on which every write of an assignment meets a later one.
type refusing struct{ bus.Store }

func (refusing) Append(context.Context, *nats.Msg, uint64) (uint64, error) { return 0, bus.ErrConflict }

func TestNoLeaseIsGrantedWithoutAWrite(t *testing.T) {
	t.Parallel()
	servers := bustest.Start(t, 1)
	conn, user := servers.Service(wire.Coordinator), servers.User()
	orders, err := user.SubscribeSync(subjects.OrdersSubject("db-0"))
	require.NoError(t, errors.Join(err, user.Flush()))
	c := newConductor(&host{metrics: newMetrics(nil)}, conn, key, nil)
	c.controller, c.wish = control.New(control.Record{}, 1, time.Now()), control.Wish{Seats: map[string]control.Seat{"db-0": {Role: control.Holder}}}
	beat := func(number uint64) (changed bool, _ error) {
		c.controller.Hear(partitions.Report{Member: "db-0", Session: "s", Number: number}, time.Now())
		return c.pass(t.Context(), time.Now(), true)
	}
	for number := range uint64(2) {
		_, err := beat(1 + number)
		require.NoError(t, err)
	}

	c.store.bus = refusing{conn}
	_, err = beat(3)
	require.ErrorIs(t, err, bus.ErrConflict)
	require.NoError(t, conn.Send(&nats.Msg{Subject: subjects.OrdersSubject("db-0"), Data: []byte("end")}))
	for _, want := range []string{`"report":2,`, "end"} {
		msg, err := orders.NextMsg(bustest.Patience)
		require.NoError(t, err)
		require.Contains(t, string(msg.Data), want)
	}
}

func TestARecordOfAnotherClusterOrFormatIsNotUsed(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t, 1).Service(wire.Coordinator)
	earlier := &store{bus: conn, key: key, cluster: "earlier"}
	require.NoError(t, earlier.save(t.Context(), control.Record{Revision: 7}))
	s := &store{bus: conn, key: key, cluster: "uid"}
	record, _, err := s.open(t.Context())
	require.NoError(t, err)
	require.Zero(t, record)

	msg, err := envelope.SealPacked(s.subject("record"), "test", recordType, stored{Format: format + 1, Cluster: "uid"})
	require.NoError(t, errors.Join(err, conn.Publish(t.Context(), msg)))
	_, _, err = s.open(t.Context())
	require.ErrorContains(t, err, "upgrade the swap-coordinator")
}

// The largest cluster that the CRD allows, with its replicas scattered at random, which compresses worst.
func TestTheLargestMessagesFitIntoNATS(t *testing.T) {
	t.Parallel()
	const most, members, replicas = 16384, 1000, 7
	chance := rand.New(rand.NewPCG(1, 0))
	record := control.Record{Members: map[string]control.Enrolment{}, Resources: map[string][]control.Partition{}}
	report := partitions.Report{}
	name := func(i int) string { return fmt.Sprint("a-rather-long-name-of-a-statefulset-", i) }
	for i := range members {
		record.Members[name(i)] = control.Enrolment{Seat: control.Seat{LogicalID: name(i)}, Session: fmt.Sprintf("%x%x", chance.Uint64(), chance.Uint64())}
	}
	for number := range most {
		p := control.Partition{Epoch: 1<<50 + chance.Uint64N(1000), Serving: true}
		for range replicas {
			p.Synced = append(p.Synced, name(chance.IntN(members)))
		}
		p.Leader = p.Synced[0]
		record.Resources["orders"] = append(record.Resources["orders"], p)
		report.Replicas = append(report.Replicas, partitions.Replica{
			Partition: partitions.Partition{Resource: "orders", Number: number}, State: partitions.Standby, Epoch: p.Epoch, Lag: chance.Int64N(1 << 30),
		})
	}

	conn := bustest.Start(t, 1).Service(wire.Coordinator)
	s := &store{bus: conn, key: key}
	require.NoError(t, s.save(t.Context(), record))
	read, _, err := s.open(t.Context())
	require.NoError(t, err)
	require.Equal(t, record, read)
	msg, err := envelope.SealPacked(subjects.ReportSubject(), "test", partitions.ReportType, report)
	require.NoError(t, errors.Join(err, conn.Send(msg)))
}

func TestAMemberInAnotherLanguage(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, v1alpha1.PartitionsDriver{Resources: []v1alpha1.PartitionedResource{{Name: "orders", Partitions: 1, Replicas: 1}}})
	user := r.servers.User()
	answer, err := user.Request(subjects.LookupSubject(), nil, bustest.Patience)
	require.NoError(t, err)
	require.Contains(t, string(answer.Data), `"members":[{"name":"db-0","address":"db-0:1","zone":"z0"}],"resources":{"orders":[{"leader":0,"replicas":[]}]}`)

	r.SetPod("other", "z1", true)
	orders, err := user.SubscribeSync(subjects.OrdersSubject("other"))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_ = user.Publish(subjects.ReportSubject(), []byte("not JSON"))
		_ = user.Publish(subjects.ReportSubject(), []byte(`{"specversion":"1.0","id":"1","source":"other","type":"dev.handover.partitions.report.v1",
			"data":{"member":"other","session":"s","number":1,"address":"other:1","replicas":[],"fromTheFuture":true}}`))
		answer, err = orders.NextMsg(bustest.Tick)
		return err == nil
	}, bustest.Patience, bustest.Tick)
	require.Contains(t, string(answer.Data), `"report":1,"leaseSeconds":10`)
}

// BenchmarkCommitToSpectators swaps a member back and forth. It times from the fact of the commit, as the watcher would
// publish it, until every spectator routes to the twin. The target is a p99 under 100 ms.
func BenchmarkCommitToSpectators(b *testing.B) {
	for _, size := range []struct{ partitions, members, spectators int32 }{{256, 12, 20}, {10_000, 200, 1}} {
		b.Run(fmt.Sprintf("partitions=%d/members=%d/spectators=%d", size.partitions, size.members, size.spectators), func(b *testing.B) {
			r := newRig(b, int(size.members), v1alpha1.PartitionsDriver{
				Resources:    []v1alpha1.PartitionedResource{{Name: "orders", Partitions: size.partitions, Replicas: 3}},
				LeaseSeconds: 30, Throttle: v1alpha1.Throttle{Partitions: 2000, CopiesPerMember: 200},
			})
			r.join("new", "z1")
			var spectators []*spectator.Spectator
			for range size.spectators {
				spectators = append(spectators, r.watch())
			}

			var took []time.Duration
			for source, twin := "db-1", "new"; b.Loop(); source, twin = twin, source {
				r.Intend(twin, v1alpha1.GoalFilled, source)
				r.await("the gate", wire.PartitionsQuestion{Call: wire.CallCompare, Member: source, Twin: twin}, func(a wire.PartitionsAnswer) bool {
					return len(a.Comparison.Evidence) > 0
				})
				committed := time.Now()
				r.Commit(source, twin)
				for _, s := range spectators {
					for routing, changed := s.Current(); !slices.ContainsFunc(routing.Members, func(p partitions.Peer) bool { return p.Name == twin }); routing, changed = s.Current() {
						<-changed
					}
				}
				took = append(took, time.Since(committed))
				r.await("the handover", wire.PartitionsQuestion{Call: wire.CallDrain, Members: []string{source}}, func(a wire.PartitionsAnswer) bool {
					return a.Draining[0].Pending == nil
				})
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[(len(took)*99+99)/100-1].Seconds()*1000, "p99-ms")
		})
	}
}
