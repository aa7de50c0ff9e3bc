package http

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/driver"
)

func TestGate(t *testing.T) {
	const sole, copied = `{"format":1,"holds":5}`, `{"format":1,"holds":5,"copied":true}`
	silent := errors.New("no answer")
	for name, test := range map[string]struct {
		change   func(source, incoming, peer *answer)
		recorded string
		want     string
	}{
		"all is well":             {func(_, _, _ *answer) {}, sole, ""},
		"the twin is behind":      {func(_, in, _ *answer) { in.behind = new(int64(2)) }, sole, driver.ReasonLagging},
		"it cannot tell":          {func(_, in, _ *answer) { in.behind = nil }, sole, driver.ReasonLagging},
		"it copies another":       {func(_, in, _ *answer) { in.of = "app-1" }, sole, driver.ReasonWrongState},
		"it is silent":            {func(_, in, _ *answer) { in.err = silent }, sole, driver.ReasonTwinDown},
		"a peer is unhealthy":     {func(_, _, peer *answer) { peer.healthy = false }, sole, "Unhealthy"},
		"sole copies have died":   {func(source, _, _ *answer) { source.err = silent }, sole, "SourceDown"},
		"the record is newer":     {func(source, _, _ *answer) { source.err = silent }, `{"format":2,"copied":true}`, "SourceDown"},
		"a copied source is dead": {func(source, _, peer *answer) { source.err, peer.healthy = silent, false }, copied, ""},
		"and a peer is too":       {func(source, _, peer *answer) { source.err, peer.err = silent, silent }, copied, "MemberDown"},
		"and the twin is empty":   {func(source, in, _ *answer) { source.err, in.holds = silent, 0 }, copied, driver.ReasonLagging},
		"and it knows no twins": {func(source, in, _ *answer) {
			source.err, in.status = silent, status{name: in.name, state: left}
		}, copied, "SourceDown"},
	} {
		t.Run(name, func(t *testing.T) {
			all := answers{
				{status: status{name: "app-0", state: serving, holds: 5, healthy: true}},
				{status: status{name: "new-0", state: twin, twins: true, of: "app-0", behind: new(int64(0)), holds: 5}, idle: true},
				{status: status{name: "app-1", state: serving, healthy: true}},
			}
			test.change(&all[0], &all[1], &all[2])
			comparison := all.compare(driver.Swap{Source: driver.Member{Name: "app-0"}, Twin: driver.Member{Name: "new-0"}, Assignment: test.recorded})
			if test.want == "" {
				require.Empty(t, comparison.Blockers)
				require.NotEmpty(t, comparison.Evidence)
				return
			}
			require.Len(t, comparison.Blockers, 1)
			require.Equal(t, test.want, comparison.Blockers[0].Reason)
		})
	}
}

func TestAnOlderApplicationMayUseTheTwinsFieldsForSomethingElse(t *testing.T) {
	body := `{"name":"app-0","state":"serving","holds":1,"healthy":true,"minMembers":1,"twins":true,"behind":"3s"}`
	s, err := parseStatus("app-0", []byte(body), func(text string) string { return text })
	require.NoError(t, err)
	require.False(t, s.twins)
}
