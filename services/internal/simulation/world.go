package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/handover-dev/handover/services/internal/service"
)

const (
	namespace         = "demo"
	ownNamespace      = "handover-system"
	replicasOfService = 2
	// maxMovesAtOnce is more than any honest work takes while the clock stands still.
	maxMovesAtOnce = 50_000
)

// actor is anything that moves by itself.
type actor interface {
	// offer puts on the agenda what it could do now, and when it could do more.
	offer(*agenda)
}

// agenda is what can happen next.
type agenda struct {
	now   time.Time
	moves []func()
	next  time.Time
}

func (a *agenda) add(move func()) { a.moves = append(a.moves, move) }

// due reports whether the time has come. If not, the clock will stop at it.
func (a *agenda) due(at time.Time) bool {
	if at.After(a.now) && at.Before(a.next) {
		a.next = at
	}
	return !at.After(a.now)
}

// ticker is an actor that does one thing at intervals.
type ticker struct {
	every time.Duration
	do    func()
	next  time.Time
}

func (t *ticker) offer(a *agenda) {
	if a.due(t.next) {
		a.add(func() {
			t.next = time.Now().Add(t.every)
			t.do()
		})
	}
}

// world is everything in one run.
type world struct {
	api      *apiServer
	bus      *memoryBus
	data     *dataSystem
	watcher  *watcher
	replicas []*replica
	// outside runs the calls of users and of Kubernetes that a webhook can hold up.
	outside *replica
	games   *games
	hosts   map[string]*host
	actors  []actor
	traps   []*trap
	history history
	// forbiddenUntil has the writes that Kubernetes refuses for a while, by name.
	forbiddenUntil map[string]time.Time
	// reconciled is the version of Kubernetes at the start of its controllers' last round.
	reconciled int

	// random is nil in an orderly run, where the first move on offer is always taken.
	random *rand.Rand
	// hasty means that "until" gives up once nothing happens any more.
	hasty  bool
	agenda agenda
	// moves counts the moves so far, and orders what happens at the same time.
	moves       int
	movesAtOnce int
	// running is the task that is making the present move, if a service is.
	running *task

	began      time.Time
	transcript strings.Builder
	trace      io.Writer
	failure    error
}

func newWorld(trace io.Writer) *world {
	w := &world{began: time.Now(), trace: trace, history: newHistory(), hosts: map[string]*host{}, forbiddenUntil: map[string]time.Time{}}
	w.api, w.bus, w.data, w.watcher = newAPIServer(w), newMemoryBus(w), newDataSystem(w), &watcher{world: w}
	w.games = newGames(w)
	w.outside = &replica{world: w, name: "kubernetes", parts: &service.Parts{}}
	w.actors = []actor{
		w.watcher, w.outside,
		&ticker{every: 300 * time.Millisecond, do: w.runKubernetes},
		&ticker{every: 200 * time.Millisecond, do: w.data.moveOneCopy},
	}
	w.deployTheBasics()
	w.addNodes()
	return w
}

// step makes one move or, if nobody can, lets time pass, though not beyond limit.
func (w *world) step(limit time.Time) {
	a := &w.agenda
	a.now, a.moves, a.next = time.Now(), a.moves[:0], limit
	for _, actor := range w.actors {
		actor.offer(a)
	}
	switch {
	case len(a.moves) == 0:
		w.sleep(a.next.Sub(a.now))
		return
	case w.random != nil && w.pick(100) == 0:
		// Work takes time too, so that timers also fire in the middle of a pass.
		w.sleep(time.Duration(w.pick(100)) * time.Millisecond)
		return
	}
	w.moves++
	if w.movesAtOnce++; w.movesAtOnce > maxMovesAtOnce {
		w.fail(fmt.Errorf("%s: the services keep each other busy without end", settles))
	}
	if a.moves[w.pick(len(a.moves))](); w.watcher.replaced {
		synctest.Wait() // for its goroutines
	}
}

func (w *world) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait() // for the contexts that have just expired
	w.movesAtOnce = 0
}

// runUntil reports whether done came true within the given time.
func (w *world) runUntil(within time.Duration, done func() bool) bool {
	for limit := time.Now().Add(within); !done(); w.step(limit) {
		if w.failure != nil || !time.Now().Before(limit) {
			return false
		}
	}
	return true
}

// pick chooses one of n.
func (w *world) pick(n int) int {
	if w.random == nil {
		return 0
	}
	return w.random.IntN(n)
}

func (w *world) shuffled(n int) (order []int) {
	for i := range n {
		order = slices.Insert(order, i-w.pick(i+1), i)
	}
	return order
}

func (w *world) fail(err error) {
	if w.failure == nil {
		w.failure = err
		w.log("FAILED: %v", err)
	}
}

// tell adds a line to the transcript, which holds what a user would see.
func (w *world) tell(format string, args ...any) {
	fmt.Fprintf(&w.transcript, format+"\n", args...)
	w.log(format, args...)
}

// log adds a line to the trace, which holds everything.
func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%8.3f %s\n", time.Since(w.began).Seconds(), fmt.Sprintf(format, args...))
	}
}
