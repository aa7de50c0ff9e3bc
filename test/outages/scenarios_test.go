//go:build faults

package outages

import (
	"context"
	"fmt"
	"maps"
	"regexp"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/yurttest"
	"github.com/handover-dev/handover/test/sandbox"
)

// A scenario is one kind of operation.
type scenario struct {
	name string
	// set prepares it. It returns what the user does, and how to describe what that has left.
	set func(*user) (act func(), outcome func() string)
	// midway matches the write to NATS at which an outage begins.
	midway *regexp.Regexp
	// outcome is that of a clean run.
	outcome string
	// tellsNoMember is set if it writes to no data system. A new member of the example joins by itself.
	tellsNoMember bool
}

func atStep(name events.StepName) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^handover\.progress\..*"name":"` + string(name) + `"`)
}

const asBefore = `
ready: true, busy: false, finalizers: 0
sizes: 3
http-0: serving, marks: [serving]
http-1: serving, marks: [serving]
http-2: serving, marks: [serving]
volumes: [data-http-0 data-http-1 data-http-2]`

const replaced = `
ready: true, busy: false, finalizers: 0
sizes: 3
http-0: serving, marks: [serving]
http-1: serving, marks: [logical-id replaced-from serving]
http-2: serving, marks: [serving]
volumes: [data-http-0 data-http-1 data-http-2]`

var scenarios = []scenario{
	{name: "shrink", midway: atStep(events.StepPointOfNoReturn), outcome: `
ready: true, busy: false, finalizers: 0
sizes: 2
http-0: serving, marks: [serving]
http-1: serving, marks: [serving]
volumes: [data-http-0 data-http-1]`, set: func(u *user) (func(), func() string) {
		u.blobs()
		return func() { u.do(events.Scale(u.namespace, "http", 2)) }, u.members
	}},
	{name: "grow", tellsNoMember: true, midway: atStep(events.StepResized), outcome: asBefore, set: func(u *user) (func(), func() string) {
		u.blobs()
		u.do(events.Scale(u.namespace, "http", 2))
		return func() { u.do(events.Scale(u.namespace, "http", 3)) }, u.members
	}},
	{name: "evacuate", midway: atStep(events.StepExcluded), outcome: `
ready: true, busy: false, finalizers: 1
sizes: 3
http-0: serving, marks: [serving]
http-1: draining, marks: [blacklist operation serving synced], goal: Empty
http-2: serving, marks: [serving]
volumes: [data-http-0 data-http-1 data-http-2]`, set: func(u *user) (func(), func() string) {
		u.blobs()
		return func() { u.do(events.Evacuate(u.namespace, "http-1")) }, u.members
	}},
	{name: "restore", midway: atStep(events.StepAdmitted), outcome: asBefore, set: func(u *user) (func(), func() string) {
		u.blobs()
		u.do(events.Evacuate(u.namespace, "http-1"))
		return func() { u.do(events.Restore(u.namespace, "http-1")) }, u.members
	}},
	{name: "swap", midway: atStep(events.StepCommitted), outcome: `
ready: true, busy: false, finalizers: 1
sizes: 3 1
http-0: serving, marks: [serving]
http-1: serving, marks: [serving]
http-2: left, marks: [blacklist operation synced], goal: Forgotten
new-0: serving, marks: [cluster logical-id serving]
volumes: [data-http-0 data-http-1 data-http-2 data-new-0]`, set: func(u *user) (func(), func() string) {
		swap := u.heldSwap()
		return func() {
			u.until(swap, isHeld)
			u.do(events.Complete(u.namespace, swap.ID))
			u.finish(swap, events.Succeeded)
		}, u.members
	}},
	{name: "cancel", midway: atStep(events.StepUndoing), outcome: `
ready: true, busy: false, finalizers: 0
sizes: 3 1
http-0: serving, marks: [serving]
http-1: serving, marks: [serving]
http-2: serving, marks: [serving]
new-0: left, marks: [cluster logical-id]
volumes: [data-http-0 data-http-1 data-http-2 data-new-0]`, set: func(u *user) (func(), func() string) {
		swap := u.heldSwap()
		u.until(swap, isHeld)
		return func() {
			u.until(named(events.Cancel(u.namespace, swap.ID)), (*events.Operation).Ended)
			u.finish(swap, events.Cancelled)
		}, u.members
	}},
	{name: "replace", midway: atStep(events.StepStopped), outcome: replaced, set: func(u *user) (func(), func() string) {
		u.blobs()
		claim := func() string { return u.kubectl("get", "pvc", "data-http-1", "-o=jsonpath={.metadata.uid}") }
		old := claim()
		u.checks = append(u.checks, func() { require.NotEqual(u.t, old, claim()) })
		return func() { u.do(events.Replace(u.namespace, "http-1")) }, u.members
	}},
	{name: "retire", midway: atStep(events.StepCordoned), outcome: replaced + `
pods on the node: 0
web pods: 1
a node: cordoned: true, marks: [cordoned retired]`, set: retirement},
	{name: "convert", tellsNoMember: true, midway: atStep(events.StepChanging), outcome: `
files as before: false
kubelet restarts: 1
marks: [openyurt.io/is-edge-worker handover.dev/yurt]
cluster objects: true
a node: cordoned: false, marks: [yurt]`, set: func(u *user) (func(), func() string) {
		outcome := u.yurt()
		return func() { u.do(events.Convert(edge, events.EdgeNode)) }, outcome
	}},
	{name: "revert", tellsNoMember: true, midway: atStep(events.StepChanging), outcome: `
files as before: true
kubelet restarts: 2
marks: []
cluster objects: false`, set: func(u *user) (func(), func() string) {
		outcome := u.yurt()
		u.do(events.Convert(edge, events.EdgeNode))
		return func() { u.do(events.Revert(edge)) }, outcome
	}},
	{name: "allocate", tellsNoMember: true, midway: regexp.MustCompile(`^handover\.allocation\.`), outcome: `
server: Allocated, given: true
server: Allocated, given: true`, set: allocation},
}

// blobs starts the example http with three members, each of whose blobs must be there in the end.
func (u *user) blobs() {
	u.namespace = u.Example(u.t, "http",
		sandbox.Set("StatefulSet", int64(3), "spec", "replicas"),
		sandbox.Set("DataCluster", int64(tappedPort), "spec", "driver", "http", "port"),
		sandbox.Set("DataCluster", "Delete", "spec", "volumes", "whenScaled"))
	u.checks = append(u.checks, u.FillBlobs(u.t, u.namespace))
	// Or the next scenario would begin with this one's writes.
	u.t.Cleanup(func() {
		_, err := u.Run(context.Background(), "kubectl", "delete", "datacluster,statefulset,pod,pvc", "--all", "-n", u.namespace, "--timeout=3m")
		require.NoError(u.t, err)
	})
}

func (u *user) heldSwap() events.Request {
	u.blobs()
	swap := named(events.Swap(u.namespace, "http-2", u.TwinOf(u.t, u.namespace, "http", "http-2", "new")))
	swap.Data.Hold = true
	return swap
}

func isHeld(op *events.Operation) bool {
	return op.State == events.Waiting && op.Blocker.Reason == "Held"
}

const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {
  metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: idle}], affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
    [{weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [%s]}]}}]}}}}}}
---
{apiVersion: handover.dev/v1alpha1, kind: AvailabilityBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1}}`

// retirement is of a node with a member, and a pod under a budget.
func retirement(u *user) (func(), func() string) {
	u.blobs()
	node, err := u.NodeOf(u.t.Context(), u.namespace, "http-1")
	require.NoError(u.t, err)
	require.NoError(u.t, u.Apply(u.t.Context(), u.namespace, fmt.Sprintf(web, node)))
	u.kubectl("wait", "--for=jsonpath={.status.available}=1", "availabilitybudget/web", "--timeout=3m")
	require.Len(u.t, u.PodsOn(u.t, node), 2)
	u.t.Cleanup(func() {
		_, err := u.Run(context.Background(), "kubectl", "uncordon", node)
		require.NoError(u.t, err)
	})
	return func() { u.do(events.Retire(node)) }, func() string {
		return u.members() + fmt.Sprintf("\npods on the node: %d", len(u.PodsOn(u.t, node))) +
			"\nweb pods: " + u.kubectl("get", "availabilitybudget/web", "-o=jsonpath={.status.available}")
	}
}

const edge = "node-2"

// yurt starts with no node chosen. The real host step runs on a host folder, with the stand-in hub.
func (u *user) yurt() (outcome func() string) {
	hosts := yurttest.Sandbox{Sandbox: u.Sandbox}
	files, starts := hosts.Files(u.t, edge), hosts.KubeletStarts(u.t, edge)
	u.namespace = u.Example(u.t, "yurt", sandbox.Set("YurtCluster", []any{}, "spec", "edgeNodes", "names"), sandbox.Set("YurtCluster", "0s", "spec", "rollout", "soak"))
	u.checks = append(u.checks, func() {
		hosts.Remove(u.t)
		require.Equal(u.t, files, hosts.Files(u.t, edge))
	})
	return func() string {
		return fmt.Sprintf("\nfiles as before: %t\nkubelet restarts: %d\nmarks: %v\ncluster objects: %t",
			maps.Equal(files, hosts.Files(u.t, edge)), hosts.KubeletStarts(u.t, edge)-starts, hosts.Marks(u.t, edge), len(hosts.Objects(u.t)) > 0)
	}
}

// allocation takes two of three servers, and shrinks the Fleet, which must spare them.
func allocation(u *user) (func(), func() string) {
	u.namespace = u.Example(u.t, "fleet")
	u.AwaitFleet(u.t, u.namespace, "arena", 3, 0)
	given := map[string]bool{}
	act := func() {
		for range 2 {
			request := events.AllocationRequest{Namespace: u.namespace, Fleet: "arena", ID: events.NewAllocationID()}
			u.await("a server", func(ctx context.Context) error {
				answer, err := u.client.Allocate(ctx, request)
				if err == nil {
					given[answer.Name] = true
				}
				return err
			})
		}
		u.await("the shrink", func(ctx context.Context) error {
			_, err := u.Run(ctx, "kubectl", "scale", "fleet/arena", "--replicas=0", "-n", u.namespace)
			return err
		})
		u.AwaitFleet(u.t, u.namespace, "arena", 0, 2)
	}
	return act, func() (text string) {
		for _, pod := range u.pods() {
			text += fmt.Sprintf("\nserver: %s, given: %t", pod.Labels["handover.dev/state"], given[pod.Name])
		}
		return text
	}
}
