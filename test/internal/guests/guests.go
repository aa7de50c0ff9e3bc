// Package guests puts on a node what makes it hard to drain besides data: a game with a player in it, and web
// pods of which one is still warming. It then watches whether the session is cut or the pods' budget broken.
package guests

import (
	"context"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/wait"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	webPods = 3
	// window is how long a web pod takes to warm up.
	window = 10 * time.Second
)

// preference has a pod start on the node, and go elsewhere once that is cordoned.
const preference = `{nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
        {weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [%[1]s]}]}}]}}`

// The native budgets are the best that Kubernetes alone can do: they keep a session, and count a web pod once it is Ready.
const manifests = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %[2]d
  minReadySeconds: %[3]d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      affinity: ` + preference + `
      terminationGracePeriodSeconds: 1
      containers: [{name: web, image: %[4]q}]
---
apiVersion: handover.dev/v1alpha1
kind: AvailabilityBudget
metadata: {name: web}
spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sessions}
spec: {selector: {matchLabels: {handover.dev/state: Allocated}}, minAvailable: 1000}
`

// Guests are one namespace's.
type Guests struct {
	sandbox   *sandbox.Sandbox
	Namespace string
	// Session is the game server that the player is on.
	Session events.GameServer
}

// Seat loads the example fleet and the web pods into a namespace, with a session on the node. It returns while a web pod there is warming.
func Seat(ctx context.Context, s *sandbox.Sandbox, namespace, node string) (*Guests, error) {
	g := &Guests{sandbox: s, Namespace: namespace}
	if err := s.ApplyExample(ctx, namespace, "fleet", sandbox.Prefer("Fleet", node), sandbox.Set("Fleet", int64(2), "spec", "replicas")); err != nil {
		return nil, err
	}
	if err := g.allocate(ctx); err != nil {
		return nil, err
	}
	if g.Session.Node != node {
		return nil, fmt.Errorf("the session is on %s, not on %s", g.Session.Node, node)
	}
	if err := g.scaleWeb(ctx, node, webPods-1); err != nil {
		return nil, err
	}
	if err := g.awaitWeb(ctx, "the web pods to be warm", func(w web) bool { return w.warm == webPods-1 }); err != nil {
		return nil, err
	}
	if _, err := s.Run(ctx, "kubectl", "wait", "-n", namespace, "availabilitybudget/web", "--for=condition=Ready", "--timeout=3m"); err != nil {
		return nil, err
	}
	if err := g.scaleWeb(ctx, node, webPods); err != nil {
		return nil, err
	}
	return g, g.awaitWeb(ctx, "a web pod on "+node+" to be warming", func(w web) bool { return w.warmingOn == node })
}

func (g *Guests) scaleWeb(ctx context.Context, node string, replicas int) error {
	return g.sandbox.Apply(ctx, g.Namespace, fmt.Sprintf(manifests, node, replicas, int(window.Seconds()), sandbox.IdleImage))
}

func (g *Guests) allocate(ctx context.Context) error {
	conn, err := g.sandbox.ConnectNATS()
	if err != nil {
		return err
	}
	defer conn.Close()
	matchmaker, err := events.NewClient(conn)
	if err != nil {
		return err
	}
	request := events.AllocationRequest{ID: events.NewAllocationID(), Namespace: g.Namespace, Fleet: "arena"}
	return wait.For(ctx, "a game server", func(ctx context.Context) error {
		allocation, err := matchmaker.Allocate(ctx, request)
		g.Session = allocation.GameServer
		return err
	})
}
