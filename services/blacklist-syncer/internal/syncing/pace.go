package syncing

import (
	"cmp"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	fastestPoll  = 25 * time.Millisecond
	restingPoll  = 500 * time.Millisecond
	slowestPoll  = 2 * time.Second
	surveyPeriod = 10 * time.Second
)

// pace watches one revision of an intent over time, to tell a slow move from a stalled one.
type pace struct {
	cluster  wire.ClusterRef
	revision int64
	began    time.Time
	members  map[string]advance
	// abort is kept, since a driver may say it only once.
	abort *events.Blocker
}

// advance is the best that a member has done, and when.
type advance struct {
	remaining int64
	at        time.Time
}

// judge turns the standings into goals. Members with no standing were cut off by failure.
func (p *pace) judge(intent v1alpha1.Intent, standings map[string]standing, failure error, survey wire.Survey, now time.Time, stallAfter time.Duration) []wire.Goal {
	var goals []wire.Goal
	for _, m := range intent.Members {
		s, known := standings[m.Name]
		lasting := false
		if !known {
			s = standing{Holds: m.Held}
			if best, seen := p.members[m.Name]; seen {
				s.Holds = max(best.remaining, 0)
			}
			s.Pending, lasting = explain(failure)
		}
		goal := wire.Goal{Member: m.Name, Reached: s.Pending == nil && !s.Queued, Synced: s.Synced, Queued: s.Queued, Holds: s.Holds}

		remaining := s.Holds
		if joining := survey.Member(m.Name); m.Goal == v1alpha1.GoalServing && joining != nil {
			remaining = -joining.Holds
		}
		if best, seen := p.members[m.Name]; !seen || remaining < best.remaining || goal.Reached || goal.Queued {
			p.members[m.Name] = advance{remaining: remaining, at: now}
		}
		if lasting || now.Sub(p.members[m.Name].at) >= stallAfter && !goal.Queued {
			goal.Stalled = s.Pending
		}
		goals = append(goals, goal)
	}
	return goals
}

// poll returns when to look again. Looking less often as time goes by adds at most a twentieth to any wait for a member.
func (p *pace) poll(result *wire.Result, operating bool, now time.Time) time.Duration {
	troubled := cmp.Or(result.Survey.Fault, result.Survey.Unreachable, result.Survey.Unhealthy) != nil
	switch elapsed := now.Sub(p.began); {
	case troubled || slices.ContainsFunc(result.Goals, func(g wire.Goal) bool { return !g.Reached && !g.Queued }):
		return min(max(elapsed/20, fastestPoll), slowestPoll)
	case operating && len(result.Goals) > 0:
		// The next step is the planner's. If that is slow, so is the API server, which each look reads twice.
		return min(max(elapsed, restingPoll), slowestPoll)
	}
	return surveyPeriod
}
