package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
)

// offline returns a board with no bus, which has read nothing.
func offline(scope Scope) *Board {
	b := &Board{scope: scope, cluster: newCluster(scope), records: &records{}}
	b.facts.Store(&reading{State: live})
	b.progress.Store(&reading{State: live})
	b.records.start()
	b.records.caughtUp()
	return b
}

func note(t *testing.T, b *Board, id string, kind events.Kind) {
	msg, err := events.Progress{Format: events.RecordFormat, Namespace: "demo", Operation: id, Number: 1, Kind: kind}.Encode()
	require.NoError(t, err)
	b.records.apply(msg)
}

func TestWhoIsServed(t *testing.T) {
	board := offline(Scope{Namespace: "demo"})
	note(t, board, "shrink", events.Accepted)
	const record = "/api/operations/demo/shrink"
	for _, c := range []struct {
		method, host, path, site string
		want                     int
	}{
		{"GET", "127.0.0.1:7420", record, "same-origin", http.StatusOK},
		{"GET", "[::1]:7420", record, "", http.StatusOK},
		{"GET", "LocalHost", "/", "cross-site", http.StatusOK},
		{"GET", "ops.example:443", "/", "none", http.StatusOK},
		{"GET", "rebound.example:7420", "/", "none", http.StatusMisdirectedRequest},
		{"GET", "127.0.0.1.rebound.example", record, "same-origin", http.StatusMisdirectedRequest},
		{"GET", "localhost", record, "cross-site", http.StatusForbidden},
		{"GET", "localhost", "/api/operations/shop/shrink", "", http.StatusForbidden},
		{"GET", "localhost", "/api/operations/demo/*", "", http.StatusBadRequest},
		{"POST", "localhost", record, "", http.StatusMethodNotAllowed},
	} {
		request, response := httptest.NewRequest(c.method, c.path, nil), httptest.NewRecorder()
		request.Host = c.host
		request.Header.Set("Sec-Fetch-Site", c.site)
		board.Handler([]string{"ops.example"}).ServeHTTP(response, request)
		require.Equal(t, c.want, response.Code, "%+v", c)
	}
}

func TestFactsGoStaleWithNoMessage(t *testing.T) {
	board, clock := offline(Scope{Namespace: events.Any}), clocktesting.NewFakeClock(time.Now())
	board.cluster.heartbeat = facts.Freshness(clock, nil)
	before := board.snapshot()
	require.Same(t, before, board.snapshot())

	clock.Step(staleAfter + time.Second)
	board.restEnd = time.Time{}
	update, differs := board.snapshot().since(before)
	require.True(t, differs)
	require.Equal(t, stale, update.Status.Facts.State)
}

func TestOnlyEndedOperationsAreLetGo(t *testing.T) {
	board := offline(Scope{Namespace: events.Any})
	note(t, board, "running", events.Accepted)
	for i := range keptEnded + 1 {
		note(t, board, fmt.Sprint("ended-", i), events.Rejected)
	}
	held := func(id string) bool { return board.records.find(bus.Key{Namespace: "demo", Name: id}) != nil }
	require.Equal(t, []bool{true, false, true}, []bool{held("running"), held("ended-0"), held("ended-1")})
}

func TestPacking(t *testing.T) {
	nodes := map[string]*nodeView{
		"big": {Servers: serverCounts{Held: 1, Ready: 5}}, "small": {Servers: serverCounts{Held: 3}}, "tiny": {Servers: serverCounts{Held: 3, Other: 9}},
		"idle": {Servers: serverCounts{Ready: 1}}, "bare": {},
	}
	require.Equal(t, packing{serverCounts: serverCounts{Held: 7, Ready: 6, Other: 9}, Used: 3, Fewest: 2, Most: 12}, packingOf(nodes))
	require.Zero(t, packingOf(nil))
}
