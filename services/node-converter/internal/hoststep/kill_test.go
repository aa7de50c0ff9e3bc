package hoststep

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// An interruption is an order that is killed, on a node that was given the ones before it.
type interruption struct {
	layout  string
	before  []hostwork.Order
	order   hostwork.Order
	outcome hostwork.Outcome
	state   hostwork.State
	// restarts is how often the order restarts the kubelet when nothing goes wrong.
	restarts int
}

var interruptions = map[string]interruption{
	"convert":            {"deb", nil, convert("1", asService), hostwork.Done, hostwork.Converted, 1},
	"convert to a pod":   {"minikube", nil, convert("1", asStaticPod), hostwork.Done, hostwork.Converted, 1},
	"convert that fails": {"deb", nil, convert("1", asService, "drops-kubelet"), hostwork.RolledBack, hostwork.Plain, 2},
	"upgrade":            {"deb", []hostwork.Order{convert("1", asStaticPod)}, convert("2", asService), hostwork.Done, hostwork.Converted, 0},
	"upgrade that fails": {"deb", []hostwork.Order{convert("1", asService)}, convert("2", "v1.7.1", "unknown"), hostwork.RolledBack, hostwork.Converted, 0},
	"revert":             {"deb", []hostwork.Order{convert("1", asService)}, revert, hostwork.Done, hostwork.Plain, 1},
}

// afterEachWrite kills each interruption after its first write, then on a new node after its second, and so on.
func afterEachWrite(t *testing.T, then func(t *testing.T, n *node, c interruption, original map[string]string, startsBefore int)) {
	for name, c := range interruptions {
		for writes, more := 1, true; more; writes++ {
			more = t.Run(fmt.Sprint(name, "/", writes), func(t *testing.T) {
				more = false
				onNode(t, c.layout, func(t *testing.T, n *node) {
					n.write(hubStateFolder+"/pki/ca.crt", "of another cluster")
					original := n.files()
					for _, order := range c.before {
						n.do(order)
					}
					startsBefore := n.kubeletStarts
					if more = n.killAfter(writes, c.order); more {
						then(t, n, c, original, startsBefore)
					} else {
						require.Greater(t, writes, 20, "the step's writes are not being counted")
					}
				})
			}) && more
		}
	}
}

func TestKilledAfterEachWriteThenResumed(t *testing.T) {
	t.Parallel()
	afterEachWrite(t, func(t *testing.T, n *node, c interruption, original map[string]string, startsBefore int) {
		report, _ := n.try(c.order)
		require.Equal(t, c.outcome, report.Outcome, report.Message)
		require.Equal(t, c.state, report.State)
		require.Equal(t, c.restarts, n.kubeletStarts-startsBefore, "restarts of the kubelet")
		if c.state == hostwork.Converted {
			n.requireConverted()
		}
		n.do(revert)
		n.requirePlain(original)
	})
}

func TestKilledAfterEachWriteThenReverted(t *testing.T) {
	t.Parallel()
	afterEachWrite(t, func(t *testing.T, n *node, _ interruption, original map[string]string, _ int) {
		n.do(order(hostwork.Revert, "another"))
		n.requirePlain(original)
	})
}

// The power is cut after each write, and the node comes up with no Job and no API server.
func TestComeBackOrRollBackAcrossAReboot(t *testing.T) {
	t.Parallel()
	afterEachWrite(t, func(t *testing.T, n *node, c interruption, original map[string]string, _ int) {
		n.set(func(s *simulation) { s.apiDown = true })
		n.boot()
		n.leaveAlone()

		j, err := readJournal(n.machine)
		require.NoError(t, err)
		require.Equal(t, j.Current.Redirect != nil, n.isRedirected(), "the kubelet is not in the setup that was proven last")
		if n.isRedirected() {
			require.NoError(t, await(t.Context(), driftGrace, 0, func() (string, error) {
				_, err := (&step{machine: n.machine}).checkHub(t.Context(), j.Current.Hub)
				return "", err
			}))
		}
		n.set(func(s *simulation) { s.apiDown = false })
		n.do(order(hostwork.Revert, "another"))
		n.requirePlain(original)
	})
}
