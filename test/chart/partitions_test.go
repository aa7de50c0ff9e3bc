package chart

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/shared/partitions"
)

func TestANamespacesUserTakesPartInItsPartitionsAlone(t *testing.T) {
	t.Parallel()
	b := startBus(t, twoNamespaces)
	coordinator, u := b.as(t, "swap-coordinator"), b.as(t, "namespace-ours")
	ours, theirs := partitions.Cluster{Namespace: "ours", Name: "db"}, partitions.Cluster{Namespace: "theirs", Name: "db"}
	arrives := func(from, to user, subject, reply string) *nats.Msg {
		subscription, err := to.SubscribeSync(subject)
		require.NoError(t, err)
		require.NoError(t, to.FlushTimeout(patience))
		require.NoError(t, from.PublishMsg(&nats.Msg{Subject: subject, Reply: reply}))
		msg, err := subscription.NextMsgWithContext(bounded(t))
		require.NoError(t, err, subject)
		return msg
	}
	arrives(u, coordinator, ours.ReportSubject(), "")
	arrives(coordinator, u, ours.OrdersSubject("db-0"), "")
	arrives(coordinator, u, ours.RoutingSubject(), "")
	answers, err := u.SubscribeSync("_INBOX.table")
	require.NoError(t, err)
	require.NoError(t, arrives(u, coordinator, ours.LookupSubject(), answers.Subject).Respond([]byte("table")))
	_, err = answers.NextMsgWithContext(bounded(t))
	require.NoError(t, err)

	for _, subject := range []string{theirs.ReportSubject(), theirs.LookupSubject(), ours.OrdersSubject("db-0"), ours.RoutingSubject(), "handover.assignment.record.ours.db"} {
		require.False(t, u.mayPublish(t, subject), subject)
	}
	for _, subject := range []string{theirs.OrdersSubject("db-0"), theirs.RoutingSubject(), ours.ReportSubject()} {
		require.False(t, u.maySubscribe(t, subject), subject)
	}
}
