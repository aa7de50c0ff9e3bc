package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *jetStream) Check(ctx context.Context, excluded []driver.Member) (driver.Verdict, error) {
	v, err := d.look(ctx)
	if err != nil {
		return driver.Verdict{}, err
	}
	if blocker := v.incomplete(); blocker != nil {
		return driver.Verdict{Wait: blocker}, nil
	}
	return v.verdict(excluded), nil
}

// verdict needs a complete view.
func (v *view) verdict(excluded []driver.Member) driver.Verdict {
	var all, uncordoned []string
	var magnet string // A member that is to stay empty, and that JetStream would go on filling.
	metaSize := len(v.members)
	for _, member := range excluded {
		s := v.member(member.Name)
		if s == nil {
			continue
		}
		all = append(all, s.name)
		if !member.Stays {
			metaSize--
		}
		if !s.cordoned() {
			uncordoned = append(uncordoned, s.name)
			if member.Stays && magnet == "" {
				magnet = s.name
			}
		}
	}

	verdict := driver.Verdict{Refusal: cmp.Or(v.homeless(all), v.wouldFillIdle(all))}
	switch {
	case verdict.Refusal != nil || len(all) == 0:
	case metaSize < 2:
		verdict.Refusal = &events.Blocker{
			Reason: "TooFewMembers", Rule: events.KeepReplication,
			Message: "the meta group, which records where every stream is, needs at least two servers",
			Remedy:  "keep three, so that one may fail",
		}
	case magnet != "" && len(uncordoned) > 1:
		verdict.Refusal = &events.Blocker{
			Reason:  "CannotKeepEmpty",
			Message: fmt.Sprintf("JetStream moves streams to the emptiest server, so %s would keep filling each other", strings.Join(uncordoned, " and ")),
			Remedy:  fmt.Sprintf("restore %s first, or add %q to its server_tags and reload it", magnet, cordonTag),
		}
	}
	if metaSize == 2 && len(v.members) > 2 {
		verdict.Warnings = append(verdict.Warnings, "a meta group of two needs both servers: while either is down, no stream or consumer can be made or changed")
	}
	if len(uncordoned) > 0 {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf(
			"JetStream may put new streams on %s, and Handover then moves them off again; the server tag %q prevents that",
			strings.Join(uncordoned, ", "), cordonTag))
	}
	return verdict
}

// wouldFillIdle objects to a twin that has joined but holds no logical id, which would draw the excluded servers' streams.
func (v *view) wouldFillIdle(excluded []string) *events.Blocker {
	if !slices.ContainsFunc(excluded, func(name string) bool { return v.holds(name) > 0 }) {
		return nil
	}
	for _, s := range v.members {
		if s.idle && !s.cordoned() && !slices.Contains(excluded, s.name) {
			return &events.Blocker{
				Reason:  "CannotKeepEmpty",
				Message: "JetStream moves streams to the emptiest server, which is " + s.name + ", a twin that has not been swapped in",
				Remedy:  fmt.Sprintf("swap it in first, or add %q to its server_tags and reload it", cordonTag),
			}
		}
	}
	return nil
}

// homeless names a stream that the other servers cannot hold in full. EVACUATE
// would report success, and leave it a copy short. Consumers need no check: they
// live on their stream's servers, and never have more copies than it has.
func (v *view) homeless(excluded []string) *events.Blocker {
	p := newPlacement(v)
	isExcluded := func(name string) bool { return slices.Contains(excluded, name) }
	largestFirst := func(a, b *stream) int { return cmp.Compare(b.size(), a.size()) }
	for _, st := range slices.SortedStableFunc(slices.Values(v.streams), largestFirst) {
		if !slices.ContainsFunc(st.destination(), isExcluded) {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(st.destination()), isExcluded)
		for len(kept) < st.replicas {
			candidates := slices.DeleteFunc(p.candidates(st, kept), func(s *server) bool { return isExcluded(s.name) || !p.fits(st, s) })
			if len(candidates) == 0 {
				return p.refuse(st, kept, excluded)
			}
			*p.loads[candidates[0].name].free(st) -= st.size()
			kept = append(kept, candidates[0].name)
		}
	}
	return nil
}

func (p placement) refuse(st *stream, kept, excluded []string) *events.Blocker {
	const mostObstacles = 5
	var obstacles []string
	for _, s := range p.members {
		if !slices.Contains(kept, s.name) && !slices.Contains(excluded, s.name) && len(obstacles) < mostObstacles {
			obstacles = append(obstacles, s.name+" "+cmp.Or(p.obstacle(st, kept, s), noRoom))
		}
	}
	if len(obstacles) == 0 {
		return &events.Blocker{
			Reason: "TooFewMembers", Rule: events.KeepReplication,
			Message: fmt.Sprintf("%s has %d replicas, and the servers left to hold them would be %d", st.title, st.replicas, len(kept)),
			Remedy:  fmt.Sprintf("keep at least %d, or lower the stream's replicas first", st.replicas),
		}
	}
	return &events.Blocker{
		Reason: "NoPlacement", Rule: events.KeepReplication,
		Message: fmt.Sprintf("%s would have %d of its %d copies: %s", st.title, len(kept), st.replicas, strings.Join(obstacles, ", ")),
		Remedy:  "keep more servers, give one that stays what it lacks, or change the stream's placement or limits",
	}
}
