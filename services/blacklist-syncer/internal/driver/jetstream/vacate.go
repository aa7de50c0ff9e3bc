package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// restartTime is how long a pod is given to come back before its server is removed, which keeps it out for five minutes.
const restartTime = 30 * time.Second

// outgoing reports whether a member leaves through a swap, and so need not be running to be emptied.
func (d *jetStream) outgoing(member driver.Member) bool {
	pod, exists := d.cluster.Pod(member.Name)
	return member.Returns || pod.Idle || !exists && !member.Stays && statefulSetOf(member.Name) != d.statefulSet()
}

// vacate empties an outgoing member of the meta group, toward the twin unless that is nil. It moves stream by stream:
// unlike EVACUATE, MOVE can be steered and turned back, and it fails rather than leave a stream a copy short.
func (d *jetStream) vacate(ctx context.Context, v *view, s, twin *server, r record) (driver.Draining, error) {
	s.excused = true
	progress := driver.Draining{Holds: v.holds(s.name), Pending: v.incomplete()}
	if progress.Pending != nil {
		return progress, nil
	}
	err := v.turnBack(ctx, s.name, func(st *stream) bool { return st.replicas == 1 })
	if err == nil && s.running() {
		err = d.noteRunning(ctx, v, s)
	}
	if err != nil {
		return progress, err
	}
	refusal, err := v.moveOff(ctx, s, twin, func(*stream) bool { return true })
	if err != nil {
		return progress, err
	}
	progress.Synced, progress.Pending = true, cmp.Or(refusal, v.remains(s.name))
	if s.running() {
		return progress, nil
	}

	if stranded := v.stranded(s.name, r); len(stranded) > 0 {
		progress.Holds, progress.Pending = progress.Holds+int64(len(stranded)), &stranded[0]
		return progress, nil
	}
	if slices.ContainsFunc(v.groups, func(g *group) bool { return g.named[s.name] && !g.stuck() }) {
		return progress, nil
	}
	if doubt, err := d.rollCall(ctx, v, s); err != nil || doubt != nil {
		progress.Pending = doubt
		return progress, err
	}
	if pod, _ := d.cluster.Pod(s.name); progress.Pending == nil || pod.IP != "" && s.silent != 0 && s.silent < restartTime {
		return progress, nil
	}
	// Only its removal frees what is stuck, and that costs no copy which is current.
	pending, err := d.leave(ctx, v, s)
	progress.Pending = cmp.Or(pending, leaving(s))
	return progress, err
}

// stuck reports whether a group that names a dead server can get no further: it lacks a
// quorum, or it is a stream that waits for such a consumer. A stream must have its destination by then.
func (g *group) stuck() bool {
	if g.isStream && g.move == nil {
		return false
	}
	return g.leader == "" && g.replicas <= 2 || g.isStream && g.move.Status.Type == "blocked"
}

// moveOff orders the next few moves. It returns why a stream cannot leave, if one cannot.
func (v *view) moveOff(ctx context.Context, from, twin *server, wanted func(*stream) bool) (*events.Blocker, error) {
	next, refusal := v.nextMoves(from, twin, wanted)
	if len(next) == 0 {
		return refusal, nil
	}
	if err := v.refreshReports(); err != nil {
		return nil, err
	}
	// The leader passes over a server that lags.
	if _, behind, err := v.caughtUp(ctx, v.live()...); err != nil || behind != nil {
		return behind, err
	}
	for _, m := range next {
		err := m.stream.order(ctx, v.leader, subjectMove, moveRequest{Server: from.name, Tags: m.tags})
		if refused, ok := errors.AsType[*apiError](err); ok {
			refusal = &events.Blocker{
				Reason: "MoveRefused", Rule: events.KeepReplication, Partition: m.stream.title,
				Message: fmt.Sprintf("JetStream does not move %s off %s: %v", m.stream.title, from.name, refused),
				Remedy:  "if this lasts, check the limits of its account, and max_ha_assets",
			}
		} else if err != nil {
			return nil, fmt.Errorf("moving %s off %s: %w", m.stream.title, from.name, err)
		}
	}
	return refusal, nil
}

// steeredMove is a stream to move, with the tags that narrow the leader's choice.
type steeredMove struct {
	stream *stream
	tags   []string
	// rivalLoad is the least number of replicated groups on another server that the stream could go to.
	rivalLoad int
}

// nextMoves picks the streams to move now. The leader gives a replicated stream to the server with the
// fewest, so the twin wins the most if those go first whose other candidates have few. Sole copies go before all.
func (v *view) nextMoves(from, twin *server, wanted func(*stream) bool) (next []steeredMove, refusal *events.Blocker) {
	p, slots := newPlacement(v), movesAtOnce
	for _, st := range v.streams {
		switch {
		case !st.named[from.name] || !wanted(st):
			continue
		case st.move != nil:
			if from.running() || !st.stuck() {
				slots--
			}
			continue
		case len(without(st.behind, from.name)) > 0, st.leader == "" && (from.running() || st.replicas != 2):
			continue
		}
		kept := without(st.peers, from.name)
		candidates := slices.DeleteFunc(p.candidates(st, kept), func(s *server) bool { return s == from || !p.fits(st, s) })
		if len(candidates) == 0 {
			refusal = cmp.Or(refusal, p.refuse(st, kept, []string{from.name}))
			continue
		}
		m := steeredMove{stream: st, rivalLoad: math.MaxInt}
		if slices.Contains(candidates, twin) {
			m.tags = v.tagsFor(twin)
		}
		if rival := slices.IndexFunc(candidates, func(s *server) bool { return s != twin }); st.replicas == 1 {
			m.rivalLoad = -1
		} else if rival >= 0 {
			m.rivalLoad = p.loads[candidates[rival].name].replicated
		}
		next = append(next, m)
	}
	slices.SortStableFunc(next, func(a, b steeredMove) int {
		return cmp.Or(cmp.Compare(a.rivalLoad, b.rivalLoad), cmp.Compare(a.stream.State.Bytes, b.stream.State.Bytes))
	})
	return next[:min(len(next), max(slots, 0))], refusal
}

// tagsFor returns the placement that only servers with exactly the twin's tags satisfy.
func (v *view) tagsFor(twin *server) (tags []string) {
	for _, s := range v.members {
		for _, tag := range s.info.Tags {
			switch {
			case strings.HasPrefix(tag, "!"): // A placement cannot ask for these.
			case twin.hasTag(tag):
				tags = append(tags, tag)
			default:
				tags = append(tags, "!"+tag)
			}
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// singlesOut reports whether its tags tell the twin, which may be nil, from every server but the source.
func (v *view) singlesOut(twin *server, source string) bool {
	return twin != nil && twin.running() && !slices.ContainsFunc(v.members, func(s *server) bool {
		return s != twin && s.name != source && slices.Equal(slices.Sorted(slices.Values(s.info.Tags)), slices.Sorted(slices.Values(twin.info.Tags)))
	})
}

// turnBack cancels the chosen moves to a server, if that is down.
func (v *view) turnBack(ctx context.Context, to string, chosen func(*stream) bool) error {
	for _, st := range v.streams {
		if v.isDown(to) && st.move != nil && slices.Contains(st.destination(), to) && chosen(st) {
			// A refusal means that the move is over, or is none that can be turned back.
			if err := st.order(ctx, v.leader, subjectCancelMove, moveRequest{}); err != nil && !errors.As(err, new(*apiError)) {
				return fmt.Errorf("turning back the move of %s: %w", st.title, err)
			}
		}
	}
	return nil
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == item })
}
