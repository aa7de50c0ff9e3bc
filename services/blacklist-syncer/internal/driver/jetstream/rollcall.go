package jetstream

import (
	"context"
	"fmt"
	"strings"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Only its holder reports a stream with one replica, and the system account cannot list the meta leader's
// assignments. But EVACUATE writes to the meta log for each stream that is assigned to the server, and
// for nothing else. So if the log stands still across it, a server that is down has none. That is the roll call.
//
// It works once: a second EVACUATE finds those streams on their way already, and writes nothing. So it is
// noted on the other servers before it is made, and unless a later note says that it found nothing, it stands
// as having found something until the server is seen running. Anyone else's write in that instant looks the same.
type rollCallState string

const (
	notCalled    rollCallState = "void"
	called       rollCallState = "began"
	foundNothing rollCallState = "found nothing"

	// rollCallNote has the server's name, a number that orders the notes, and the state.
	rollCallNote = "handover: roll call of %s, note %d: "
	// lullTries bounds the wait for a moment in which nobody writes to the meta log.
	lullTries = 50
)

// rollCall doubts unless no stream is assigned to a server that is down, other than those that are moving off it.
func (d *jetStream) rollCall(ctx context.Context, v *view, s *server) (*events.Blocker, error) {
	state, last, err := d.readRollCall(ctx, v, s.name)
	if err != nil || state != notCalled {
		return state.doubt(s.name), err
	}
	if err := d.noteRollCall(ctx, v, s, last+1, called); err != nil {
		return nil, err
	}
	before, err := v.leader.metaLogEnd(ctx)
	if err != nil {
		return nil, err
	}
	if err := order(ctx, v.leader, subjectEvacuate, peerRequest{Peer: s.name}); err != nil {
		return nil, fmt.Errorf("calling the roll of %s: %w", s.name, err)
	}
	if after, err := v.leader.metaLogEnd(ctx); err != nil || after != before {
		return called.doubt(s.name), err
	}
	return nil, d.noteRollCall(ctx, v, s, last+2, foundNothing)
}

func (state rollCallState) doubt(name string) *events.Blocker {
	switch state {
	case foundNothing:
		return nil
	case notCalled:
		return notEmpty(name + " is down, and has not been shown to hold nothing")
	}
	return &events.Blocker{
		Reason: "SoleCopyDown", Rule: events.ProvenEmpty,
		Message: name + " is down, and seems to have a stream that no other server has",
		Remedy:  "bring it back; or, if `nats stream report` shows no stream missing in any account, run `nats server cluster peer-remove " + name + "`",
	}
}

// metaLogEnd returns the index of the leader's last entry, once it has read the same twice with nothing proposed.
func (s *server) metaLogEnd(ctx context.Context) (uint64, error) {
	var earlier raftLog
	for tries := 1; ; tries++ {
		log, err := s.metaLog(ctx)
		if err != nil || log.Proposed == 0 && log == earlier || tries == lullTries {
			return log.Last + uint64(log.Proposed), err
		}
		earlier = log
	}
}

// noteRunning voids a server's last roll call, since it may be given streams again and can speak for itself.
func (d *jetStream) noteRunning(ctx context.Context, v *view, s *server) error {
	state, last, err := d.readRollCall(ctx, v, s.name)
	if err != nil || state == notCalled {
		return err
	}
	return d.noteRollCall(ctx, v, s, last+1, notCalled)
}

func (d *jetStream) noteRollCall(ctx context.Context, v *view, of *server, number int, state rollCallState) error {
	for _, pod := range d.noteKeepers(v, of.name) {
		if err := d.leaveNote(ctx, pod, fmt.Sprintf(rollCallNote, of.name, number)+string(state)); err != nil {
			return fmt.Errorf("noting the roll call of %s on %s: %w", of.name, pod.Name, err)
		}
	}
	return nil
}

// readRollCall returns the latest note that any server has, and its number.
func (d *jetStream) readRollCall(ctx context.Context, v *view, name string) (state rollCallState, last int, err error) {
	state = notCalled
	for _, pod := range d.noteKeepers(v, name) {
		notes, err := d.readNotes(ctx, v.servers[pod.Name])
		if err != nil {
			return state, 0, err
		}
		for _, note := range notes {
			_, numbered, _ := strings.Cut(note, ", note ")
			var number int
			_, _ = fmt.Sscanf(numbered, "%d", &number) // Any other name fails the test below.
			if said, ok := strings.CutPrefix(note, fmt.Sprintf(rollCallNote, name, number)); ok && number > last {
				state, last = rollCallState(said), number
			}
		}
	}
	return state, last, nil
}

func (d *jetStream) noteKeepers(v *view, about string) (pods []driver.Pod) {
	for _, pod := range d.cluster.Pods {
		if s := v.member(pod.Name); s != nil && s.running() && s.name != about {
			pods = append(pods, pod)
		}
	}
	return pods
}

// excuseVacant leaves out of the view's health the servers that hold neither a logical id nor a stream.
// A member that Returns has no pod for a while, and is then known by its roll call.
func (d *jetStream) excuseVacant(ctx context.Context, v *view) error {
	for _, s := range v.members {
		if v.holds(s.name) > 0 {
			continue
		}
		s.excused = s.excused || s.idle
		if !s.excused && !s.running() {
			state, _, err := d.readRollCall(ctx, v, s.name)
			if err != nil {
				return err
			}
			s.excused = state == foundNothing
		}
	}
	return nil
}
