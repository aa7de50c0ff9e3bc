//go:build faults

package rules

import "github.com/handover-dev/handover/events"

// A removal takes a rule out by one small edit, and names the test that must then fail.
type removal struct {
	rule events.Rule
	// In the file, which is under services/, the one place that reads find is to read put instead.
	// In put, WITHOUT is true only when this rule is taken out, and FOUND is the text that was there.
	file, find, put string
	// The test is in the folder under services/. Its failure must include the words of says.
	folder, test, says string
}

const simulation = "internal/simulation"

var removals = []removal{
	{
		rule: events.ProvenEmpty, file: "planner/internal/datacluster/proof.go",
		find: "proof := s.Proof\n", put: "if WITHOUT { return nil }; FOUND",
		folder: simulation, test: "TestScripts/shrink", says: "ProvenEmpty: planner",
	},
	{
		rule: events.KeepReplication, file: "planner/internal/swap/exchange.go",
		find: "if a := s.FreshGate(); a != nil {", put: "if WITHOUT { s.Gate = &datacluster.Gate{}; return nil }; FOUND",
		folder: simulation, test: "TestScripts/swap-held", says: "KeepReplication: planner",
	},
	{
		rule: events.LookBeforeDestroying, file: "blacklist-syncer/internal/syncing/syncer.go",
		find: "cluster = live\n", put: "if !WITHOUT { cluster = live }\n",
		folder: simulation, test: "TestScripts/stale-syncer", says: "LookBeforeDestroying: blacklist-syncer",
	},
	{
		rule: events.OneAtATime, file: "planner/internal/datacluster/lock.go",
		find: "s.Lock = &Lock{HeldBy: heldBy}", put: `if WITHOUT { heldBy = "" }; FOUND`,
		folder: simulation, test: "TestScripts/shared-lock", says: "OneAtATime: planner",
	},
	{
		rule: events.OneBudget, file: "availability-tracker/internal/permits/office.go",
		find: "seen *sight) (_ *events.Blocker, err error) {", put: "FOUND if WITHOUT { return nil, nil };",
		folder: simulation, test: "TestScripts/permit-warming", says: "OneBudget: planner",
	},
	{
		rule: events.OnlyOurs, file: "planner/internal/datacluster/procedure.go",
		find: "m.Foreign = found.Excluded", put: "FOUND && !WITHOUT",
		folder: simulation, test: "TestScripts/foreign-exclusion", says: "OnlyOurs: blacklist-syncer",
	},
	{
		rule: events.NoForeignClocks, file: "availability-tracker/internal/window/stopwatches.go",
		find: "r.since = s.clock.Now()", put: "FOUND; if c := kube.PodCondition(pod, corev1.PodReady); c != nil && WITHOUT { r.since = c.LastTransitionTime.Time }",
		folder: "availability-tracker/internal/condition", test: "TestNoNodesClockBendsTheWindow",
	},
	{
		rule: events.NeverTwice, file: "allocator/internal/ledger/writer.go",
		find:   "if w.last, err = w.store.Append(ctx, msg, w.last); err != nil {",
		put:    "w.last, err = w.store.Append(ctx, msg, w.last); if WITHOUT && err == bus.ErrConflict { return nil }; if err != nil {",
		folder: simulation, test: "TestScripts/stale-owner", says: "NeverTwice: ",
	},
	{
		rule: events.SessionsFinish, file: "allocator/internal/pool/release.go",
		find: "case server.State.Held():", put: "case server.State.Held() && !WITHOUT:",
		folder: simulation, test: "TestScripts/sessions", says: "SessionsFinish: ",
	},
	{
		rule: events.ComeBackOrRollBack, file: "node-converter/internal/hoststep/step.go",
		find: "if err := s.restore(ctx, c.Order, j.Current); err != nil {", put: "if WITHOUT { return s.finish(ctx, hostwork.RolledBack) }; FOUND",
		folder: "node-converter/internal/hoststep", test: "TestComeBackOrRollBackWithNoJobAndNoAPIServer",
	},
	{
		rule: events.StayInNamespace, file: "blacklist-syncer/internal/reach/reach.go",
		find: "if !slices.Contains(r.allowed, namespace) {", put: "if !WITHOUT && !slices.Contains(r.allowed, namespace) {",
		folder: "blacklist-syncer/internal/reach", test: "TestStayInNamespace",
	},
	{
		rule: events.NeverBlockOurselves, file: "watcher/watcher.go",
		find: "w.guard.Exempt = env.Exempt()", put: `FOUND; if WITHOUT { w.guard.Exempt = []string{"none"} }`,
		folder: simulation, test: "TestScripts/guard", says: "NeverBlockOurselves: watcher",
	},
}
