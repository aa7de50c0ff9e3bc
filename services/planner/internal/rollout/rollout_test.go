package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// members reads one letter for each, with a space between groups. They are named by their place, and the group after a < undoes.
func members(picture string) (all []Member) {
	states := map[rune]State{'p': Pending, 'o': Offline, 'r': Running, 's': Soaking, 'd': Done, '=': Settled, 'F': Failed, '-': Skipped}
	for group, letters := range strings.Fields(picture) {
		letters, undo := strings.CutPrefix(letters, "<")
		for _, letter := range letters {
			all = append(all, Member{Name: fmt.Sprint(len(all)), State: states[letter], Group: fmt.Sprint(group), Undo: undo})
		}
	}
	return all
}

func TestDecide(t *testing.T) {
	wide := Policy{MaxUnavailable: intstr.FromInt32(10), Soak: time.Minute}
	lenient, paused := wide, wide
	lenient.MaxFailures, paused.Paused = 1, true
	for name, c := range map[string]struct {
		policy  Policy
		picture string
		soaked  time.Duration
		want    string
	}{
		"the canary goes alone":                     {wide, "pppp", 0, "Start [0]"},
		"nothing starts beside a batch":             {wide, "drsp", 0, "Busy [1]"},
		"a batch soaks":                             {wide, "sppp", time.Second, "Soak [0]"},
		"the soak ends":                             {wide, "sppp", time.Minute, "Soaked [0]"},
		"the last batch soaks too":                  {wide, "dss", 0, "Soak [1 2]"},
		"what was settled before is no canary":      {wide, "===ppp", 0, "Start [3]"},
		"each group has its own canary":             {wide, "ddd ppp", 0, "Start [3]"},
		"a batch is of one group":                   {wide, "dddp ppp", 0, "Start [3]"},
		"the offline hold no slot":                  {Policy{}, "oop", 0, "Start [2]"},
		"the offline are waited for":                {wide, "dod", 0, "Stranded [1]"},
		"one failure halts by default":              {wide, "ddFp", 0, "Halted [2]"},
		"a failure may be allowed":                  {lenient, "dFppp", 0, "Start [2 3]"},
		"one more than allowed halts":               {lenient, "dFFp", 0, "Halted [1 2]"},
		"a canary may never fail":                   {lenient, "dd Fp", 0, "Halted [2]"},
		"a latecomer is no canary":                  {lenient, "=Fp", 0, "Start [2]"},
		"a halt holds the other groups":             {wide, "F pp", 0, "Halted [0]"},
		"a halt does not hold the way back":         {wide, "Fp <pp", 0, "Start [2]"},
		"the way back halts on its own failures":    {wide, "p <Fp", 0, "Halted [1]"},
		"the skipped halt nothing":                  {wide, "--pp", 0, "Start [2]"},
		"paused starts nothing":                     {paused, "dpp", 0, "Paused [1 2]"},
		"paused with nothing to do is finished":     {paused, "dd", 0, "Finished []"},
		"the end names those that were left behind": {lenient, "dF-", 0, "Finished [1 2]"},
	} {
		t.Run(name, func(t *testing.T) {
			d := Decide(c.policy, members(c.picture), c.soaked)
			require.Equal(t, c.want, fmt.Sprint(d.Verdict, " ", d.Names))
		})
	}
}

func TestBatchesDoubleUpToTheLimit(t *testing.T) {
	for limit, want := range map[string][]int{
		"6":   {1, 2, 4, 6, 6, 1},
		"49%": {1, 2, 4, 8, 5},
		"29%": {1, 2, 4, 5, 5, 3},
		"1%":  {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
	} {
		all, policy := members(strings.Repeat("p", 20)), Policy{MaxUnavailable: intstr.Parse(limit)}
		var sizes []int
		for d, next := Decide(policy, all, 0), 0; d.Verdict == Start; d = Decide(policy, all, 0) {
			sizes = append(sizes, len(d.Names))
			for range d.Names {
				all[next].State = Done
				next++
			}
		}
		require.Equal(t, want, sizes, limit)
	}
}
