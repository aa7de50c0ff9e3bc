//go:build faults

package outages

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/tap"
	"github.com/handover-dev/handover/test/internal/wait"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	// tappedPort is where the syncer is told that members answer. A tap leads it to their own.
	tappedPort, memberPort = 18080, "8080"
	// patience bounds an operation that is crashed some hundred times.
	patience = 10 * time.Minute
	// resendAfter is how long a request may go without a record. Each copy costs a planner that dies of it some seconds.
	resendAfter = 10 * time.Second
)

// stage is a sandbox whose services are tapped.
type stage struct {
	*sandbox.Sandbox
	taps *tap.Taps
	// forgetful is set if the records of ended operations may be lost.
	forgetful bool
}

func newStage(t *testing.T, options sandbox.Options) stage {
	taps := tap.New(t)
	options.Detour = taps
	s := stage{Sandbox: sandbox.New(t, options), taps: taps}
	tapped := map[string]bool{"": true}
	go k8swait.UntilWithContext(t.Context(), func(ctx context.Context) {
		pods, err := s.Client.Watch(ctx, &corev1.PodList{})
		if err != nil {
			return // The API server is down.
		}
		for change := range pods.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok && !tapped[pod.Status.PodIP] {
				ip := pod.Status.PodIP
				tapped[ip] = true
				assert.NoError(t, taps.Member(net.JoinHostPort(ip, strconv.Itoa(tappedPort)), net.JoinHostPort(ip, memberPort)))
			}
		}
	}, time.Second)
	return s
}

// play runs each scenario in turn. The fault begins once the scenario is set, and what it returns ends it.
func (s stage) play(t *testing.T, some []scenario, fault func(*testing.T, scenario) (end func())) {
	for _, c := range some {
		t.Run(c.name, func(t *testing.T) {
			u := &user{stage: s, t: t, client: s.Operations(t)}
			act, outcome := c.set(u)
			t.Cleanup(func() { s.taps.JudgeBy(nil) })
			end := fault(t, c)
			act()
			end()
			s.taps.JudgeBy(nil)
			require.NoError(t, s.AwaitReady(t.Context()))
			sandbox.Eventually(t, "the outcome of a clean run", func(context.Context) error {
				if got := outcome() + u.leftovers(); got != c.outcome {
					return fmt.Errorf("it is%s\nand not%s", got, c.outcome)
				}
				return nil
			})
			u.check()
		})
	}
}

// user does what the docs tell users to do, whatever is down.
type user struct {
	stage
	t         *testing.T
	client    *events.Client
	namespace string
	// checks are for the end, when all is up again.
	checks []func()
}

func (u *user) check() {
	for _, check := range u.checks {
		check()
	}
}

func (u *user) await(what string, check wait.Check) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	defer cancel()
	require.NoError(u.t, wait.For(ctx, what, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return check(ctx)
	}))
}

// until sends a request, and again whenever it has no record, until its operation has ended or passes the test.
func (u *user) until(request events.Request, reached func(*events.Operation) bool) (op *events.Operation) {
	u.t.Helper()
	var sent time.Time
	u.await(request.String(), func(ctx context.Context) (err error) {
		if op, err = u.client.Get(ctx, request.Namespace, request.ID); errors.Is(err, events.ErrNotFound) && time.Since(sent) > resendAfter {
			if _, err := u.client.Send(ctx, request); err != nil {
				return err
			}
			sent = time.Now()
		}
		if err == nil && !op.Ended() && !reached(op) {
			err = fmt.Errorf("it is %s: %s", op.State, op.Message)
		}
		return err
	})
	return op
}

func (u *user) finish(request events.Request, want events.Kind) {
	u.t.Helper()
	op := u.until(request, (*events.Operation).Ended)
	require.Equal(u.t, want, op.State, op.Message)
	u.checks = append(u.checks, func() {
		if _, err := u.client.Get(u.t.Context(), request.Namespace, request.ID); !u.forgetful || !errors.Is(err, events.ErrNotFound) {
			u.RequireEndedOnce(u.t, request.Namespace, request.ID)
		}
	})
}

func (u *user) do(request events.Request) {
	u.t.Helper()
	u.finish(named(request), events.Succeeded)
}

func named(request events.Request) events.Request {
	request.ID = events.NewID(request.Verb)
	return request
}
