package simulation

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
)

// writes are the names by which a trap can pick its moment.
var writes = []string{
	anyWrite, "progress", "command", "result", "claim", "permit", "allocation", "fact", "request", // on the bus, where a claim is the lock
	"status", "datacluster", "statefulset", "pod", "node", "yurtcluster", "persistentvolume", "create", "delete", "eviction", // in Kubernetes
	"drain", "forget", "clear", "admit", "fill", "hand-over", "abandon", // in the data system
}

func setTrap(fault string) func(*world, *arguments) {
	return func(w *world, a *arguments) {
		t := &trap{fault: fault, service: a.word(), when: a.oneOf("before", "after"), write: a.oneOf(writes...), countdown: a.number()}
		if fault == "pause" {
			t.pause = a.duration()
		}
		w.traps = append(w.traps, t)
	}
}

func forbid(w *world, a *arguments) {
	write := a.oneOf("statefulset", "pod", "delete")
	w.forbiddenUntil[write] = time.Now().Add(a.duration())
}

// named returns the replica of that name, or all replicas of that service.
func (w *world) named(name string) []*replica {
	return slices.DeleteFunc(slices.Clone(w.replicas), func(r *replica) bool { return r.name != name && r.service.Name() != name })
}

func stop(w *world, a *arguments) {
	replicas, until := w.named(a.word()), time.Now().Add(a.duration())
	w.data.excuseLateEntries()
	for _, r := range replicas {
		r.kill()
		r.asleepUntil = until
	}
}

// feeds returns the named replicas' mirrors of the subjects under a prefix, such as "fact.pod".
func (w *world) feeds(name, subjects string) (feeds []*feed) {
	for _, r := range w.named(name) {
		for _, f := range r.feeds {
			if subjects == "all" || strings.HasPrefix(f.Filter(), "handover."+subjects) {
				feeds = append(feeds, f)
			}
		}
	}
	return feeds
}

func lag(w *world, a *arguments) {
	if len(a.words) == 2 && a.has("watcher") {
		w.watcher.heldUntil = time.Now().Add(a.duration())
		return
	}
	feeds, until := w.feeds(a.word(), a.word()), time.Now().Add(a.duration())
	for _, f := range feeds {
		f.heldUntil = until
	}
}

func garble(w *world, a *arguments) {
	feeds, lasts := w.feeds(a.word(), a.word()), a.duration()
	for _, f := range feeds {
		f.garbled = true
		f.restartIn(lasts)
	}
}

func reorder(w *world, _ *arguments) {
	if len(w.bus.requests) > 1 {
		slices.Reverse(w.bus.requests)
		clear(w.history.wishes)
	}
}

func wipe(w *world, _ *arguments) {
	w.bus.wipe()
	w.games.ledger = events.Ledger{}
	h := &w.history
	h.wiped, h.owed = w.moves, nil
	clear(h.records)
	clear(h.wishes)
	clear(h.specSetBy)
	for _, kind := range reported {
		for _, object := range w.api.objects[kind] {
			w.watcher.notice(object)
		}
	}
}

// resize writes the StatefulSet's size, as someone would whom no guard stops.
func resize(w *world, a *arguments) {
	name, size := a.word(), int32(a.number())
	edit(w, name, func(set *appsv1.StatefulSet) { set.Spec.Replicas = &size })
	w.history.resizedByOthers = w.moves
	delete(w.history.wishes, name)
}

func kill(w *world, a *arguments) {
	if pod := get[corev1.Pod](w, w.podName(a.word())); pod != nil {
		w.api.delete(pod)
	}
}

func exclude(w *world, a *arguments) {
	name := a.word()
	if w.data.inTurn || w.data.member(name) == nil || w.data.list[name] != nobody {
		return
	}
	w.data.list[name] = someoneElse
	// A pass that has looked at the list already will take the entry for its own.
	overtaken := slices.ContainsFunc(w.replicas, func(r *replica) bool { return len(r.tasks) > 0 })
	if overtaken || w.goal(name) != "" {
		w.data.list[name] = unclear
	}
}

func include(w *world, a *arguments) {
	if name := a.word(); w.data.list[name].isOthers() {
		delete(w.data.list, name)
	}
}

func onMember(do func(*dataSystem, *member)) func(*world, *arguments) {
	return func(w *world, a *arguments) {
		if m := w.data.member(w.podName(a.word())); m != nil {
			do(w.data, m)
		}
	}
}
