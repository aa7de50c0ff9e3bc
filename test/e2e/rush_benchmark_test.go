package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

var (
	rushOperations = flag.Int("rush-operations", 200, "operations at once in BenchmarkRush, each on a DataCluster of its own")
	rushNamespaces = flag.Int("rush-namespaces", 20, "namespaces over which it spreads them")
	rushServers    = flag.Int("rush-servers", 3, "its NATS servers: 3, as in production, or 1")
	rushEager      = flag.Bool("rush-eager", false, "send each round the moment that the last has ended, while the services still tidy up after it")
)

const acceptTarget = 100 * time.Millisecond

const rushManifest = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      schedulerName: ` + noScheduler + `
      containers: [{name: app, image: none}]
---
apiVersion: handover.dev/v1alpha1
kind: DataCluster
metadata: {name: %[1]s}
spec:
  statefulSet: %[1]s
  driver: {http: {port: %[3]d, path: /%[1]s}}
`

// rush is a sandbox with many small DataClusters. The first is the slow one.
type rush struct {
	*sandbox.Sandbox
	members  *puppetMembers
	clusters []client.ObjectKey
}

// BenchmarkRush evacuates a member of each of many DataClusters at once, beside one evacuation that never ends.
//
//	make bench BENCH=Rush TESTFLAGS='-rush-operations 20'
func BenchmarkRush(b *testing.B) {
	for _, replicas := range []int{1, 3} {
		b.Run(fmt.Sprint("replicas=", replicas), func(b *testing.B) {
			r := newRush(b, *rushServers, replicas)
			slow := r.clusters[0]
			stuck := r.Send(b, events.Evacuate(slow.Namespace, slow.Name+"-1"))
			r.Until(b, slow.Namespace, stuck.ID, func(p events.Progress) bool { return p.Kind == events.Planned })
			r.members.late.Store(true)

			before, server, started := r.work(b), r.workOfAPIServer(b), time.Now()
			var accepted, ended []time.Duration
			var working time.Duration
			// Each round undoes the one before.
			for verb, next := events.Evacuate, events.Restore; b.Loop(); verb, next = next, verb {
				if !*rushEager {
					awaitNoWrites(b, r.Sandbox, "dataclusters|pods|events")
				}
				a, e := r.round(b, verb)
				accepted, ended = append(accepted, a...), append(ended, e...)
				working += slices.Max(e)
			}
			r.printWork(b, before, time.Since(started))
			served, each := r.workOfAPIServer(b), float64(len(ended))
			fmt.Printf("For each operation, the API server served %.0f requests in %.0f ms of CPU\n",
				(served.passes-server.passes)/each, 1000*(served.cpuSeconds-server.cpuSeconds)/each)

			op, err := r.Operations(b).Get(b.Context(), slow.Namespace, stuck.ID)
			require.NoError(b, err)
			require.False(b, op.Ended(), "the slow operation was to outlast the others: %s", op.Message)
			fmt.Printf("%d operations succeeded, %.1f a second; the slowest took %.1f s\n", len(ended), float64(len(ended))/working.Seconds(), slices.Max(ended).Seconds())
			reportLatency(b, accepted, acceptTarget)
		})
	}
}

func newRush(b *testing.B, servers, replicas int) *rush {
	r := &rush{Sandbox: sandbox.New(b, sandbox.Options{Nodes: 1, NATSServers: servers, Replicas: replicas}), members: servePuppetMembers(b, "app-0")}
	namespaces := make([]string, max(1, *rushNamespaces))
	for i := range namespaces {
		namespaces[i] = r.Namespace(b)
	}
	for i := range 1 + *rushOperations {
		key := client.ObjectKey{Namespace: namespaces[i%len(namespaces)], Name: fmt.Sprint("app-", i)}
		require.NoError(b, r.Apply(b.Context(), key.Namespace, fmt.Sprintf(rushManifest, key.Name, membersEach, r.members.port)))
		r.clusters = append(r.clusters, key)
	}
	for _, key := range r.clusters {
		for ordinal := range membersEach {
			sandbox.Eventually(b, "the pods of "+key.Name, func(ctx context.Context) error { return r.startMember(ctx, key, ordinal) })
		}
	}
	for _, key := range r.clusters {
		sandbox.Eventually(b, key.Name+" to be Ready", func(context.Context) error {
			if conditions := r.DataCluster(b, key.Namespace, key.Name).Status.Conditions; !meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) {
				return fmt.Errorf("it has %v", conditions)
			}
			return nil
		})
	}
	return r
}

func (r *rush) startMember(ctx context.Context, cluster client.ObjectKey, ordinal int) error {
	pod := &corev1.Pod{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: fmt.Sprint(cluster.Name, "-", ordinal)}, pod); err != nil {
		return err
	}
	address := fmt.Appendf(nil, `{"status":{"podIP":%q}}`, memberAddress(ordinal))
	if err := r.Client.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, address)); err != nil {
		return err
	}
	return startPuppet(ctx, r.Sandbox, pod, time.Now())
}

// round sends all requests at one moment, and returns how long after it a follower saw each accepted, and ended.
func (r *rush) round(b *testing.B, verb func(namespace, pod string) events.Request) (accepted, ended []time.Duration) {
	js, err := jetstream.New(r.Bus(b))
	require.NoError(b, err)
	// A plain subscription would see each event before it is stored.
	follower, err := js.OrderedConsumer(b.Context(), events.ProgressStream, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy})
	require.NoError(b, err)
	progress, err := follower.Messages()
	require.NoError(b, err)
	defer progress.Stop()

	sender, started := r.Operations(b), time.Now()
	var sending errgroup.Group
	for _, key := range r.clusters[1:] {
		sending.Go(func() error {
			_, err := sender.Send(b.Context(), verb(key.Namespace, key.Name+"-1"))
			return err
		})
	}
	sent := make(chan error, 1)
	go func() {
		err := sending.Wait()
		fmt.Printf("NATS had stored the requests after %d ms\n", time.Since(started).Milliseconds())
		sent <- err
	}()
	for len(ended) < len(r.clusters)-1 {
		msg, err := progress.Next(jetstream.NextMaxWait(time.Minute))
		require.NoError(b, err, "%d were accepted, and %d have ended", len(accepted), len(ended))
		p, err := events.ReadProgress(&nats.Msg{Subject: msg.Subject(), Data: msg.Data()})
		require.NoError(b, err)
		if p.Kind == events.Accepted {
			accepted = append(accepted, time.Since(started))
		} else if p.Kind.Ends() {
			require.Equal(b, events.Succeeded, p.Kind, p.Message)
			ended = append(ended, time.Since(started))
		}
	}
	require.NoError(b, <-sent)
	return accepted, ended
}

// work is what one process has done.
type work struct{ passes, cpuSeconds float64 }

func (r *rush) work(b *testing.B) map[string]work {
	done := map[string]work{}
	for _, c := range r.Components {
		if c.Service == sandbox.NATS {
			continue
		}
		metrics := scrape(b, c)
		// A loop that has never run has no series.
		done[c.Name] = work{sumOf(b, append(metrics, "handover_passes_total{} 0\n"...), `handover_passes_total\{.*\}`), sumOf(b, metrics, "process_cpu_seconds_total")}
	}
	return done
}

// workOfAPIServer counts each request as a pass.
func (r *rush) workOfAPIServer(b *testing.B) work {
	metrics := scrapeAPIServer(b, r.Sandbox)
	return work{sumOf(b, metrics, `apiserver_request_total\{.*\}`), sumOf(b, metrics, "process_cpu_seconds_total")}
}

func (r *rush) printWork(b *testing.B, before map[string]work, took time.Duration) {
	after, all := r.work(b), 0.0
	for name := range after {
		all += after[name].cpuSeconds - before[name].cpuSeconds
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nService\tPasses a second\tShare of all CPU\tCPU of each replica (s)")
	for _, service := range services {
		var total work
		var each []string
		for _, c := range replicasOf(r.Sandbox, service) {
			cpu := after[c.Name].cpuSeconds - before[c.Name].cpuSeconds
			total = work{total.passes + after[c.Name].passes - before[c.Name].passes, total.cpuSeconds + cpu}
			each = append(each, fmt.Sprintf("%.1f", cpu))
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.0f%%\t%s\n", service, total.passes/took.Seconds(), 100*total.cpuSeconds/all, strings.Join(each, ", "))
	}
	require.NoError(b, table.Flush())
}
