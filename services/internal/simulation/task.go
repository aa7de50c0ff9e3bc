package simulation

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	errKilled   = errors.New("the process was killed")
	errInjected = errors.New("the connection broke")
)

// task is one goroutine of a replica: a pass, a request or a question. It is run
// as a coroutine that stops before each call, so that anything can happen in between.
type task struct {
	replica *replica
	// job is the name of its loop, and key is what it works on.
	job, key string
	// began is the move in which it was made.
	began int

	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool

	// blocked, if set, says whether it still waits. It is asked again at the deadline.
	blocked  func() bool
	deadline time.Time
	// exclusive means that it holds a lock on which the replica's other tasks could block.
	exclusive bool
}

func (r *replica) spawn(job, key string, do func(context.Context) error) *task {
	t := &task{replica: r, job: job, key: key, began: r.world.moves}
	t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		growStack(0)
		ctx, cancel := context.WithTimeout(context.Background(), passTimeout)
		defer cancel()
		defer func() {
			if cause := recover(); cause != nil {
				r.world.fail(fmt.Errorf("NoPanic: %s: %v\n%s", t, cause, debug.Stack()))
			}
		}()
		if err := do(ctx); err != nil {
			r.world.log("%s: %v", t, err)
		}
	})
	r.tasks = append(r.tasks, t)
	return t
}

// growStack does at once, and while it is cheap, what each task would do in several steps.
//
//go:noinline
func growStack(i int) byte {
	var frame [14 << 10]byte
	return frame[i]
}

func (t *task) String() string { return t.replica.name + " (" + t.job + " " + t.key + ")" }

func (t *task) offer(a *agenda) {
	if t.blocked == nil || !t.blocked() || a.due(t.deadline) {
		a.add(t.resume)
	}
}

func (t *task) resume() {
	r := t.replica
	r.world.running = t
	if _, more := t.next(); !more {
		r.tasks = slices.DeleteFunc(r.tasks, func(other *task) bool { return other == t })
	}
	if r.crashed {
		r.kill()
	}
	r.world.running = nil
}

// wait lets others move for as long as blocked says, or until ctx ends.
func (t *task) wait(ctx context.Context, blocked func() bool) error {
	t.blocked = blocked
	t.deadline, _ = ctx.Deadline()
	if !t.yield(struct{}{}) {
		return errKilled
	}
	t.blocked = nil
	return ctx.Err()
}

// wait is that of the task that is running.
func (w *world) wait(ctx context.Context, blocked func() bool) error {
	if w.running == nil || w.running.replica.crashed {
		return errKilled
	}
	return w.running.wait(ctx, blocked)
}

// read makes a call that changes nothing, for the task that is running.
func (w *world) read(ctx context.Context, do func() error) error {
	if err := w.wait(ctx, nil); err != nil {
		return err
	}
	return do()
}

// write makes a call that may change something, and springs the traps that are set for it.
func (w *world) write(ctx context.Context, name string, do func() error) error {
	return w.read(ctx, func() error {
		t := w.running
		if err := w.spring(ctx, t, "before", name); err != nil {
			return err
		}
		if time.Now().Before(w.forbiddenUntil[name]) {
			return apierrors.NewForbidden(schema.GroupResource{Resource: name}, "", errors.New("a policy denies it"))
		}
		w.log("%s: %s", t, name)
		if err := do(); err != nil {
			return err
		}
		return w.spring(ctx, t, "after", name)
	})
}

// anyWrite is the name in a trap that matches every write.
const anyWrite = "write"

// trap is a fault that waits for a service to make a certain write.
type trap struct {
	fault, service, when, write string
	// countdown is how many more such writes it takes.
	countdown int
	pause     time.Duration
}

func (w *world) spring(ctx context.Context, t *task, when, write string) error {
	for i, trap := range w.traps {
		if trap.service != t.replica.service.Name() || trap.when != when || trap.write != anyWrite && trap.write != write {
			continue
		}
		if trap.countdown--; trap.countdown > 0 {
			continue
		}
		w.traps = slices.Delete(w.traps, i, i+1)
		w.tell("! %s: %s %s %s", t.replica.name, trap.fault, when, write)
		w.data.excuseLateEntries()
		switch trap.fault {
		case "crash":
			t.replica.crashed = true
			_ = t.wait(ctx, nil) // It is stopped here.
			return errKilled
		case "pause":
			t.replica.asleepUntil = time.Now().Add(trap.pause)
			return t.wait(ctx, nil)
		}
		return errInjected
	}
	return nil
}
