package simulation

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"
)

const (
	// quiet outlasts every timer of the services, so after that long without a write none is coming.
	quiet    = 46 * time.Second
	patience = 5 * time.Minute
)

// Run plays a script, stops all faults, and lets the world settle. It returns what a user would
// have seen, and the first rule that was broken. A trace, if given, gets every write.
func Run(t *testing.T, script string, trace io.Writer) (transcript string, err error) {
	cryptotest.SetGlobalRandom(t, 1) // Services make ids from it, and ids decide the order of some work.
	synctest.Test(t, func(*testing.T) {
		w := newWorld(trace)
		w.play(script)
		for _, r := range append(w.replicas, w.outside) {
			r.kill()
		}
		transcript, err = w.transcript.String(), w.failure
	})
	return transcript, err
}

func (w *world) play(script string) {
	for line := range strings.Lines(script) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") || w.failure != nil {
			continue
		}
		w.tell("> %s", strings.Join(words, " "))
		args := &arguments{words: words[1:]}
		if do, known := commands[words[0]]; known {
			do(w, args)
		} else {
			args.err = fmt.Errorf("unknown command: use one of %q", slices.Sorted(maps.Keys(commands)))
		}
		if args.err == nil && len(args.words) > 0 {
			args.err = fmt.Errorf("%q is one word too many", args.words[0])
		}
		if args.err != nil {
			w.fail(fmt.Errorf("script line %q: %w", strings.TrimSpace(line), args.err))
		}
	}
	w.traps = nil
	for w.mend(); w.settle() && w.mend(); {
	}
	if w.failure == nil {
		w.check(func(r rule) error { return r.settled.judge(w, atRest{}) })
	}
}

// settle runs until nothing has been written for a while, and reports whether that came.
func (w *world) settle() bool {
	w.wrote()
	if !w.runUntil(patience, func() bool { return time.Since(w.history.lastWrite) >= quiet }) {
		w.fail(fmt.Errorf("%s: there are still writes after %s", settles, patience))
	}
	return w.failure == nil
}

// mend ends all faults, as the people on call would, and reports whether there were any.
func (w *world) mend() bool {
	d, now := w.data, time.Now()
	mended := d.frozen
	d.frozen, w.watcher.heldUntil = false, now
	for _, r := range w.replicas {
		r.asleepUntil = now
		for _, f := range r.feeds {
			if f.heldUntil = now; f.garbled {
				f.restartIn(0)
			}
		}
	}
	for _, m := range d.members {
		mended, m.down = mended || m.down, false
	}
	for name, owner := range d.list {
		if owner.isOthers() {
			mended = true
			delete(d.list, name)
		}
	}
	// Only a direct resize can leave too few members, and only more of them can cure that.
	for w.sabotaged() && d.room(w.keptOut()) < replicationFactor {
		mended = true
		d.members = append(d.members, &member{name: fmt.Sprint("spare-", len(d.members)), spare: true})
	}
	return w.mendSwaps() || w.mendNodes() || mended || w.mendRetirements()
}

// arguments are the words after a command. Reading keeps the first mistake.
type arguments struct {
	words []string
	err   error
}

func (a *arguments) word() string {
	if len(a.words) == 0 {
		a.err = errors.Join(a.err, errors.New("a word is missing"))
		return ""
	}
	word := a.words[0]
	a.words = a.words[1:]
	return word
}

func (a *arguments) oneOf(choices ...string) string {
	word := a.word()
	if !slices.Contains(choices, word) {
		a.err = errors.Join(a.err, fmt.Errorf("%q is none of %q", word, choices))
	}
	return word
}

// has takes an optional word.
func (a *arguments) has(word string) bool {
	before := len(a.words)
	a.words = slices.DeleteFunc(a.words, func(other string) bool { return other == word })
	return len(a.words) < before
}

func (a *arguments) number() int {
	n, err := strconv.Atoi(a.word())
	a.err = errors.Join(a.err, err)
	return n
}

func (a *arguments) duration() time.Duration {
	d, err := time.ParseDuration(a.word())
	a.err = errors.Join(a.err, err)
	return d
}
