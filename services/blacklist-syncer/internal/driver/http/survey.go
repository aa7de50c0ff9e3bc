package http

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

const remedyLogs = "if this lasts, read the application's logs"

// answer is a pod's status, or why it gave none.
type answer struct {
	status
	err  error
	idle bool
}

// answers are those of every pod, by ordinal.
type answers []answer

// poll asks all pods at once. Only a fault is an error, and not that of an idle pod, which must not stop the rest.
func (d *httpDriver) poll(ctx context.Context) (answers, error) {
	return d.pollFor(ctx, requestTimeout)
}

// pollFor is poll, and takes a pod for silent after that long.
func (d *httpDriver) pollFor(ctx context.Context, patience time.Duration) (answers, error) {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	all := make(answers, len(d.pods))
	var wg sync.WaitGroup
	for i, pod := range d.pods {
		wg.Go(func() {
			all[i].status, all[i].err = d.client.status(asking, pod.Name)
			all[i].name, all[i].idle = pod.Name, pod.Idle
		})
	}
	wg.Wait()
	for _, a := range all {
		if driver.IsFault(a.err) && !a.idle {
			return nil, a.err
		}
	}
	return all, ctx.Err()
}

func unanswered(err error) *events.Blocker {
	return &events.Blocker{Reason: "MemberDown", Rule: events.ProvenEmpty, Message: err.Error(), Remedy: "if this lasts, look at its pod"}
}

// of returns the named pod's answer, or one that says that there is no such pod.
func (all answers) of(pod string) answer {
	if i := slices.IndexFunc(all, func(a answer) bool { return a.name == pod }); i >= 0 {
		return all[i]
	}
	return answer{status: status{name: pod}, err: fmt.Errorf("pod %s is not running", pod)}
}

func (all answers) without(pod string) answers {
	return slices.DeleteFunc(slices.Clone(all), func(a answer) bool { return a.name == pod })
}

// silence excuses an idle pod. If the application misses it, the others are unhealthy.
func (all answers) silence() *events.Blocker {
	for _, a := range all {
		if a.err != nil && !a.idle {
			return unanswered(a.err)
		}
	}
	return nil
}

// unhealthy takes no notice of a member that is outside, which does not know.
func (all answers) unhealthy() *events.Blocker {
	for _, a := range all {
		if a.err == nil && !a.healthy && !a.state.outside() {
			return &events.Blocker{
				Reason: "Unhealthy", Rule: events.KeepReplication, Message: a.saying("%s is not healthy", a.name), Remedy: remedyLogs,
			}
		}
	}
	return all.silence()
}

// tooFew compares the members that count with the highest minimum that any member names.
func (all answers) tooFew(counts func(status) bool) *events.Blocker {
	have, need := 0, 0
	for _, a := range all {
		need = max(need, a.minMembers)
		if !a.idle && counts(a.status) {
			have++
		}
	}
	if have >= need {
		return nil
	}
	return &events.Blocker{
		Reason: "TooFewMembers", Rule: events.KeepReplication,
		Message: fmt.Sprintf("%d members would serve, and the application needs %d", have, need),
		Remedy:  fmt.Sprintf("keep at least %d members serving", need),
	}
}

func (d *httpDriver) Survey(ctx context.Context) (driver.Survey, error) {
	all, err := d.poll(ctx)
	if err != nil {
		return driver.Survey{}, err
	}
	if len(all) > 0 && !slices.ContainsFunc(all, func(a answer) bool { return a.err == nil }) {
		return driver.Survey{}, fmt.Errorf("no pod answers: %w", all[0].err)
	}
	survey := driver.Survey{Identity: d.identity, Unhealthy: all.unhealthy()}
	for _, a := range all {
		survey.Unit = cmp.Or(survey.Unit, a.unit)
		survey.Members = append(survey.Members, driver.MemberState{
			Name: a.name, ID: a.name, Role: string(a.state), Holds: a.holds, Down: a.err != nil, Excluded: a.state.excluded(),
		})
	}
	survey.Unit = cmp.Or(survey.Unit, defaultUnit)
	return survey, nil
}

func (d *httpDriver) Check(ctx context.Context, excluded []driver.Member) (driver.Verdict, error) {
	all, err := d.poll(ctx)
	if err != nil {
		return driver.Verdict{}, err
	}
	if blocker := all.silence(); blocker != nil {
		return driver.Verdict{Wait: blocker}, nil
	}
	return driver.Verdict{Refusal: all.tooFew(func(s status) bool {
		return !s.state.excluded() && !slices.ContainsFunc(excluded, func(m driver.Member) bool { return m.Name == s.name })
	})}, nil
}
