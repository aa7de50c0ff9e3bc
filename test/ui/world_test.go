// Package ui tests the page of `handover ui` in Chromium, against a real NATS.
//
// No service runs: the tests publish the facts and the records themselves. test/faults has the page watch a whole sandbox.
package ui

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/served"
)

// world is a NATS server that keeps nothing across a restart. Its user alice may read the progress of namespace default, and nothing else.
type world struct {
	t        testing.TB
	handover string
	options  *server.Options
	server   *server.Server
	js       jetstream.JetStream
}

func newWorld(t testing.TB, handover string) *world {
	w := &world{t: t, handover: handover, options: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true, NoAuthUser: "admin",
		Users: []*server.User{{Username: "admin"}, {Username: "alice", Password: "alice", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{
				"$JS.API.CONSUMER.CREATE.HANDOVER_PROGRESS.*.handover.progress.default.>", "$JS.API.CONSUMER.MSG.NEXT.HANDOVER_PROGRESS.*",
			}},
		}}},
	}}
	w.start()
	t.Cleanup(w.stop)
	return w
}

func (w *world) start() {
	var err error
	w.server, err = server.NewServer(w.options.Clone())
	require.NoError(w.t, err)
	w.server.Start()
	require.True(w.t, w.server.ReadyForConnections(time.Minute))
	w.options.Port = w.server.Addr().(*net.TCPAddr).Port
	conn, err := nats.Connect(w.server.ClientURL(), nats.NoReconnect(), nats.Timeout(time.Minute))
	require.NoError(w.t, err)
	w.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute), jetstream.WithPublishAsyncMaxPending(1<<20))
	require.NoError(w.t, err)
	for name, subject := range map[string]string{"HANDOVER_FACTS": "handover.fact.>", events.ProgressStream: "handover.progress.>"} {
		_, err := w.js.CreateStream(w.t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}, Storage: jetstream.MemoryStorage})
		require.NoError(w.t, err)
	}
}

func (w *world) stop() {
	w.server.Shutdown()
	w.server.WaitForShutdown()
}

// serve runs the command as a user, with no kubeconfig.
func (w *world) serve(user string, flags ...string) served.Page {
	<-w.js.PublishAsyncComplete()
	cmd := exec.Command(w.handover, append([]string{"ui"}, flags...)...)
	cmd.Env = []string{"HOME=" + w.t.TempDir(), "NATS_URL=" + strings.Replace(w.server.ClientURL(), "//", "//"+user, 1)}
	return served.Start(w.t, cmd)
}

func (w *world) publish(msg *nats.Msg, err error) {
	require.NoError(w.t, err)
	_, err = w.js.PublishMsgAsync(msg)
	require.NoError(w.t, err)
}

// state publishes a fact or, for nil, a deletion.
func (w *world) state(kind, namespace, name string, object metav1.Object) {
	w.publish(envelope.Seal(fmt.Sprintf("handover.fact.%s.%s.%s", kind, namespace, name),
		envelope.Envelope{ID: name, Source: "test", Type: "dev.handover.fact." + kind + ".v1"}, map[string]metav1.Object{"object": object}))
}

// beat keeps the facts from going stale in a test that is slow.
func (w *world) beat() {
	w.publish(envelope.Seal("handover.fact.heartbeat.watcher", envelope.Envelope{ID: "beat", Source: "test", Type: "dev.handover.fact.heartbeat.v1"}, struct{}{}))
}

func (w *world) node(name, zone string, edits ...func(*corev1.Node)) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for _, edit := range edits {
		edit(node)
	}
	w.state("node", events.ClusterScope, name, node)
}

func cordoned(n *corev1.Node) { n.Spec.Unschedulable = true }
func notReady(n *corev1.Node) { n.Status.Conditions = nil }

func (w *world) pod(name, node string, labels map[string]string, conditions ...corev1.PodCondition) {
	w.state("pod", "default", name, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: conditions},
	})
}

// servers puts game servers on a node, the first of which are Allocated.
func (w *world) servers(node string, allocated, all int) {
	for i := range all {
		state := events.ServerReady
		if i < allocated {
			state = events.ServerAllocated
		}
		w.pod(fmt.Sprintf("arena-%s-%d", node, i), node, map[string]string{v1alpha1.FleetLabel: "arena", v1alpha1.StateLabel: string(state)})
	}
}

// begin starts an operation's record, and returns what adds to it.
func (w *world) begin(id, parent string, request events.Request) (add func(...events.Progress)) {
	number := 0
	add = func(all ...events.Progress) {
		for _, p := range all {
			number++
			p.Namespace, p.Operation, p.Parent, p.Verb, p.Target = request.Namespace, id, parent, request.Verb, request.Target
			p.Format, p.Number, p.Time = events.RecordFormat, number, time.Date(2026, time.March, 1, 12, 0, number, 0, time.UTC)
			w.publish(p.Encode())
		}
	}
	add(events.Progress{Kind: events.Accepted, Message: request.String(), Request: &request})
	return add
}

func step(message string, s events.Step) events.Progress {
	return events.Progress{Kind: events.Stepped, Message: message, Step: &s}
}

func waiting(b events.Blocker) events.Progress {
	return events.Progress{Kind: events.Waiting, Message: b.String(), Blocker: &b}
}
