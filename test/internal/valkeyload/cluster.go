// Package valkeyload runs the valkey example for a test, writes to it, and asks the servers themselves what they have.
package valkeyload

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/sandbox"
)

// Cluster is the valkey example, seen as its users see it.
type Cluster struct {
	t         testing.TB
	sandbox   *sandbox.Sandbox
	Namespace string
	// Copies counts a primary and its replicas.
	Copies int
}

// Start starts that many primaries, each with that many replicas.
func Start(t testing.TB, s *sandbox.Sandbox, primaries, replicas int, edits ...sandbox.Edit) *Cluster {
	v := &Cluster{t: t, sandbox: s, Copies: replicas + 1}
	pods := primaries * v.Copies
	withReplicas := func(object *unstructured.Unstructured) bool {
		if object.GetKind() != "Job" {
			return true
		}
		path := []string{"spec", "template", "spec", "containers"}
		containers, _, _ := unstructured.NestedSlice(object.Object, path...)
		container := containers[0].(map[string]any)
		command, _, _ := unstructured.NestedStringSlice(container, "command")
		command[2] = strings.Replace(command[2], "--cluster-replicas 0", fmt.Sprint("--cluster-replicas ", replicas), 1)
		command = command[:slices.Index(command, "valkey-0.valkey")]
		for ordinal := range pods {
			command = append(command, fmt.Sprintf("valkey-%d.valkey", ordinal))
		}
		require.NoError(t, unstructured.SetNestedStringSlice(container, command, "command"))
		require.NoError(t, unstructured.SetNestedSlice(object.Object, containers, path...))
		return true
	}
	v.Namespace = v.sandbox.Example(t, "valkey", append(edits, withReplicas, sandbox.Set("StatefulSet", int64(pods), "spec", "replicas"))...)
	v.AwaitPrimaries(primaries)
	return v
}

// Address is that of a member's client port.
func (v *Cluster) Address(ordinal int) string { return v.addressOf(fmt.Sprint("valkey-", ordinal)) }

func (v *Cluster) addressOf(pod string) string {
	ip, err := v.sandbox.PodIP(v.t.Context(), v.Namespace, pod)
	require.NoError(v.t, err)
	return net.JoinHostPort(ip, "6379")
}

// CLI runs valkey-cli against one server.
func (v *Cluster) CLI(ordinal int, args ...string) string {
	return v.Ask(fmt.Sprint("valkey-", ordinal), args...)
}

// Ask is CLI for any pod, such as a twin.
func (v *Cluster) Ask(pod string, args ...string) string {
	output, err := v.sandbox.RunNearPods(v.t.Context(), "valkey-cli", slices.Concat([]string{"-e", "-u", "redis://" + v.addressOf(pod)}, args)...)
	require.NoError(v.t, err)
	return strings.TrimSpace(output)
}

// client returns a cluster-aware client.
func (v *Cluster) client() valkey.Client {
	c, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{v.Address(0)}, DisableCache: true, DisableRetry: true, DialCtxFn: v.dial})
	require.NoError(v.t, err)
	v.t.Cleanup(c.Close)
	return c
}

func (v *Cluster) dial(ctx context.Context, address string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
	return v.sandbox.Dial(ctx, "tcp", address)
}

// Scale runs the CLI's scale, for that many whole shards.
func (v *Cluster) Scale(primaries int, flags ...string) {
	args := append([]string{"-n", v.Namespace, "scale", "valkey", "--replicas", strconv.Itoa(primaries * v.Copies), "--timeout", "5m"}, flags...)
	_, err := v.sandbox.Run(v.t.Context(), "handover", args...)
	require.NoError(v.t, err)
}

// nodeAddress matches a node's line in the report of valkey-cli --cluster check.
var nodeAddress = regexp.MustCompile(`(?m)[MS]: [0-9a-f]{40} (\S+)$`)

// AwaitPrimaries waits until valkey-cli finds the cluster sound, with that many even shards and no other node.
func (v *Cluster) AwaitPrimaries(primaries int) {
	sandbox.Eventually(v.t, fmt.Sprint(primaries, " primaries"), func(ctx context.Context) error {
		report, err := v.sandbox.RunNearPods(ctx, "valkey-cli", "--cluster", "check", v.Address(0))
		if err != nil {
			return err
		}
		even := 0
		for line := range strings.Lines(report) {
			var keys, slots, replicas int
			_, summary, _ := strings.Cut(line, " -> ")
			if _, err := fmt.Sscanf(summary, "%d keys | %d slots | %d", &keys, &slots, &replicas); err == nil &&
				replicas == v.Copies-1 && slots*primaries > 16000 {
				even++
			}
		}
		nodes := nodeAddress.FindAllStringSubmatch(report, -1)
		if even != primaries || len(nodes) != primaries*v.Copies {
			return errors.New(report)
		}
		for _, address := range nodes {
			info, err := v.sandbox.RunNearPods(ctx, "valkey-cli", "-u", "redis://"+address[1], "cluster", "info")
			if err != nil {
				return fmt.Errorf("asking %s: %w", address[1], err)
			}
			if !strings.Contains(info, "cluster_state:ok") || !strings.Contains(info, fmt.Sprintf("cluster_known_nodes:%d\r", primaries*v.Copies)) {
				return fmt.Errorf("%s says %s", address[1], info)
			}
		}
		return nil
	})
}

// Claims returns the UID of each PersistentVolumeClaim by its name.
func (v *Cluster) Claims() map[string]types.UID {
	var list corev1.PersistentVolumeClaimList
	require.NoError(v.t, v.sandbox.Client.List(v.t.Context(), &list, client.InNamespace(v.Namespace)))
	uids := map[string]types.UID{}
	for _, claim := range list.Items {
		uids[claim.Name] = claim.UID
	}
	return uids
}
