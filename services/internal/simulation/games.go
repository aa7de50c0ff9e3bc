package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// games stands in for the matchmakers, the game servers and their sidecars.
type games struct {
	world *world
	// ledger is what the bus holds, and receipts the server that it has ever given to each request.
	ledger   events.Ledger
	receipts map[string][]string
	// known is the last that each sidecar was told, which is at once.
	known map[string]*events.GameServer
	// sessions are the answers that players act on, oldest first.
	sessions []events.Allocation
}

func newGames(w *world) *games {
	return &games{world: w, receipts: map[string][]string{}, known: map[string]*events.GameServer{}}
}

func (g *games) read(msg *nats.Msg, sequence uint64) {
	entry, err := events.ReadLedgerEntry(msg)
	if err != nil {
		g.world.fail(err)
	}
	g.ledger.Apply(sequence, entry)
	for _, change := range entry.Changes {
		if !change.Server.Presumed {
			g.known[change.Server.Name] = change.Server
		}
		if change.Request != "" {
			g.receipts[change.Request] = append(g.receipts[change.Request], change.Server.Name)
		}
	}
}

func (g *games) pods() []*corev1.Pod {
	return slices.DeleteFunc(all[corev1.Pod](g.world), func(pod *corev1.Pod) bool { return !facts.IsGameServer(pod) })
}

// session returns the id of the request whose players are on the server, or "".
func (g *games) session(server string) string {
	for _, s := range g.sessions {
		if s.Name == server {
			return s.ID
		}
	}
	return ""
}

func (g *games) endSession(server string) {
	g.sessions = slices.DeleteFunc(g.sessions, func(s events.Allocation) bool { return s.Name == server })
}

// runPods is the kubelets' round.
func (g *games) runPods() {
	for _, pod := range g.pods() {
		if pod.DeletionTimestamp != nil {
			g.world.stopPod(pod)
		} else if pod.Status.Phase == "" {
			g.world.startPod(pod)
		}
	}
}

// runSidecars has each new game say Ready, and answers for each whose ledger was lost.
func (g *games) runSidecars() {
	for _, pod := range g.pods() {
		switch server := g.ledger.Servers[pod.Name]; {
		case server == nil || !hasSidecar(pod) || pod.Status.Phase != corev1.PodRunning:
		case server.Presumed && !g.world.outside.worksOn(string(wire.CallSync), pod.Name):
			g.call(pod, wire.ServerCall{Verb: wire.CallSync, Known: g.known[pod.Name]}, 0)
		case server.State == events.ServerStarting && !g.world.outside.worksOn(string(wire.CallReady), pod.Name):
			g.sayReady(pod, 0)
		}
	}
}

func hasSidecar(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.ReadinessAnnotation] == string(v1alpha1.ReadinessSDK)
}

func (g *games) sayReady(pod *corev1.Pod, delay time.Duration) {
	call := wire.ServerCall{Verb: wire.CallReady, ID: fmt.Sprint("call-", g.world.moves)}
	if known := g.known[pod.Name]; known != nil {
		call.Allocation = known.Allocations
	}
	g.call(pod, call, delay)
}

func (g *games) call(pod *corev1.Pod, call wire.ServerCall, delay time.Duration) {
	call.Pod = wire.RefPod(pod)
	g.insist(string(call.Verb), pod.Name, delay, func(ctx context.Context) error {
		answer, err := wire.CallOwner(namespace).Ask(ctx, busClient{g.world.bus}, call)
		if refusal := answer.Refusal; refusal != nil && (refusal.Code == wire.RefusedPresumed || refusal.Code == wire.RefusedUnknown) {
			return errors.New(refusal.Message)
		}
		return err
	})
}

// insist makes a call after a delay, and again until it gets an answer or its time is up.
func (g *games) insist(job, key string, delay time.Duration, try func(context.Context) error) {
	const tryTimeout, retryDelay = 4 * time.Second, time.Second
	w := g.world
	w.outside.spawn(job, key, func(ctx context.Context) error {
		for ; ctx.Err() == nil; delay = retryDelay {
			sleeping, cancel := context.WithTimeout(ctx, delay)
			err := w.wait(sleeping, func() bool { return true })
			if cancel(); errors.Is(err, errKilled) {
				return err
			}
			trying, cancel := context.WithTimeout(ctx, tryTimeout)
			err = try(trying)
			if cancel(); err == nil {
				return nil
			}
		}
		return ctx.Err()
	})
}

func (g *games) allocate(id, fleet string) {
	w := g.world
	g.insist("allocate", id, 0, func(ctx context.Context) error {
		msg, err := events.AllocationRequest{ID: id, Namespace: namespace, Fleet: fleet}.Message(ctx)
		if err == nil {
			msg, err = busClient{w.bus}.Ask(ctx, msg)
		}
		if err != nil {
			return err
		}
		answer, err := events.ReadAllocation(msg)
		if w.tell("%s: %s %s", id, answer.Outcome, answer.Name); err == nil && answer.Outcome == events.OutcomeAllocated {
			w.check(func(r rule) error { return r.seat.judge(w, answer) })
			if pod := get[corev1.Pod](w, answer.Name); !w.history.seated[id+answer.Name] && pod != nil && pod.DeletionTimestamp == nil {
				g.sessions = append(g.sessions, answer)
			}
			w.history.seated[id+answer.Name] = true
		}
		return err
	})
}
