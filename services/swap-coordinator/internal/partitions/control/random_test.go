package control

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// TestRandomRuns keeps the promises of world.check through faults and a network that loses, delays and
// reorders. Then it heals everything, and the cluster must be whole. A failure prints its script.
func TestRandomRuns(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t)
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(w.log, "\n"))
				}
			}()
			chance := rand.New(rand.NewPCG(seed, 0))
			w.run(fmt.Sprintf("members 5\nresource orders 4 %d\nresource index 2 2 OnlineOffline\nthrottle %d 2\nsettle", 1+chance.IntN(3), 1+chance.IntN(6)))
			w.chance = chance
			for range 40 {
				w.run(w.randomCommand())
				w.run(fmt.Sprintf("wait %dms", 250*chance.IntN(12)))
			}
			w.chance = nil
			w.heal()
			w.run("expect healthy\nexpect writable")
		})
	}
}

var seeds = flag.Uint64("seeds", 40, "the number of random runs")

func (w *world) randomCommand() string {
	p := w.each()[w.chance.IntN(len(w.processes))]
	intent, op := w.cluster.Status.Intent, w.cluster.Status.Operation
	filling := op != nil && intent.Member(op.Swap.Twin) != nil && intent.Member(op.Swap.Twin).Goal == v1alpha1.GoalFilled
	holder := w.controller.member(p.name).Role == Holder && intent.Member(p.name) == nil
	switch n := w.chance.IntN(20); {
	case p.session == "":
		return "start " + p.name
	case p.frozen:
		return "thaw " + p.name
	case n < 2:
		return "kill " + p.name
	case n < 4:
		return "freeze " + p.name
	case n < 5:
		return "kill " + p.name + "\nstart " + p.name
	case n < 7:
		return "take-over"
	case n < 8:
		return "lose-bus"
	case n < 9:
		return "disable " + p.name
	case n < 10:
		return fmt.Sprintf("fail %s orders/%d", p.name, w.chance.IntN(4))
	case n < 13:
		return "enable " + p.name + "\nmend " + p.name
	case n < 14:
		return "maintenance " + []string{"on", "off", "off"}[w.chance.IntN(3)]
	case filling && n < 15:
		return "cancel"
	case filling:
		if len(w.ask(wire.PartitionsQuestion{Call: wire.CallCompare, Member: op.Swap.Source, Twin: op.Swap.Twin}).Comparison.Blockers) == 0 {
			return "commit"
		}
	case holder && n < 16:
		return "evacuate " + p.name
	case holder:
		return fmt.Sprintf("pod new-%[1]d like %[2]s\nwait 250ms\nswap %[2]s new-%[1]d", len(w.processes), p.name)
	case intent.Member(p.name) != nil && intent.Member(p.name).Goal == v1alpha1.GoalEmpty:
		return "restore " + p.name
	}
	return ""
}

func (w *world) heal() {
	w.run("maintenance off")
	for _, p := range w.each() {
		w.run(fmt.Sprintf("enable %[1]s\nmend %[1]s\nthaw %[1]s", p.name))
		if p.session == "" {
			w.run("start " + p.name)
		}
	}
	for _, m := range slices.Clone(w.cluster.Status.Intent.Members) {
		if m.Goal == v1alpha1.GoalEmpty {
			w.run("restore " + m.Name)
		}
	}
}
