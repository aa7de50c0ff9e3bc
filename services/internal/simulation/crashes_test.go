package simulation

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/wire"
)

var everyOperation = flag.Bool("every-operation", false, "crash each service in each kind of operation, and not only the planner in a shrink")

// A sweep is a script, cut where the crash is set, and the services that write in its second part.
type sweep struct {
	name, setUp, work string
	services          []string
}

var (
	onMembers = []string{wire.Planner, wire.Syncer, wire.Tracker}
	inSwaps   = []string{wire.Planner, wire.Syncer, wire.Tracker, wire.Coordinator}
	onNodes   = []string{wire.Planner, wire.Converter}

	sweeps = []sweep{
		{"shrink", "install store 4 delete-volumes", "request r scale store 3", onMembers},
		{"grow", "install store 3", "request r scale store 4", onMembers},
		{"evacuate", "install store 4", "request r evacuate store-2", onMembers[:2]},
		{"restore", "install store 4\nrequest e evacuate store-2\nuntil succeeded", "request r restore store-2", onMembers[:2]},
		{"cancel", "install store 4\nfreeze\nrequest s scale store 3\nuntil Excluded", "request r cancel s", onMembers[:2]},
		{"swap", "with swap-coordinator\ninstall store 3\ntwin twin store store-2\nwait 1s", "request r swap store-2 twin-0", inSwaps},
		{"complete", "with swap-coordinator\ninstall store 3\ntwin twin store store-2\nrequest s swap store-2 twin-0 hold\nuntil Copied", "request r complete s", inSwaps},
		{"replace", "with swap-coordinator\ninstall store 3 delete-volumes", "request r replace store-2", inSwaps},
		{"retire", "with swap-coordinator evictions\ninstall store 3", "request r retire node-1", onMembers[:1]},
		{"convert", "with node-converter\nyurt", "request r convert node-1 edge", onNodes},
		{"revert", "with node-converter\nyurt node-1\nwait 10s", "request r revert node-1", onNodes},
	}
)

func TestACrashAtAnyWriteChangesNoOutcome(t *testing.T) {
	chosen := sweeps
	if !*everyOperation {
		chosen = []sweep{{sweeps[0].name, sweeps[0].setUp, sweeps[0].work, []string{wire.Planner}}}
	}
	for _, s := range chosen {
		for _, service := range s.services {
			for _, when := range []string{"before", "after"} {
				t.Run(s.name+"/"+service+"/"+when, func(t *testing.T) { s.run(t, service, when) })
			}
		}
	}
}

// run crashes the service at its first write, then at its second, and so on until it makes no more.
func (s sweep) run(t *testing.T, service, when string) {
	_, clean := s.play(t, "")
	for nth := 1; ; nth++ {
		transcript, end := s.play(t, fmt.Sprintf("crash %s %s write %d", service, when, nth))
		require.Equal(t, clean, end, transcript)
		if !strings.Contains(transcript, "! "+service) {
			require.Greater(t, nth, 1, "it has no write to crash at")
			t.Logf("%d writes", nth-1)
			return
		}
	}
}

// play returns the transcript, and its part that shows how things stand in the end.
func (s sweep) play(t *testing.T, fault string) (transcript, end string) {
	transcript, err := Run(t, strings.Join([]string{s.setUp, fault, s.work, "settle", "inventory"}, "\n"), nil)
	require.NoError(t, err, transcript)
	require.Contains(t, transcript, "\nr succeeded: ")
	_, end, _ = strings.Cut(transcript, "> inventory\n")
	return transcript, end
}
