package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/eventschemas"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/sandbox"
)

// The spans of the callers, who are outside Handover.
const (
	callersSpan     = "00f067aa0ba902b7"
	shrinkTrace     = "4bf92f3577b34da6a3ce929d0e0e4736"
	allocationTrace = "0af7651916cd43dd8448eb211c80319c"
)

func TestWhatAnObserverSees(t *testing.T) {
	t.Parallel()
	received := &collector{}
	endpoint := httptest.NewServer(received)
	t.Cleanup(endpoint.Close)
	s := alone(t, sandbox.Options{
		Nodes: 2, Services: []string{"watcher", "planner", "blacklist-syncer", tracker, "allocator"},
		Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_BSP_SCHEDULE_DELAY=100"},
	})
	conn, overheard := s.Bus(t), make(chan *nats.Msg, 10_000)
	for _, family := range []string{"request", "progress", "availability", "allocate", "allocation", "dead"} {
		_, err := conn.ChanSubscribe("handover."+family+".>", overheard)
		require.NoError(t, err)
	}
	require.NoError(t, conn.Flush())
	store, games := s.Example(t, "http", sandbox.Set("StatefulSet", int64(3), "spec", "replicas")), s.Example(t, "fleet", sandbox.Set("Fleet", int64(1), "spec", "replicas"))

	t.Run("a request is one trace across the services", func(t *testing.T) {
		require.NoError(t, conn.Publish(events.RequestSubject(store, events.VerbScale), fmt.Appendf(nil,
			`{"specversion":"1.0","id":"shrink-1","source":"ci","type":%q,"subject":"http","data":{"replicas":2},"traceparent":"00-%s-%s-01"}`,
			events.VerbScale.Type(), shrinkTrace, callersSpan)))
		s.Follow(t, store, "shrink-1", events.Succeeded, nil)
		received.await(t, shrinkTrace, callersSpan,
			"planner: scale",
			"planner: scale > planner: Emptied",
			"planner: scale > blacklist-syncer: reconcile cluster",
			"planner: scale > planner: ask prove > blacklist-syncer: answer prove",
			"planner: scale > planner: ask permit > availability-tracker: answer permit")
		awaitPositive(t, s, "planner", `handover_operations_total{outcome="succeeded",service="planner",verb="scale"}`,
			`handover_operation_seconds_sum{service="planner",verb="scale"}`, `handover_stream_bytes{service="planner",stream="HANDOVER_PROGRESS"}`)
		awaitPositive(t, s, tracker, `handover_permits_granted_total{holder="operation",service="availability-tracker"}`)
	})

	t.Run("one from JavaScript, with no trace, is the root of its own", func(t *testing.T) {
		dir := t.TempDir()
		if err := programs.NodeProject(t.Context(), "../../deploy/examples/javascript", dir); err != nil {
			require.ErrorIs(t, err, programs.ErrNotAvailable)
			require.Empty(t, os.Getenv("CI"), "CI must run this test: %v", err)
			t.Skip(err)
		}
		output := s.MustRun(t, "node", dir+"/handover.js", store, "grow-1", "scale", "http", `{"replicas":3,"dryRun":true}`)
		require.Regexp(t, `(?s)accepted: scale http to 3 \(dry run\)\n.*succeeded: `, output)
		op := s.Follow(t, store, "grow-1", events.Succeeded, nil)
		received.await(t, strings.Split(op.Events[0].TraceParent, "-")[1], "", "planner: scale", "planner: scale > planner: planned")
	})

	t.Run("an allocation joins the matchmaker's trace", func(t *testing.T) {
		request, err := events.AllocationRequest{
			ID: "match-1", Namespace: games, Fleet: "arena", TraceParent: "00-" + allocationTrace + "-" + callersSpan + "-01",
		}.Message(t.Context())
		require.NoError(t, err)
		answer, err := conn.RequestMsg(request, events.DefaultAllocationTimeout)
		require.NoError(t, err)
		overheard <- &nats.Msg{Subject: eventschemas.Reply, Data: answer.Data}
		received.await(t, allocationTrace, callersSpan, "allocator: allocate")
		awaitPositive(t, s, "allocator", `handover_allocation_seconds_count{service="allocator"}`,
			fmt.Sprintf(`handover_fleet_nodes{fleet="arena",namespace=%q,service="allocator",use="held"}`, games))
	})

	t.Run("every event fits its schema", func(t *testing.T) {
		require.NoError(t, conn.Publish(events.RequestSubject(store, "nonsense"), nil))
		awaitPositive(t, s, "planner", `handover_dead_letters_total{service="planner"}`)
		require.NoError(t, conn.Flush())

		channels, err := eventschemas.Load("../../events/schemas")
		require.NoError(t, err)
		var seen []string
		for len(overheard) > 0 {
			if msg := <-overheard; !strings.HasSuffix(msg.Subject, ".nonsense") {
				channel, err := channels.Check(msg.Subject, msg.Data)
				require.NoError(t, err, "%s", msg.Data)
				seen = append(seen, channel)
			}
		}
		require.Subset(t, seen, []string{"request-scale", "progress", "availability", "allocate", "allocate-answer", "ledger", "dead-letter"})
	})
}

// awaitPositive waits until each of a service's series is above 0.
func awaitPositive(t *testing.T, s *sandbox.Sandbox, service string, series ...string) {
	t.Helper()
	component := s.Components[slices.IndexFunc(s.Components, func(c sandbox.Component) bool { return c.Service == service })]
	sandbox.Eventually(t, "the metrics of the "+service, func(context.Context) error {
		response, err := http.Get(component.URL + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		for _, name := range series {
			if !strings.Contains(string(metrics), name+" ") || strings.Contains(string(metrics), name+" 0\n") {
				return fmt.Errorf("%s is missing or 0", name)
			}
		}
		return err
	})
}

// collector stands in for an OpenTelemetry collector.
type collector struct {
	mu    sync.Mutex
	spans []span
}

type span struct{ trace, id, parent, name string }

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var export otlp.TracesData // On the wire it is the same as an export's request.
	if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &export) != nil {
		http.Error(w, "not OTLP", http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range export.GetResourceSpans() {
		var service string
		for _, attribute := range process.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = strings.TrimPrefix(attribute.GetValue().GetStringValue(), "handover-")
			}
		}
		for _, scope := range process.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans = append(c.spans, span{
					trace: hex.EncodeToString(s.GetTraceId()), id: hex.EncodeToString(s.GetSpanId()), parent: hex.EncodeToString(s.GetParentSpanId()),
					name: service + ": " + s.GetName(),
				})
			}
		}
	}
}

// await waits until a trace is one tree below the given span, or "" for none, and has the given paths from its top.
func (c *collector) await(t *testing.T, trace, below string, paths ...string) {
	t.Helper()
	sandbox.Eventually(t, "trace "+trace, func(context.Context) error {
		c.mu.Lock()
		spans := slices.DeleteFunc(slices.Clone(c.spans), func(s span) bool { return s.trace != trace })
		c.mu.Unlock()
		found := pathsBelow(spans, below)
		if len(found) != len(spans) {
			return fmt.Errorf("only %d of its %d spans hang together: %q", len(found), len(spans), found)
		}
		for _, path := range paths {
			if !slices.Contains(found, path) {
				return fmt.Errorf("it lacks %q, and has %q", path, found)
			}
		}
		t.Log(strings.Join(found, "\n"))
		return nil
	})
}

func pathsBelow(spans []span, parent string) (paths []string) {
	for _, s := range spans {
		if s.parent == parent {
			paths = append(paths, s.name)
			for _, below := range pathsBelow(spans, s.id) {
				paths = append(paths, s.name+" > "+below)
			}
		}
	}
	return paths
}
