package simulation

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// The replacement finishes during the pause only if no question goes to the paused syncer, which takes some luck.
func TestALateExclusionOfAReplacedMemberIsTakenBack(t *testing.T) {
	for _, call := range []string{"hand-over", "drain"} {
		for seed := 2; seed <= 6; seed++ {
			transcript, err := Run(t, fmt.Sprintf(`seed %d
				with swap-coordinator
				install store 3
				pause blacklist-syncer before %s 1 19s
				request renew replace store-2
				until sprung
				wait 21s`, seed, call), nil)
			require.NoError(t, err, transcript)
		}
	}
}

func TestAStandInThatStartsAsItsReplacementTurnsBackLeavesNoExclusion(t *testing.T) {
	transcript, err := Run(t, `seed 751
		with swap-coordinator evictions
		install store 3 own-policy
		request r1 retire node-2
		wait 500ms
		uncordon node-2`, nil)
	require.NoError(t, err, transcript)
}
