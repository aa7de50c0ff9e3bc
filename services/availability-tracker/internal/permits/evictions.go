package permits

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/wire"
)

const (
	// staleAfter is how long the watcher may be silent before the facts are not trusted to name every budget.
	staleAfter = 3 * facts.HeartbeatInterval

	keeperTimeout = driver.SpareTimeout + 2*time.Second
	decideTimeout = keeperTimeout + 5*time.Second
	returnTimeout = time.Second
	// EvictionTimeout is the longest that [Office.Evict] takes.
	EvictionTimeout = decideTimeout + returnTimeout
)

const reasonKeeperSilent = "KeeperSilent"

// Eviction is a wish to evict a pod.
type Eviction struct {
	Pod bus.Key
	// UID, if set, is the only pod of that name that the API server will evict.
	UID    types.UID
	DryRun bool
}

// Evict returns why the pod may not be evicted now. Otherwise the pod needs no permit or, unless it is a dry run, has one.
func (o *Office) Evict(ctx context.Context, e Eviction) (*events.Blocker, error) {
	ctx, cancel := context.WithTimeout(ctx, decideTimeout)
	defer cancel()

	pod, ahead, err := o.surveyor.ReadAhead(ctx, e.Pod, e.UID)
	if err != nil {
		return nil, err
	}
	if refusal, err := o.replaceInstead(ctx, e, pod); refusal != nil || err != nil {
		return refusal, err
	}
	if pod == nil || e.UID != "" && e.UID != pod.UID {
		return nil, nil
	}
	if !survey.IsRunning(pod) {
		return o.askAboutSession(ctx, pod, e.DryRun), nil
	}
	rules, err := o.surveyor.KnownRulesOf(ctx, pod, ahead)
	if err != nil {
		return nil, err
	}
	if rules.None() {
		return o.askAboutSession(ctx, pod, e.DryRun), nil
	}
	if age := o.heartbeat.Age(); age > staleAfter {
		return &events.Blocker{
			Reason: "StaleFacts", Message: fmt.Sprintf("Handover's watcher was last heard from %s ago", age.Round(time.Second)),
			Remedy: "if that lasts, run: handover doctor",
		}, nil
	}

	a := application{pod: pod, rules: rules.Afresh(), id: rand.Text(), dryRun: e.DryRun}
	if len(rules.Clusters) > 0 {
		return o.takeWithConsent(ctx, a)
	}
	if facts.IsGameServer(pod) {
		return o.takeAndRelease(ctx, a)
	}
	if book := ahead.Ledger(o.env.Clock.Now()); book != nil {
		seen, err := o.look(ctx, pod.Namespace, rules, *book)
		if err != nil {
			return nil, err
		}
		return o.takeUnder(ctx, a, *book, seen)
	}
	return o.take(ctx, a)
}

// askAboutSession is for a pod that needs no permit. A game can have players before its pod is reported as running (rule SessionsFinish).
func (o *Office) askAboutSession(ctx context.Context, pod *corev1.Pod, dryRun bool) *events.Blocker {
	if !facts.IsGameServer(pod) || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	return o.ask(ctx, wire.Allocator, pod, dryRun)
}

// takeWithConsent holds a permit while it asks the syncer, so that no other pod can leave on the strength of the same answer.
func (o *Office) takeWithConsent(ctx context.Context, a application) (*events.Blocker, error) {
	tentative := a
	tentative.id, tentative.tentative = rand.Text(), true
	refusal, err := o.take(ctx, tentative)
	if refusal != nil {
		return refusal, nil
	}
	if err == nil {
		refusal, err = o.yieldToSharers(ctx, a)
	}
	if err == nil && refusal == nil {
		refusal = o.ask(ctx, wire.Syncer, a.pod, a.dryRun)
	}
	if err == nil && refusal == nil && !a.dryRun {
		// The answer may have taken seconds, so the budgets are read once more.
		refusal, err = o.take(ctx, a)
	}
	if (err != nil || refusal != nil) && !a.dryRun {
		o.giveBack(ctx, a.pod.Namespace, tentative.id)
	}
	return refusal, err
}

// takeAndRelease has the permit before it asks the allocator, whose yes shuts the server down, heard or not (rule OneBudget).
func (o *Office) takeAndRelease(ctx context.Context, a application) (*events.Blocker, error) {
	// A dry run first, so that neither a session nor an allocator that is down costs a permit.
	if refusal := o.ask(ctx, wire.Allocator, a.pod, true); refusal != nil {
		return refusal, nil
	}
	if refusal, err := o.take(ctx, a); refusal != nil || err != nil || a.dryRun {
		return refusal, err
	}
	refusal := o.ask(ctx, wire.Allocator, a.pod, false)
	if refusal != nil && refusal.Reason != reasonKeeperSilent {
		o.giveBack(ctx, a.pod.Namespace, a.id)
	}
	return refusal, nil
}

// ask takes anything but a yes for a no.
func (o *Office) ask(ctx context.Context, keeper string, pod *corev1.Pod, dryRun bool) *events.Blocker {
	ctx, cancel := context.WithTimeout(ctx, keeperTimeout)
	defer cancel()
	question := wire.MayLeave(keeper)
	if keeper == wire.Allocator && dryRun {
		question = wire.WouldRelease
	}
	consent, err := question.Ask(ctx, o.env.Bus, wire.RefPod(pod))
	switch {
	case err == nil && consent.Granted:
		return nil
	case err == nil && consent.Wait != nil:
		return consent.Wait
	}
	message := fmt.Sprintf("the %s has not said that %s may leave", keeper, pod.Name)
	if err != nil {
		message += ": " + err.Error()
	}
	return &events.Blocker{Reason: reasonKeeperSilent, Message: message, Remedy: "if that lasts, run: handover doctor"}
}

func (o *Office) giveBack(ctx context.Context, namespace, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnTimeout)
	defer cancel()
	if err := ledger.Remove(ctx, o.env.Bus, namespace, id); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot return a permit, which stands until it expires")
	}
}
