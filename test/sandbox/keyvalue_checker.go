package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// keyValueChecker asks the members themselves. They cannot all be asked at one instant, so it judges the instant between two looks.
type keyValueChecker struct {
	*KeyValue
	partitions, replicas int
	last                 map[types.UID]keyValueMember
}

type keyValueStatus struct {
	Name     string
	Started  time.Time
	Requests int
	Replicas map[partitions.Partition]struct {
		State partitions.State
		Leads bool
		Epoch uint64
	}
}

type keyValueMember struct {
	keyValueStatus
	answered bool
	// copies are those in service, and those that were when its process was killed, which is no step of Handover's.
	copies map[partitions.Partition]bool
	// interrupted are the latter.
	interrupted map[partitions.Partition]bool
	// served means that it has been routed to, and not as a twin.
	served bool
}

func (kv *KeyValue) status(ctx context.Context, pod, address string) (status keyValueStatus, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, body, err := kv.request(ctx, http.MethodGet, address, "/status", "")
	if err == nil {
		err = json.Unmarshal([]byte(body), &status)
	}
	if err == nil && status.Name != pod {
		err = fmt.Errorf("%s has the address of %s", status.Name, pod)
	}
	return status, err
}

func (c *keyValueChecker) look(ctx context.Context) {
	var pods corev1.PodList
	if c.sandbox.Client.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabels{"app": keyValueCluster}) != nil {
		return
	}
	routing := c.routes.Routing()
	members := make([]keyValueMember, len(pods.Items))
	var asking sync.WaitGroup
	for i, pod := range pods.Items {
		asking.Go(func() { members[i] = c.ask(ctx, &pod) })
	}
	asking.Wait()
	// Read last: a twin that is one still has been one all through the above.
	var cluster v1alpha1.DataCluster
	if c.sandbox.Client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: keyValueCluster}, &cluster) != nil {
		return
	}

	now := map[types.UID]keyValueMember{}
	var found []string
	for i, m := range members {
		name := pods.Items[i].Name
		routed := slices.ContainsFunc(routing.Members, func(peer partitions.Peer) bool { return peer.Name == name })
		if intent := cluster.Status.Intent.Member(name); intent == nil || intent.Goal != v1alpha1.GoalFilled {
			m.served = m.served || routed
		} else if routed || m.Requests > 0 && !m.served {
			found = append(found, fmt.Sprintf("before its commit, twin %s has had %d requests (in the routing table: %t)", name, m.Requests, routed))
		}
		now[pods.Items[i].UID] = m
	}
	for number := 0; number < c.partitions && c.last != nil; number++ {
		found = append(found, c.judge(partitions.Partition{Resource: keyValueResource, Number: number}, now)...)
	}
	c.last = now

	c.mu.Lock()
	defer c.mu.Unlock()
	c.looks++
	if len(found) > 0 && len(c.violations) < 10 {
		c.violations = append(c.violations, time.Now().Format("15:04:05.000 ")+found[0])
	}
}

func (c *keyValueChecker) ask(ctx context.Context, pod *corev1.Pod) keyValueMember {
	m := c.last[pod.UID]
	if m.answered = false; pod.Status.PodIP == "" {
		return m
	}
	status, err := c.status(ctx, pod.Name, net.JoinHostPort(pod.Status.PodIP, keyValuePort))
	if err != nil {
		if pod.DeletionTimestamp != nil {
			m.copies = nil
		}
		return m
	}
	interrupted := m.interrupted
	if !status.Started.Equal(m.Started) {
		interrupted = m.copies
	}
	m = keyValueMember{keyValueStatus: status, answered: true, served: m.served, copies: map[partitions.Partition]bool{}, interrupted: map[partitions.Partition]bool{}}
	for p, replica := range status.Replicas {
		m.interrupted[p] = interrupted[p] && !replica.State.Active()
		m.copies[p] = interrupted[p] || replica.State.Active() || c.outage.Load() && replica.Epoch > 0
	}
	return m
}

func (c *keyValueChecker) judge(p partitions.Partition, now map[types.UID]keyValueMember) (found []string) {
	var leaders, holders []string
	either := maps.Clone(c.last)
	maps.Copy(either, now)
	for uid, m := range either {
		before, after := c.last[uid], now[uid]
		if before.answered && after.answered && after.Replicas[p].Leads && before.Replicas[p] == after.Replicas[p] {
			leaders = append(leaders, m.Name)
		}
		if before.copies[p] || after.copies[p] {
			holders = append(holders, m.Name)
		}
	}
	if len(leaders) > 1 {
		found = append(found, fmt.Sprintf("%s has the leaders %s", p, leaders))
	}
	if len(holders) < c.replicas {
		found = append(found, fmt.Sprintf("%s is only on %s", p, holders))
	}
	return found
}
