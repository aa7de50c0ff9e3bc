package yugabyte_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte"
	"github.com/handover-dev/handover/services/internal/driver"
)

const source, twin = 1, 3

var withTwin = layout{servers: 3, twin: true}

func (u *universe) beginSwap(o *drivertest.Operator, returns bool) driver.Swap {
	member := o.Member(source)
	member.Returns = returns
	swap := o.BeginSwap(member, u.members[twin].Name)
	u.Start(twin)
	o.Reopen()
	return swap
}

func TestSwapConformance(t *testing.T) {
	t.Parallel()
	drivertest.SwapSuite{
		Open: yugabyte.Open,
		New:  func(t *testing.T) drivertest.System { return install(t, withTwin) },
		Size: 3, Source: source, CopiesAfterCommit: true, PicksDestinations: true, BalancesItself: true,
	}.Run(t)
}

func TestTwinWaitsOnTheBlacklistUntilOneWriteSwapsIt(t *testing.T) {
	u, o := start(t, withTwin)
	swap := u.beginSwap(o, false)
	o.Fill(swap)
	before := u.awaitIdle()
	require.Equal(t, []entry{u.entry(twin)}, before.Blacklist)
	require.Equal(t, []int{tablets, 0}, []int{u.holds(source), u.holds(twin)})

	o.Complete(swap)
	require.Equal(t, []entry{u.entry(source)}, u.truth().Blacklist)
	require.Equal(t, before.Writes+1, u.truth().Writes)
	require.Equal(t, []int{0, tablets}, []int{u.holds(source), u.holds(twin)})
	u.unharmed()
}

func TestReturningMemberNeedNotWaitToBeCalledDead(t *testing.T) {
	u, o := start(t, withTwin)
	u.set(switches{"deadAfter": forever})
	out := u.beginSwap(o, true)
	o.Fill(out)
	o.Complete(out)
	u.Stop(source)
	require.Nil(t, clearOnce(t, o, out.Source))
	require.Equal(t, []entry{u.entry(source)}, u.truth().Blacklist, "the master would send it tablets")

	back := o.BeginSwap(o.Named(out.Twin.Name), out.Source.Name)
	require.Equal(t, driver.ReasonTwinDown, o.Compare(back).Blockers[0].Reason, "its old UUID is still called alive")
	u.Wipe(source)
	u.Start(source)
	o.Reopen()
	o.Fill(back)
	o.Complete(back)
	require.NotEqual(t, out.Source.ID, o.Member(source).ID)
	require.Equal(t, tablets, u.holds(source))
	u.unharmed()
}

func TestReturningMemberWithTabletsStillHolds(t *testing.T) {
	u, o := start(t, withTwin)
	member := o.Member(source)
	member.Returns = true
	u.Stop(source)
	o.Reopen()
	_, err := o.Driver().Clear(t.Context(), member)
	var fault *driver.Fault
	require.ErrorAs(t, err, &fault)
	require.Equal(t, driver.ReasonStillHolds, fault.Reason)
}

func TestTwinInAnotherZoneIsRefused(t *testing.T) {
	u, o := start(t, withTwin)
	u.flags = []string{"--zone", "elsewhere"}
	swap := u.beginSwap(o, false)
	refusal := o.CheckSwap(swap).Refusal
	requireReason(t, "WrongPlacement", refusal)
	require.Contains(t, refusal.Message, "elsewhere")
	require.Contains(t, o.Compare(swap).Blockers, *refusal)
}

func TestSomeoneElsesEntryForTheTwinStays(t *testing.T) {
	u, o := start(t, withTwin)
	u.blacklist(u.entry(twin))
	swap := u.beginSwap(o, false)
	swap.Twin.Foreign = true
	require.Equal(t, "BlacklistedByOthers", o.Compare(swap).Blockers[0].Reason)
	u.Stop(twin)
	o.Reopen()
	o.Abandon(swap)
	require.Equal(t, []entry{u.entry(twin)}, u.truth().Blacklist)
}

func TestSoleTabletOnADeadSourceBlocksByName(t *testing.T) {
	u, o := start(t, withTwin)
	u.create(table{Tablets: 3, Replicas: 1})
	u.set(switches{"moveBudget": 0})
	swap := u.beginSwap(o, false)
	u.Stop(source)
	o.Reopen()
	blockers := o.Compare(swap).Blockers
	require.Len(t, blockers, 1)
	require.Equal(t, fmt.Sprintf("the only replica of %s is on yb-tserver-1, which is down", blockers[0].Partition), blockers[0].Message)
}

func TestIdleTwinMakesNoRoomForAShrink(t *testing.T) {
	u, o := start(t, withTwin)
	u.beginSwap(o, false)
	requireReason(t, "TooFewServers", o.Check([]driver.Member{o.Member(2)}).Refusal)
}
