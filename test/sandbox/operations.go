package sandbox

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// operationPatience bounds a whole operation, on a busy machine.
const operationPatience = 2 * patience

// ConnectNATS connects to the bus as an administrator.
func (s *Sandbox) ConnectNATS(options ...nats.Option) (*nats.Conn, error) {
	defaults := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(nats.DefaultReconnectJitter)}
	if s.NATSCert != "" {
		// Only missed pings reveal that a server's node has lost power.
		defaults = append(defaults, nats.RootCAs(s.NATSCA), nats.ClientCert(s.NATSCert, s.NATSKey), nats.PingInterval(3*time.Second), nats.Timeout(10*time.Second))
	}
	return nats.Connect(s.NATSURL, append(defaults, options...)...)
}

// Bus is a ConnectNATS that lasts as long as the test.
func (s *Sandbox) Bus(t testing.TB) *nats.Conn {
	t.Helper()
	var conn *nats.Conn
	// On real nodes, the bus's Service can lead to a node that has just lost power.
	Eventually(t, "the bus", func(context.Context) (err error) {
		conn, err = s.ConnectNATS()
		return err
	})
	t.Cleanup(conn.Close)
	return conn
}

// Operations returns a client that requests and follows.
func (s *Sandbox) Operations(t testing.TB) *events.Client {
	t.Helper()
	c, err := events.NewClient(s.Bus(t))
	require.NoError(t, err)
	return c
}

// Send sends a request, and returns it with its id.
func (s *Sandbox) Send(t testing.TB, request events.Request) events.Request {
	t.Helper()
	request, err := s.Operations(t).Send(t.Context(), request)
	require.NoError(t, err)
	return request
}

// Do sends a request, follows it, and fails the test unless it ends in the given state.
func (s *Sandbox) Do(t testing.TB, request events.Request, want events.Kind) *events.Operation {
	t.Helper()
	return s.Follow(t, request.Namespace, s.Send(t, request).ID, want, nil)
}

// Follow logs an operation's events and passes them to onProgress, which may be nil.
// It fails the test unless the operation ends in the given state.
func (s *Sandbox) Follow(t testing.TB, namespace, id string, want events.Kind, onProgress func(events.Progress)) *events.Operation {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), operationPatience)
	defer cancel()
	op, err := s.Operations(t).Follow(ctx, namespace, id, func(p events.Progress) {
		t.Logf("%s %s %s: %s", p.Time.Format("15:04:05.000"), id, p.Kind, p.Message)
		if onProgress != nil {
			onProgress(p)
		}
	})
	require.NoError(t, err)
	require.Equal(t, want, op.State, op.Message)
	return op
}

// Until follows an operation up to the first event that matches, and fails the test if there is none.
func (s *Sandbox) Until(t testing.TB, namespace, id string, match func(events.Progress) bool) events.Progress {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), operationPatience)
	defer cancel()
	op, err := s.Operations(t).Follow(ctx, namespace, id, func(p events.Progress) {
		if match(p) {
			cancel()
		}
	})
	i := slices.IndexFunc(op.Events, match)
	require.GreaterOrEqual(t, i, 0, "%s never got there, and is %s: %s (%v)", id, op.State, op.Message, err)
	return op.Events[i]
}

// RequireEndedOnce reads an operation's whole record, past the end at which a follower stops.
func (s *Sandbox) RequireEndedOnce(t testing.TB, namespace, id string) {
	t.Helper()
	op, err := s.Operations(t).Get(t.Context(), namespace, id)
	require.NoError(t, err)
	for i, p := range op.Events {
		require.Equal(t, i+1, p.Number)
		require.Equal(t, i == len(op.Events)-1, p.Kind.Ends(), "event %d is %s", p.Number, p.Kind)
	}
}

// AtStep matches a step of any member, for Until.
func AtStep(name events.StepName) func(events.Progress) bool {
	return func(p events.Progress) bool { return p.Step != nil && p.Step.Name == name }
}

// DataCluster reads a DataCluster.
func (s *Sandbox) DataCluster(t testing.TB, namespace, name string) *v1alpha1.DataCluster {
	t.Helper()
	cluster := &v1alpha1.DataCluster{}
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, cluster))
	return cluster
}

// StatefulSet reads a StatefulSet.
func (s *Sandbox) StatefulSet(t testing.TB, namespace, name string) *appsv1.StatefulSet {
	t.Helper()
	set := &appsv1.StatefulSet{}
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, set))
	return set
}

// MustRun is a Run that fails the test if the command fails.
func (s *Sandbox) MustRun(t testing.TB, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), operationPatience)
	defer cancel()
	output, err := s.Run(ctx, name, args...)
	require.NoError(t, err)
	return output
}
