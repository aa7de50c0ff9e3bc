package participant

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/shared/partitions"
)

const patience = time.Minute

var (
	cluster = partitions.Cluster{Namespace: "demo", Name: "db"}
	first   = partitions.Partition{Resource: "orders", Number: 0}
)

// rig is a participant on real NATS. The test is its controller and its application.
type rig struct {
	*Participant
	t       *testing.T
	reports *nats.Subscription
	calls   chan call
	stop    func()
	ended   chan error
}

type call struct {
	Transition
	interrupted <-chan struct{}
	finish      chan error
}

func (*rig) Stored() ([]Stored, error) { return []Stored{{Partition: first, Epoch: 3}}, nil }

func (r *rig) Transition(ctx context.Context, t Transition) error {
	c := call{Transition: t, interrupted: ctx.Done(), finish: make(chan error, 1)}
	r.calls <- c
	select {
	case err := <-c.finish:
		return err
	case <-r.t.Context().Done():
		return nil
	}
}

func start(t *testing.T, permissions *server.Permissions) *rig {
	t.Parallel()
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, NoAuthUser: "u", Users: []*server.User{{Username: "u", Permissions: permissions}},
	})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	require.True(t, s.ReadyForConnections(patience))
	conn, err := nats.Connect(s.ClientURL(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(t, err)
	t.Cleanup(conn.Close)

	r := &rig{t: t, calls: make(chan call, 8), ended: make(chan error, 1)}
	r.reports, err = conn.SubscribeSync(cluster.ReportSubject())
	require.NoError(t, err)
	r.Participant, err = New(conn, Config{Cluster: cluster, Member: "db-0", Address: "here:1"}, r)
	require.NoError(t, err)
	var ctx context.Context
	ctx, r.stop = context.WithCancel(t.Context())
	go func() { r.ended <- r.Run(ctx) }()
	return r
}

// await returns the next report that passes the test.
func (r *rig) await(test func(partitions.Report) bool) partitions.Report {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for {
		msg, err := r.reports.NextMsgWithContext(ctx)
		require.NoError(r.t, err)
		report, err := envelope.OpenPacked[partitions.Report](msg, partitions.ReportType)
		require.NoError(r.t, err)
		if test(report) {
			return report
		}
	}
}

func (r *rig) awaitState(state, pending partitions.State) partitions.Report {
	r.t.Helper()
	return r.await(func(report partitions.Report) bool {
		return report.Replicas[0].State == state && report.Replicas[0].Pending == pending
	})
}

// order answers a report. With no state, it does not name the replica.
func (r *rig) order(report partitions.Report, revision uint64, leaseSeconds int32, state partitions.State, epoch uint64) {
	orders := partitions.Orders{Session: report.Session, Revision: revision, Report: report.Number, LeaseSeconds: leaseSeconds}
	if state != "" {
		orders.Replicas = []partitions.Order{{Partition: first, State: state, Epoch: epoch}}
	}
	msg, err := envelope.SealPacked(cluster.OrdersSubject("db-0"), "test", partitions.OrdersType, orders)
	require.NoError(r.t, err)
	require.NoError(r.t, r.conn.PublishMsg(msg))
}

func (r *rig) lead(leaseSeconds int32) partitions.Report {
	report := r.awaitState(partitions.Offline, "")
	r.order(report, 10, leaseSeconds, partitions.Leader, 4)
	c := <-r.calls
	require.Equal(r.t, Transition{Partition: first, From: partitions.Offline, To: partitions.Leader, Epoch: 4}, c.Transition)
	require.False(r.t, r.Leads(first), "it leads before its transition is over")
	c.finish <- nil
	require.EqualValues(r.t, 4, r.awaitState(partitions.Leader, "").Replicas[0].Epoch)
	return report
}

func TestALeaseRunsFromTheReportAndNotFromItsAnswer(t *testing.T) {
	r := start(t, nil)
	old := r.lead(1)
	require.Eventually(t, func() bool { return !r.Leads(first) }, patience, time.Millisecond)

	r.order(old, 11, 1, partitions.Leader, 4)
	recent := r.await(func(report partitions.Report) bool { return report.Revision == 11 })
	require.False(t, r.Leads(first), "a late answer has renewed the lease")

	r.order(recent, 12, 600, partitions.Leader, 4)
	r.await(func(report partitions.Report) bool { return report.Revision == 12 })
	require.True(t, r.Leads(first))
}

func TestItStopsLeadingBeforeTheApplicationHas(t *testing.T) {
	r := start(t, nil)
	r.order(r.lead(600), 11, 600, "", 0)
	require.Equal(t, partitions.Offline, (<-r.calls).To)
	require.False(t, r.Leads(first))
}

func TestOrdersFromThePastOrOfAnotherSessionAreIgnored(t *testing.T) {
	r := start(t, nil)
	report := r.lead(600)
	r.order(report, 9, 600, partitions.Dropped, 0)
	r.order(partitions.Report{Session: "another"}, 20, 600, partitions.Dropped, 0)
	r.order(report, 11, 600, partitions.Leader, 4)
	r.await(func(report partitions.Report) bool { return report.Revision == 11 })
	require.Empty(t, r.calls)
	require.True(t, r.Leads(first))
}

func TestANewOrderInterruptsATransition(t *testing.T) {
	r := start(t, nil)
	report := r.awaitState(partitions.Offline, "")
	r.order(report, 10, 600, partitions.Leader, 4)
	c := <-r.calls
	r.order(report, 11, 600, partitions.Dropped, 0)
	<-c.interrupted
	require.Empty(t, r.calls, "two transitions of one partition overlap")
	c.finish <- nil
	c = <-r.calls
	require.Equal(t, Transition{Partition: first, From: partitions.Leader, To: partitions.Dropped}, c.Transition)
	require.False(t, r.Leads(first))
	c.finish <- nil
	r.await(func(report partitions.Report) bool { return len(report.Replicas) == 0 })
}

func TestAFailureIsReportedAndTriedAgain(t *testing.T) {
	r := start(t, nil)
	r.order(r.awaitState(partitions.Offline, ""), 10, 600, partitions.Standby, 4)
	(<-r.calls).finish <- errors.New("the disk is full")
	require.Equal(t, partitions.Replica{Partition: first, State: partitions.Error, Epoch: 3, Error: "the disk is full"}, r.awaitState(partitions.Error, "").Replicas[0])
	(<-r.calls).finish <- nil
	require.Equal(t, partitions.Replica{Partition: first, State: partitions.Standby, Epoch: 4}, r.awaitState(partitions.Standby, "").Replicas[0])
}

func TestItGivesUpItsLeaseWhenItLeaves(t *testing.T) {
	r := start(t, nil)
	r.lead(600)
	r.stop()
	r.await(func(report partitions.Report) bool { return report.Leaving })
	require.False(t, r.Leads(first))
	require.NoError(t, <-r.ended)
}

func TestAMissingPermissionIsAnError(t *testing.T) {
	r := start(t, &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{">"}}})
	require.ErrorContains(t, <-r.ended, `denied by NATS: Permissions Violation for Publish to "handover.partitions.demo.db.report"`)
}

func TestANameThatWouldBeAWildcardIsRefused(t *testing.T) {
	_, err := New(nil, Config{Cluster: partitions.Cluster{Namespace: "*", Name: "db"}, Member: ">"}, nil)
	require.ErrorContains(t, err, `"*/db" is not the namespace and name of a DataCluster`)
	require.ErrorContains(t, err, `">" is not the name of a pod`)
}
