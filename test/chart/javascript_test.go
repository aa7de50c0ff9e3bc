package chart

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/pki"
	"github.com/handover-dev/handover/test/internal/programs"
)

// The test stands in for the planner. In test/e2e the example meets the real one.
func TestTheJavaScriptExampleAsANamespacesUser(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	err := programs.NodeProject(t.Context(), "../../deploy/examples/javascript", dir)
	if errors.Is(err, programs.ErrNotAvailable) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)

	b := startBus(t, twoNamespaces)
	requests, planner := b.makeStream(t, events.RequestStream, "request"), b.as(t, "planner")
	b.makeStream(t, events.ProgressStream, "progress")
	cert, key := b.issue(t, "javascript", pki.Identity{User: "namespace-ours"})
	example := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(bounded(t), "node", append([]string{"handover.js"}, args...)...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "NATS_URL="+b.ClientURL(), "NATS_CA="+filepath.Join(b.dir, "ca.crt"), "NATS_CERT="+cert, "NATS_KEY="+key)
		return cmd
	}
	record := func(number int, kind events.Kind, request *events.Request) {
		msg, err := events.Progress{
			Namespace: "ours", Operation: "shrink-1", Number: number, Kind: kind, Time: time.Now(), Message: fmt.Sprint("event ", number), Request: request,
		}.Encode()
		require.NoError(t, err)
		_, err = planner.js.PublishMsg(bounded(t), msg)
		require.NoError(t, err)
	}

	live := example("ours", "shrink-1", "scale", "store", `{"replicas":3,"dryRun":false}`)
	live.Stderr = t.Output()
	pipe, err := live.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, live.Start())
	sent := awaitRequest(t, planner)
	require.True(t, sent.Same(events.Request{ID: "shrink-1", Namespace: "ours", Verb: events.VerbScale, Target: "store", Data: scale("ours").Data}), "%+v", sent)

	record(1, events.Accepted, &sent)
	output := bufio.NewReader(pipe)
	first, err := output.ReadString('\n')
	require.NoError(t, err)
	record(2, events.Stepped, nil)
	record(3, events.Succeeded, nil)
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	require.NoError(t, live.Wait())
	const whole = "accepted: event 1\nstep: event 2\nsucceeded: event 3\n"
	require.Equal(t, whole, first+string(rest))

	late, err := example("ours", "shrink-1").Output()
	require.NoError(t, err)
	require.Equal(t, whole, string(late), "it connected after the end")

	for cause, args := range map[string][]string{
		"belongs to a different request": {"ours", "shrink-1", "scale", "store", `{"replicas":2}`},
		"Permissions Violation":          {"theirs", "shrink-1", "scale", "store", `{"replicas":3}`},
	} {
		refusal, err := example(args...).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(refusal), cause)
	}
	require.Equal(t, map[string]uint64{"handover.request.ours.scale": 2}, stored(t, requests))
}

// awaitRequest takes one from the planner's inbox, and reads it as strictly.
func awaitRequest(t *testing.T, planner user) events.Request {
	t.Helper()
	inbox, err := planner.js.CreateOrUpdateConsumer(bounded(t), events.RequestStream, jetstream.ConsumerConfig{Durable: "planner", FilterSubject: "handover.request.>"})
	require.NoError(t, err)
	msg, err := inbox.Next(jetstream.FetchContext(bounded(t)))
	require.NoError(t, err)
	request, err := events.ReadRequest(&nats.Msg{Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data()})
	require.NoError(t, err)
	return request
}
