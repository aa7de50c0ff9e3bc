package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/yugabytesim"
	"github.com/handover-dev/handover/test/sandbox"
)

// These run against the YugabyteDB simulator, a stand-in.

var yugabyteZones = []string{"zone-a", "zone-b", "zone-c"}

// yugabyteRelease makes the example one zone's release: a master and three tablet servers.
// The first zone also runs the simulator's universe.
func yugabyteRelease(t *testing.T, zone string) sandbox.Edit {
	return func(object *unstructured.Unstructured) bool {
		name := object.GetName()
		if object.GetKind() == "StatefulSet" {
			replicas, args := int64(1), []any{"--universe=yb-simulator-0.yb-simulator.zone-a.svc:7900", "--zone=" + zone}
			switch name {
			case "yb-simulator":
				args = []any{"--zones=" + strings.Join(yugabyteZones, ","), "--tablets=24", "--servers=9"}
			case "yb-tserver":
				replicas = 3
			}
			containers, _, err := unstructured.NestedSlice(object.Object, "spec", "template", "spec", "containers")
			require.NoError(t, err)
			containers[0].(map[string]any)["args"] = args
			sandbox.Set("StatefulSet", containers, "spec", "template", "spec", "containers")(object)
			sandbox.Set("StatefulSet", replicas, "spec", "replicas")(object)
		}
		return name != "yb-simulator" || zone == yugabyteZones[0]
	}
}

func TestYugabyteThreeZonesGoFromNineToSixThroughAFailover(t *testing.T) {
	long(t)
	t.Parallel()
	s, ctx := shared.Get(t), t.Context()
	for _, zone := range yugabyteZones {
		borrowNamespace(t, s, zone)
		require.NoError(t, s.ApplyExample(ctx, zone, "yugabyte", yugabyteRelease(t, zone)))
	}
	universe := s.Universe(t, yugabyteZones[0])
	before := universe.Await("the tablets", func(now yugabytesim.Truth) bool { return now.Tablets == 24 && now.Idle })
	universe.Set(`{"moveBudget": 3, "blankFor": "0s"}`)

	conn, err := s.ConnectNATS()
	require.NoError(t, err)
	defer conn.Close()
	handover, err := events.NewClient(conn)
	require.NoError(t, err)
	requests := map[string]events.Request{}
	for _, zone := range yugabyteZones {
		requests[zone], err = handover.Send(ctx, events.Scale(zone, "yugabyte", 2))
		require.NoError(t, err)
	}
	operations := func(ctx context.Context) (all []*events.Operation, err error) {
		for zone, request := range requests {
			op, err := handover.Get(ctx, zone, request.ID)
			if err != nil {
				return nil, err
			}
			all = append(all, op)
		}
		return all, nil
	}

	// One zone gets three of its eight tablets moved, while the others queue.
	universe.Await("the first moves", func(now yugabytesim.Truth) bool { return now.Switches.MoveBudget == 0 && now.Moving == 0 })
	sandbox.Eventually(t, "two operations to queue", func(ctx context.Context) error {
		all, err := operations(ctx)
		queued := slices.DeleteFunc(all, func(op *events.Operation) bool { return op.Blocker == nil || op.Blocker.Rule != events.OneAtATime })
		if err == nil && len(queued) != 2 {
			return fmt.Errorf("%d say that they queue", len(queued))
		}
		return err
	})

	// The leader's pod goes, and its successor in another namespace says 100%.
	universe.Set(`{"blankFor": "1h", "grace": "0s"}`)
	require.Contains(t, before.Leader, ".zone-a.")
	require.NoError(t, s.Client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "zone-a", Name: "yb-master-0"}}))
	misled := universe.Await("a new leader", func(now yugabytesim.Truth) bool { return now.Failovers > before.Failovers })
	require.EqualValues(t, 100, misled.Completion.Percent)
	held := universe.Await("Handover to look several times", func(now yugabytesim.Truth) bool { return now.Looks > misled.Looks+5 })
	require.Len(t, held.Blacklist, 1)
	require.Equal(t, 5, held.Replicas[held.Blacklist[0].Host])
	require.Contains(t, held.Running, held.Blacklist[0].Host)

	universe.Set(`{"blankFor": "0s", "moveBudget": -1, "moveInterval": "20ms", "deadAfter": "1s"}`)
	var done []*events.Operation
	for zone, request := range requests {
		done = append(done, s.Follow(t, zone, request.ID, events.Succeeded, nil))
	}

	const leaver = "yb-tserver-2"
	slices.SortFunc(done, func(a, b *events.Operation) int { return a.Updated.Compare(b.Updated) })
	for i, op := range done[1:] {
		require.False(t, op.Latest(events.StepExcluded, leaver).Time.Before(done[i].Latest(events.StepCleared, leaver).Time),
			"%s began before %s was done", op.Namespace, done[i].Namespace)
	}

	after := universe.Truth()
	require.Empty(t, after.Harm)
	require.Zero(t, after.Short)
	require.Empty(t, after.Blacklist)
	require.Equal(t, 6, after.Writes, "one entry added and removed in each zone")
	want := map[string]int{}
	for _, zone := range yugabyteZones {
		want[sandbox.YugabyteHost(zone, "yb-tserver-0")], want[sandbox.YugabyteHost(zone, "yb-tserver-1")] = 12, 12
	}
	require.Equal(t, want, after.Replicas)
}

// borrowNamespace waits until an earlier run's namespace of that name has gone, and deletes this run's afterwards.
func borrowNamespace(t *testing.T, s *sandbox.Sandbox, name string) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	sandbox.Eventually(t, "namespace "+name+" to be free", func(ctx context.Context) error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(namespace), new(corev1.Namespace)); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it exists")
	})
	t.Cleanup(func() { require.NoError(t, client.IgnoreNotFound(s.Client.Delete(context.Background(), namespace))) })
}

func TestYugabyteAnnotationBlacklistsUntilANewPodTakesTheName(t *testing.T) {
	long(t)
	t.Parallel()
	s := shared.Get(t)
	namespace := s.Example(t, "yugabyte")
	universe := s.Universe(t, namespace)
	universe.Set(`{"moveInterval": "20ms"}`)
	universe.Await("the tablets", func(now yugabytesim.Truth) bool { return now.Tablets > 0 })
	foreign := universe.Call(http.MethodPost, "/blacklist", `{"add": [{"host": "theirs.example", "port": 9100}]}`).Blacklist
	kubectl := func(args ...string) {
		output, err := s.Run(t.Context(), "kubectl", append([]string{"--namespace", namespace}, args...)...)
		require.NoError(t, err, output)
	}

	for _, test := range []struct {
		pod     string
		deleted []string
	}{
		{"yb-tserver-1", []string{"pod/yb-tserver-1"}},
		{"yb-tserver-2", []string{"pvc/datadir0-yb-tserver-2", "pod/yb-tserver-2"}}, // it returns with another UUID
	} {
		host := sandbox.YugabyteHost(namespace, test.pod)
		awaitSynced := func(want string) {
			sandbox.Eventually(t, fmt.Sprintf("yb.com/synced to be %q", want), func(ctx context.Context) error {
				var pod corev1.Pod
				err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: test.pod}, &pod)
				if err == nil && pod.Annotations[v1alpha1.YugabyteSyncedAnnotation] != want {
					return fmt.Errorf("its annotations are %v", pod.Annotations)
				}
				return err
			})
		}

		kubectl("annotate", "pod", test.pod, "yb.com/blacklist=true")
		awaitSynced("true")
		require.Contains(t, universe.Truth().Blacklist, yugabytesim.HostPort{Host: host, Port: 9100})
		universe.Await("it to be empty", func(now yugabytesim.Truth) bool { return now.Replicas[host] == 0 })

		kubectl(append([]string{"delete", "--wait=false"}, test.deleted...)...)
		now := universe.Await("the new pod to get tablets", func(now yugabytesim.Truth) bool { return now.Replicas[host] > 0 && now.Idle })
		require.Equal(t, foreign, now.Blacklist)
		require.Empty(t, now.Harm)
		awaitSynced("")
	}
}
