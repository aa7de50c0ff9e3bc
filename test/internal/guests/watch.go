package guests

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/internal/wait"
)

const (
	pace = 250 * time.Millisecond
	// silence is how long a player waits for an answer before giving the game up.
	silence = 15 * time.Second
)

// Outcome is what became of the guests.
type Outcome struct {
	// Cut means that the game was gone before its player had finished. Told means that it knew its node to be retiring.
	Cut, Told bool
	// OverBudget is how long more than one web pod was missing or warming.
	OverBudget time.Duration
}

// Watch plays a match of the given length, and keeps count of the web pods. The function that it returns waits for the match to end.
func (g *Guests) Watch(ctx context.Context, match time.Duration) func() Outcome {
	var outcome Outcome
	var playing sync.WaitGroup
	playing.Go(func() { outcome.Cut, outcome.Told = g.play(ctx, match) })
	overBudget := wait.Stopwatch(ctx, func(ctx context.Context) bool {
		w, err := g.web(ctx)
		return err == nil && w.warm < webPods-1
	})
	return func() Outcome {
		playing.Wait()
		outcome.OverBudget = overBudget()
		return outcome
	}
}

func (g *Guests) play(ctx context.Context, match time.Duration) (cut, told bool) {
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for started := time.Now(); time.Since(started) < match; <-ticker.C {
		answer, err := g.Say(ctx, "move")
		if err != nil {
			return true, told
		}
		told = told || strings.Contains(answer, "retiring")
	}
	// The game may be gone before its answer is out.
	_, _ = g.Say(ctx, "END")
	return false, told
}

// Say sends the game a datagram until it answers.
func (g *Guests) Say(ctx context.Context, text string) (answer string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	player, err := g.sandbox.Dial(ctx, "udp", net.JoinHostPort(g.Session.Address, strconv.Itoa(int(g.Session.Ports[0].Port))))
	if err != nil {
		return "", err
	}
	defer player.Close()
	err = wait.For(ctx, "the game to answer", func(context.Context) error {
		if _, err := fmt.Fprint(player, text); err != nil {
			return err
		}
		datagram := make([]byte, 1500)
		_ = player.SetReadDeadline(time.Now().Add(time.Second)) // If it fails, so does the read.
		size, err := player.Read(datagram)
		answer = string(datagram[:size])
		return err
	})
	return answer, err
}

type web struct {
	warm      int
	warmingOn string
}

// web goes by the pods' Ready condition, and not by Handover's. A test cluster has one clock.
func (g *Guests) web(ctx context.Context) (w web, _ error) {
	var pods corev1.PodList
	if err := g.sandbox.Client.List(ctx, &pods, client.InNamespace(g.Namespace), client.MatchingLabels{"app": "web"}); err != nil {
		return w, err
	}
	for _, pod := range pods.Items {
		for _, c := range pod.Status.Conditions {
			switch {
			case c.Type != corev1.PodReady || c.Status != corev1.ConditionTrue || pod.DeletionTimestamp != nil:
			case time.Since(c.LastTransitionTime.Time) >= window:
				w.warm++
			default:
				w.warmingOn = pod.Spec.NodeName
			}
		}
	}
	return w, nil
}

func (g *Guests) awaitWeb(ctx context.Context, what string, wanted func(web) bool) error {
	return wait.For(ctx, what, func(ctx context.Context) error {
		w, err := g.web(ctx)
		if err == nil && !wanted(w) {
			err = fmt.Errorf("%d are warm, and one is warming on %q", w.warm, w.warmingOn)
		}
		return err
	})
}
