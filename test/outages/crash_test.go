//go:build faults

package outages

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/tap"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestNoFault(t *testing.T) {
	t.Parallel()
	newStage(t, sandbox.Options{}).play(t, scenarios, func(*testing.T, scenario) func() { return func() {} })
}

func TestACrashBeforeAndAfterEveryWrite(t *testing.T) {
	t.Parallel()
	s := newStage(t, sandbox.Options{})
	s.play(t, scenarios, func(t *testing.T, c scenario) func() {
		g := &gauntlet{stage: s, t: t, killed: map[string]time.Time{}, lost: map[string]bool{}, arrived: map[string]bool{}, crashes: map[tap.System]int{}}
		s.taps.JudgeBy(g.judge)
		t.Cleanup(g.end)
		return func() {
			g.end()
			t.Log("crashes, by where the write went:", g.crashes)
			require.Positive(t, g.crashes[tap.NATS])
			require.Positive(t, g.crashes[tap.Kubernetes])
			require.Equal(t, c.tellsNoMember, g.crashes[tap.DataSystem] == 0)
		}
	})
}

// gauntlet kills a service at every write, twice: first the write is lost, and on the next try it arrives, but its answer does not.
// Only a write that has arrived before passes, or a service that begins each life with one would never get further.
type gauntlet struct {
	stage
	t *testing.T

	mu     sync.Mutex
	over   bool
	killed map[string]time.Time
	// lost has the targets whose last write was, and arrived the writes that did.
	lost, arrived map[string]bool
	crashes       map[tap.System]int
}

var (
	// incidental is what differs between two tries of one write.
	incidental = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|"(id|traceparent|holder|resourceVersion)":"[^"]*"|"after":\d+|Nats-Expected-[\w-]+: \d+`)
	// delivery is all of an acknowledgement's subject but the message's number.
	delivery = regexp.MustCompile(`^(\$JS\.ACK\..*)\.\d+(\.\d+)\.\d+\.\d+\.\d+$`)
	// drawn is the end of a rollout's id, which each try to start it draws anew.
	drawn = regexp.MustCompile(`(yurt-\w+-g\d+)-\w{5}`)
)

func (g *gauntlet) judge(w tap.Write) (arrives bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	service := strings.TrimSuffix(w.From, "-1")
	target := service + ": " + drawn.ReplaceAllString(delivery.ReplaceAllString(w.Target, "$1$2"), "$1")
	write := target + incidental.ReplaceAllString(w.Body, "")
	switch {
	case w.Connected.Before(g.killed[service]):
		return false
	case g.over || g.arrived[write]:
		return true
	}
	arrives = g.lost[target]
	g.lost[target], g.arrived[write] = !arrives, arrives
	g.crashes[w.To]++
	g.t.Logf("%s %s, arrives: %t", time.Now().Format(time.TimeOnly), target, arrives)
	assert.NoError(g.t, g.Kill(g.t.Context(), service))
	g.killed[service] = time.Now()
	assert.NoError(g.t, g.Launch(g.t.Context(), service))
	return arrives
}

func (g *gauntlet) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.over = true
}
