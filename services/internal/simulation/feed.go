package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/services/internal/bus"
)

// feed carries messages to one of a replica's mirrors.
type feed struct {
	bus.Feed
	bus     *memoryBus
	backlog []bus.Stored
	// behind is how many messages of the backlog were stored before this pass began.
	behind   int
	caughtUp bool

	// restart, unless zero, is when it is fed again from the start. That ends the two faults below.
	restart time.Time
	cutOff  bool
	// garbled means that messages are lost, repeated and reordered.
	garbled bool
	// heldUntil keeps the mirror stale.
	heldUntil time.Time
}

func (f *feed) receive(stored bus.Stored) {
	if !f.cutOff && matches(f.Filter(), stored.Msg.Subject) {
		f.backlog = append(f.backlog, stored)
	}
}

func (f *feed) restartIn(d time.Duration) { f.restart = time.Now().Add(d) }

func (f *feed) offer(a *agenda) {
	switch {
	case len(f.backlog) == 0 && f.restart.IsZero():
	case !a.due(f.heldUntil):
	case !f.restart.IsZero() && a.due(f.restart):
		a.add(f.startOver)
	case len(f.backlog) > 0:
		a.add(f.deliver)
	}
}

func (f *feed) startOver() {
	f.restart, f.cutOff, f.garbled = time.Time{}, false, false
	f.backlog = f.bus.latest(f.Filter())
	f.Start()
	if f.behind = len(f.backlog); f.behind == 0 {
		f.catchUp()
	}
}

func (f *feed) catchUp() {
	f.CaughtUp()
	f.caughtUp = true
}

func (f *feed) deliver() {
	w, stored := f.bus.world, f.backlog[0]
	f.backlog = f.backlog[1:]
	if f.garbled && f.behind == 0 {
		switch w.pick(4) {
		case 0: // lost
			return
		case 1: // overtaken
			f.backlog = slices.Insert(f.backlog, w.pick(len(f.backlog)+1), stored)
			return
		case 2: // repeated, and perhaps older than what the mirror has
			earlier := f.bus.subjects[stored.Msg.Subject]
			f.backlog = append(f.backlog, earlier[w.pick(len(earlier))])
		}
	}
	if err := f.Apply(stored); err != nil {
		w.fail(fmt.Errorf("a mirror cannot read %s: %w", stored.Msg.Subject, err))
	}
	if f.behind > 0 {
		if f.behind--; f.behind == 0 {
			f.catchUp()
		}
	}
}
