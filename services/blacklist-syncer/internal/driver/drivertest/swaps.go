package drivertest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/driver"
)

// SwapSuite is the conformance suite for a driver's part in swaps.
type SwapSuite struct {
	Open driver.Open
	// New starts a system of Size members with no data. It has one more, ordinal Size,
	// which is not started and has never run: that is the twin.
	New  func(t *testing.T) System
	Size int
	// Source is the ordinal of the member that is swapped out.
	Source int
	// SoleCopies means that the source has the only copy of some of the loaded data, so the swap cannot outlive it.
	SoleCopies bool
	// CopiesAfterCommit means that the gate may open for a twin that is up and still empty.
	CopiesAfterCommit bool
	// PicksDestinations means that the source's copies may go to members other than the twin.
	PicksDestinations bool
	// BalancesItself means that the data system may give a new twin some data before Fill can stop it.
	BalancesItself bool
	// RejoinsByRestart means that a member which was abandoned or swapped out must restart to be a twin again.
	RejoinsByRestart bool
}

// Run runs every scenario as a subtest, each on a system of its own.
func (s SwapSuite) Run(t *testing.T) {
	for _, scenario := range []struct {
		name string
		run  func(swapping)
	}{
		{"Replace", swapping.replace},
		{"AbandonAndSwapBothWays", swapping.abandonAndSwapBothWays},
		{"LoseTheTwin", swapping.loseTheTwin},
		{"LoseTheSource", swapping.loseTheSource},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			system := s.New(t)
			o := NewOperator(t, s.Open, system)
			system.Load()
			identity := o.AwaitHealthy(s.Size).Identity
			source := o.Member(s.Source)
			twin := strings.TrimSuffix(source.Name, strconv.Itoa(s.Source)) + strconv.Itoa(s.Size)

			scenario.run(swapping{s, o, source, twin})
			require.Equal(t, identity, o.AwaitWhole(s.Size).Identity)
			system.Verify()
		})
	}
}

// swapping is one scenario's run. Each ends with Size members that hold their logical ids.
type swapping struct {
	SwapSuite
	*Operator
	source driver.Member
	twin   string
}

// replace goes through a stand-in, and back to a member that has its old name and an empty volume.
func (s swapping) replace() {
	s.source.Returns = true
	out := s.BeginSwap(s.source, s.twin)
	s.requireShut(out, "the twin does not exist")
	s.start(s.Size)
	s.swap(out)
	s.remove(s.source, s.Source)
	s.AwaitWhole(s.Size)
	s.system.Verify()

	s.system.Wipe(s.Source)
	standIn := s.Named(s.twin)
	back := s.BeginSwap(standIn, s.source.Name)
	s.start(s.Source)
	s.swap(back)
	s.remove(standIn, s.Size)
}

// abandonAndSwapBothWays uses as twins a member that was abandoned, and one that was swapped out.
func (s swapping) abandonAndSwapBothWays() {
	s.SetIdle(s.twin, true)
	s.start(s.Size)
	s.AwaitWhole(s.Size)
	swap := s.BeginSwap(s.source, s.twin)
	s.Abandon(swap)
	s.rejoin(s.Size)
	s.Fill(swap)
	s.Abandon(swap)
	s.KeepOut(swap.Twin)
	s.AwaitWhole(s.Size)
	s.AwaitServing([]driver.Member{s.source})
	s.system.Verify()

	s.rejoin(s.Size)
	s.swap(s.BeginSwap(s.source, s.twin))
	require.Empty(s.t, s.Spare(s.source.Name).SoleCopy, "a member that was swapped out")
	s.rejoin(s.Source)
	s.swap(s.BeginSwap(s.Named(s.twin), s.source.Name))
}

func (s swapping) loseTheTwin() {
	s.unscheduled = s.twin
	swap := s.BeginSwap(s.source, s.twin)
	s.AwaitWhole(s.Size)
	s.requireShut(swap, "the twin has never run")
	s.Abandon(swap)
	s.KeepOut(swap.Twin)
	s.unscheduled = ""
	s.Clear(swap.Twin)

	s.start(s.Size)
	s.Fill(swap)
	s.stop(s.Size)
	s.requireShut(swap, "the twin is down")
	s.system.Wipe(s.Size)
	s.start(s.Size)
	if !s.CopiesAfterCommit {
		s.requireShut(swap, "the twin has come back empty")
	}
	s.Fill(swap)

	s.stop(s.Size)
	s.Abandon(swap)
	s.unscheduled = s.twin
	s.Reopen()
	s.KeepOut(swap.Twin)
	s.unscheduled = ""
	s.Clear(swap.Twin)
	s.AwaitServing([]driver.Member{s.source})
}

// loseTheSource kills the source before the twin has copied anything. It comes back only if the swap cannot do without it.
func (s swapping) loseTheSource() {
	swap := s.BeginSwap(s.source, s.twin)
	s.stop(s.Source)
	s.start(s.Size)
	if s.SoleCopies || !s.CopiesAfterCommit {
		s.requireShut(swap, "the source is dead, and the twin is empty")
	}
	if s.SoleCopies {
		s.Await("an attempt to fill the twin", func(d driver.Driver) error {
			_, err := d.Fill(s.round, swap)
			return err
		})
		s.requireShut(swap, "the only copy is on the dead source")
		s.start(s.Source)
	}
	s.Fill(swap)
	if s.CopiesAfterCommit && !s.SoleCopies {
		s.unscheduled = s.source.Name // Its StatefulSet has made its pod again, which has no node.
	}
	s.Complete(swap)
	s.unscheduled = ""
	s.stop(s.Source)
	s.Clear(s.source)
}

// swap takes a swap that has begun to its end, and checks who holds data on either side of the commit.
func (s swapping) swap(swap driver.Swap) {
	s.t.Helper()
	if !s.CopiesAfterCommit {
		s.requireShut(swap, "the twin has not been filled")
	}
	before := s.State(swap.Source)
	s.Fill(swap)
	s.AwaitWhole(s.Size)
	if !s.BalancesItself {
		require.Equal(s.t, before.Holds, s.State(swap.Source).Holds, "what %s holds before the commit", swap.Source.Name)
	}
	if before.Holds > 0 {
		proof, err := s.Driver().Prove(s.t.Context(), swap.Source)
		require.True(s.t, err != nil || proof.Doubt != nil, "%s holds data, yet was proven empty by %q", swap.Source.Name, proof.Evidence)
	}

	s.Complete(swap)
	survey := s.AwaitWhole(s.Size)
	source, _ := stateOf(survey, swap.Source.Name)
	require.Zero(s.t, source.Holds, "what %s holds after the swap", swap.Source.Name)
	if !s.PicksDestinations {
		s.Await(swap.Twin.Name+" to hold what "+swap.Source.Name+" held", s.holds(swap.Twin.Name, before.Holds))
	}
}

func (s swapping) remove(member driver.Member, ordinal int) {
	s.t.Helper()
	require.Empty(s.t, s.Proof(member).KeepVolumes, "%s answered throughout", member.Name)
	s.stop(ordinal)
	s.Clear(member)
}

func (s swapping) requireShut(swap driver.Swap, although string) {
	s.t.Helper()
	comparison := s.Compare(swap)
	require.NotEmpty(s.t, comparison.Blockers, "%s, yet the gate is open on %q", although, comparison.Evidence)
}

func (s swapping) rejoin(ordinal int) {
	if s.RejoinsByRestart {
		s.stop(ordinal)
		s.start(ordinal)
	}
}

func (s swapping) start(ordinal int) {
	s.system.Start(ordinal)
	s.Reopen()
}

func (s swapping) stop(ordinal int) {
	s.system.Stop(ordinal)
	s.Reopen()
}
