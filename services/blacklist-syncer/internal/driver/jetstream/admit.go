package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// movesAtOnce bounds the copying that a joiner causes.
const movesAtOnce = 8

// Admit waits for the joiners to enter the meta group, which they do by
// themselves, and then moves streams to them, which JetStream does not.
func (d *jetStream) Admit(ctx context.Context, joining, excluded []driver.Member) (*events.Blocker, error) {
	v, err := d.lookClosely(ctx)
	if err != nil {
		return nil, err
	}
	if blocker := v.leaderless(); blocker != nil {
		return blocker, nil
	}
	allServe := true
	for _, member := range joining {
		if blocker := v.notJoined(member.Name); blocker != nil {
			return blocker, nil
		}
		allServe = allServe && v.holds(member.Name) > 0
	}
	if allServe && v.serverDown() != nil {
		return nil, nil // A cancel must not hang on the very outage that prompted it.
	}
	if blocker := v.unhealthy(); blocker != nil {
		return blocker, nil
	}

	moves := v.share(joining, excluded)
	if len(moves) == 0 {
		// Moves that were ordered a moment ago may not have shown in the view.
		_, blocker, err := v.caughtUp(ctx, v.members...)
		return blocker, err
	}
	if err := v.refreshReports(); err != nil {
		return nil, err
	}
	if _, blocker, err := v.caughtUp(ctx, v.members...); err != nil || blocker != nil {
		return blocker, err
	}
	for _, m := range moves {
		if err := m.stream.order(ctx, v.leader, subjectMove, moveRequest{Server: m.from}); err != nil {
			return nil, fmt.Errorf("moving %s off %s: %w", m.stream.title, m.from, err)
		}
	}
	return &events.Blocker{Reason: "Moving", Message: fmt.Sprintf("%s is moving off %s", moves[0].stream.title, moves[0].from)}, nil
}

func (v *view) notJoined(name string) *events.Blocker {
	s := v.servers[name]
	switch {
	case s == nil:
		return &events.Blocker{Reason: "NotRunning", Message: name + " does not answer yet", Remedy: "if this lasts, look at its pod"}
	case s.err != nil:
		return &events.Blocker{Reason: "NotRunning", Message: name + " does not answer yet: " + s.err.Error(), Remedy: "if this lasts, look at its pod"}
	case s.Disabled:
		return &events.Blocker{
			Reason:  "RestartNeeded",
			Message: name + " has JetStream turned off, as a server does when it is removed from the meta group",
			Remedy:  "delete pod " + name + " so that it starts again",
		}
	case !s.member:
		return &events.Blocker{
			Reason:  "NotInMetaGroup",
			Message: name + " has not joined the meta group yet; JetStream keeps a server out for five minutes after its removal",
			Remedy:  "wait; if it was not removed lately, check its routes and its cluster's name",
		}
	}
	return nil
}

type move struct {
	stream   *stream
	from, to string
}

// share picks the next streams to move to the joiners. A request names only the server to leave,
// so a stream is picked only if a joiner is among the leader's favourites, and all of those would do.
// Each move narrows a gap of two or more, so the moves come to an end.
func (v *view) share(joining, excluded []driver.Member) []move {
	p := newPlacement(v)
	joins := func(s *server) bool { return includes(joining, s.name) }
	var moves []move
	smallestFirst := func(a, b *stream) int { return cmp.Compare(a.State.Bytes, b.State.Bytes) }
	for _, st := range slices.SortedStableFunc(slices.Values(v.streams), smallestFirst) {
		donors := slices.DeleteFunc(slices.Clone(st.peers), func(name string) bool { return v.member(name) == nil || joins(v.member(name)) })
		slices.SortStableFunc(donors, func(a, b string) int { return cmp.Compare(p.loads[b].streams, p.loads[a].streams) })
		for _, from := range donors {
			favourites := p.favourites(st, from)
			joiner := slices.IndexFunc(favourites, joins)
			if joiner < 0 || slices.ContainsFunc(favourites, func(to *server) bool {
				return includes(excluded, to.name) || to.idle || !p.fits(st, to) || p.loads[from].streams-p.loads[to.name].streams < 2
			}) {
				continue
			}
			moves = append(moves, move{stream: st, from: from, to: favourites[joiner].name})
			if slices.ContainsFunc(favourites, func(to *server) bool { return !joins(to) }) {
				return moves // Where it lands decides the next.
			}
			p.account(moves[len(moves)-1])
			break
		}
		if len(moves) == movesAtOnce {
			break
		}
	}
	return moves
}

// account changes the loads as the move will.
func (p placement) account(m move) {
	from, to := p.loads[m.from], p.loads[m.to]
	from.streams--
	to.streams++
	if m.stream.replicas > 1 {
		from.replicated -= 1 + len(m.stream.Consumers)
		to.replicated += 1 + len(m.stream.Consumers)
	}
}

// favourites returns the servers among which chance picks the one to replace a peer of the stream.
func (p placement) favourites(st *stream, from string) []*server {
	kept := slices.DeleteFunc(slices.Clone(st.peers), func(name string) bool { return name == from })
	candidates := slices.DeleteFunc(p.candidates(st, kept), func(s *server) bool { return s.name == from })
	if worse := slices.IndexFunc(candidates, func(s *server) bool { return p.prefer(st, candidates[0], s) != 0 }); worse >= 0 {
		return candidates[:worse]
	}
	return candidates
}

func includes(members []driver.Member, name string) bool {
	return slices.ContainsFunc(members, func(m driver.Member) bool { return m.Name == name })
}
