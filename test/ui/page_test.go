package ui

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/browser"
	"github.com/handover-dev/handover/test/internal/programs"
)

func handoverPath(t testing.TB) string {
	paths, err := programs.Handover.Install(t.Context())
	require.NoError(t, err)
	return paths["handover"]
}

// The tests share one Chromium, whose start costs more than all of them.
func TestPage(t *testing.T) {
	chromium, handover := browser.Start(t), handoverPath(t)
	for name, test := range map[string]func(*testing.T, *world, *browser.Browser){
		"map": testMap, "timeline": testTimeline, "children": testChildren, "budgets": testBudgets,
		"a thousand nodes": testThousandNodes, "text stays text": testText, "one namespace": testOneNamespace, "outages": testOutages,
	} {
		t.Run(name, func(t *testing.T) { test(t, newWorld(t, handover), chromium) })
	}
}

func testMap(t *testing.T, w *world, chromium *browser.Browser) {
	w.node("node-1", "zone-a")
	w.node("node-2", "zone-b", cordoned)
	w.node("node-10", "zone-a")
	w.servers("node-1", 1, 4)
	w.servers("node-2", 2, 3)
	w.pod("store-0", "node-10", map[string]string{v1alpha1.ClusterLabel: "store"})
	w.state("datacluster", "default", "store", &v1alpha1.DataCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "store"}, Spec: v1alpha1.DataClusterSpec{StatefulSet: "store"},
		Status: v1alpha1.DataClusterStatus{Members: []v1alpha1.MemberStatus{{Name: "store-0", State: "Draining", Holds: "7 streams"}}},
	})
	tab := chromium.Open(t, w.serve("").URL)
	tab.Sees(".zones", `^zone-a 2 nodes node-1 .*1 of 4 servers in session node-10 .*store-0 draining zone-b 1 node node-2 cordoned`)
	tab.Sees(".figures", `Packing 50% sessions on 2 nodes, 1 would do`)

	tab.Press("j")
	tab.Sees(":focus", "^node-1 ")
	tab.Press(kb.ArrowRight + kb.ArrowRight)
	tab.Sees(":focus", "^node-2 ")
	tab.Press("k" + kb.Enter)
	tab.Sees("#node", "node-10 .*default/store-0 draining .*Holds 7 streams")

	// The focus outlasts changes around it.
	w.state("node", events.ClusterScope, "node-1", nil)
	w.node("node-0", "zone-0", notReady)
	tab.Sees(".zones", `^zone-0 1 node node-0 not ready .*zone-a 1 node node-10 `)
	tab.Sees(".figures", `Packing 100%`)
	tab.Sees(":focus", "^node-10 ")
	tab.Counts(`.node[tabindex="0"]`, 1)

	tab.Press(kb.Escape)
	tab.Counts("#node", 0)
	tab.Press("/cordoned" + kb.Enter)
	tab.Counts(".node", 1)
	tab.Sees(":focus", "^node-2 ")

	for _, visible := range []bool{false, true} {
		require.Equal(t, visible, browser.Eval[bool](tab, `document.getElementById('keys').checkVisibility()`))
		tab.Press("?")
	}

	const background = `getComputedStyle(document.body).backgroundColor`
	before := browser.Eval[string](tab, background)
	tab.Press("t")
	require.NotEqual(t, before, browser.Eval[string](tab, background))
}

func testTimeline(t *testing.T, w *world, chromium *browser.Browser) {
	moved := func(done int64) events.Progress {
		return step("store-4 moves", events.Step{Name: events.StepMoving, Member: "store-4", Moved: &events.Movement{Done: done, Total: 12, Unit: "streams"}})
	}
	tab := chromium.Open(t, w.serve("").URL)
	tab.Press("2")
	tab.Sees("main", "No operations yet")

	add := w.begin("shrink", "", events.Scale("default", "store", 4))
	add(moved(1), moved(3), waiting(events.Blocker{Reason: "NoLeader", Rule: events.KeepReplication, Message: "ORDERS has no leader", Remedy: "bring store-1 back"}))
	tab.Sees(".timeline", "^scale store to 4 waiting .*NoLeader rule KeepReplication ORDERS has no leader Way out: bring store-1 back Data moved store-4 3 of 12 streams")
	tab.Counts(".events > li", 3)

	add(moved(12),
		step("store-4 is proven empty", events.Step{Name: events.StepProven, Member: "store-4", Evidence: []string{"store-4 holds no stream"}}),
		step("deleted data-store-4", events.Step{Name: events.StepVolumesDeleted, Member: "store-4"}),
		events.Progress{Kind: events.Succeeded, Message: "store has 4 members"})
	tab.Sees(".timeline h1 + .pill", "succeeded")
	tab.Sees(".evidence", "store-4 holds no stream")
	tab.Sees(".irreversible", `Volumes deleted deleted data-store-4 irreversible on the evidence of \d\d:\d\d:06`)
	tab.Counts(".blocker", 0)

	browser.Eval[string](tab, `location.hash = '#/operations/default/nothing'`)
	tab.Sees(".empty", "no such operation")
}

// Neither the verb nor the step is one that the page could know.
func testChildren(t *testing.T, w *world, chromium *browser.Browser) {
	w.node("node-1", "zone-a")
	w.node("node-2", "zone-a", cordoned, func(n *corev1.Node) { n.Labels[v1alpha1.RetiredLabel] = "true" })
	w.begin("parent", "", events.Request{Namespace: events.ClusterScope, Verb: "polish", Target: events.Any})(
		events.Progress{Kind: events.Planned, Plan: &events.Plan{
			Nodes: []string{"node-1"}, Pods: []events.PlannedPod{{Node: "node-1", Namespace: "shop", Name: "store-1", Message: "is replaced"}},
		}},
		step("node-1 is soaped", events.Step{Name: "WellSoaped"}),
		step("store-1 has its turn", events.Step{Name: events.StepChildStarted, Child: "child"}))
	w.begin("child", "parent", events.Evacuate("shop", "store-1"))(waiting(events.Blocker{Reason: "NoPermit", Message: "store-0 is warming"}))
	tab := chromium.Open(t, w.serve("").URL)
	tab.Sees(".node", "node-1 polish .*node-2 retired")
	tab.Press("2")
	tab.Sees(".timeline", "^polish .*0 of 1 succeeded evacuate store-1 store-0 is warming waiting .*Well soaped node-1 is soaped")
	browser.Eval[bool](tab, `document.querySelector('details').open = true`)
	tab.Sees("details", `shop/store-1 is replaced \(on node-1\)`)
	tab.Photograph("children")
	tab.Press("j" + kb.Tab)
	tab.Sees(".children :focus", "^evacuate store-1")
	tab.Press(kb.Enter)
	tab.Sees(".timeline", "^evacuate store-1 waiting .*In shop")
	tab.Sees(`.timeline a[href="#/operations/_/parent"]`, "parent")
}

func testBudgets(t *testing.T, w *world, chromium *browser.Browser) {
	budget := &v1alpha1.AvailabilityBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Spec: v1alpha1.AvailabilityBudgetSpec{MaxUnavailable: new(intstr.FromInt32(2))},
		Status: v1alpha1.AvailabilityBudgetStatus{Expected: 5, Required: 3, Available: 3, Warming: []string{"web-1"}, Permits: []v1alpha1.PermitStatus{{Pod: "web-2"}}},
	}
	w.state("availabilitybudget", "default", "web", budget)
	w.pod("web-1", "node-1", nil, corev1.PodCondition{Type: v1alpha1.AvailableCondition, Reason: v1alpha1.ReasonWarming, Message: "it must stay ready for 30s"})
	tab := chromium.Open(t, w.serve("").URL+"#/budgets")
	tab.Sees(".budget", "none may go 3 of 5 available, 3 needed Rule at most 2 unavailable Warming web-1 Permits web-2, for an eviction")
	tab.Sees("#warming", "web-1 default node-1 it must stay ready for 30s")

	budget.Status.Available, budget.Status.Allowed, budget.Status.Warming = 4, 1, nil
	w.state("availabilitybudget", "default", "web", budget)
	w.pod("web-1", "node-1", nil)
	tab.Sees(".budget", "1 may go 4 of 5")
	tab.Sees("#warming", "No pod")
}

// crowd makes 1,000 nodes, whose sessions thin out towards the last.
func crowd(w *world, serversEach int) {
	for i := range 1000 {
		name := fmt.Sprintf("node-%d", i)
		w.node(name, fmt.Sprintf("zone-%c", 'a'+i%3))
		w.servers(name, min(serversEach, serversEach*(700-i)/200), serversEach)
	}
}

func testThousandNodes(t *testing.T, w *world, chromium *browser.Browser) {
	crowd(w, 2)
	tab := chromium.Open(t, w.serve("").URL)
	tab.Counts(".tile", 1000)

	// BenchmarkPage has the times. What keeps them short is that a change touches only its own node.
	browser.Eval[bool](tab, `window.touched = new Set();
		new MutationObserver((all) => all.forEach((m) => touched.add(m.target)))
			.observe(document.querySelector('.zones'), {subtree: true, childList: true, attributes: true}); true`)
	w.node("node-500", "zone-c", notReady)
	tab.Sees(".tile.bad", "^node-500, not ready")
	require.Equal(t, 1, browser.Eval[int](tab, `touched.size`))

	tab.Press("j" + kb.ArrowDown + kb.ArrowRight + kb.ArrowUp)
	tab.Sees(":focus", "^node-3,")
	tab.Press(kb.End + kb.Enter)
	tab.Sees("#node", "node-998 ")
	tab.Photograph("thousand")
	tab.Press("/node-99")
	tab.Counts(".node", 11)
}

func testText(t *testing.T, w *world, chromium *browser.Browser) {
	const markup = `<img src=x onerror="document.title='run'"><b id=made>`
	hostile, shown := markup+"\u202e", regexp.QuoteMeta(markup+"\ufffd")
	w.node("node-1", hostile)
	w.begin("odd", "", events.Request{Namespace: "default", Verb: events.Verb(hostile), Target: hostile, Source: hostile})(
		step(hostile, events.Step{Name: events.StepName(hostile), Evidence: []string{hostile}, Child: "javascript:alert(1)"}),
		waiting(events.Blocker{Reason: hostile, Message: hostile, Remedy: hostile}))
	page := w.serve("")
	tab := chromium.Open(t, page.URL)
	tab.Sees(".zone h2", shown)
	tab.Sees(".remedy", shown)
	tab.Counts("main img, #made", 0)
	tab.Press("2")
	tab.Sees(".evidence", shown)
	tab.Counts(`main img, #made, a:not([href^="#/"])`, 0)

	loaded := browser.Eval[[]string](tab, `performance.getEntriesByType('resource').map((entry) => entry.name)`)
	require.NotEmpty(t, loaded)
	for _, url := range loaded {
		require.True(t, strings.HasPrefix(url, page.URL), url)
	}
}

func testOneNamespace(t *testing.T, w *world, chromium *browser.Browser) {
	w.node("node-1", "zone-a")
	w.begin("mine", "", events.Scale("default", "store", 3))
	w.begin("theirs", "", events.Scale("shop", "cart", 3))
	page := w.serve("alice:alice@")
	tab := chromium.Open(t, page.URL)
	tab.Sees("#notices", "Only namespace default is shown")
	tab.Sees(".timeline", "^scale store to 3")
	tab.Counts(".list .row", 1)
	tab.Sees("#pulse", "namespace default Live")
	tab.Photograph("one-namespace")
	for _, key := range []string{"1", "3"} {
		tab.Press(key)
		tab.Sees("main", "This NATS user may not read the facts")
	}
	require.Contains(t, page.Stop(), "shows default alone")
}

func testOutages(t *testing.T, w *world, chromium *browser.Browser) {
	w.node("node-1", "zone-a")
	w.begin("lost", "", events.Scale("default", "store", 3))
	page := w.serve("")
	tab := chromium.Open(t, page.URL)
	tab.Sees("main", "node-1 .*scale store to 3")

	w.stop()
	tab.Sees("#notices", "Not live: there is no connection to NATS")
	tab.Sees(".node", "node-1")
	w.start()
	w.node("node-2", "zone-a")
	tab.Sees(".zones", "^zone-a 1 node node-2 ")
	tab.Sees("aside", "No operation is running")
	w.beat()
	tab.Sees("#pulse", "Live")

	page.Stop()
	tab.Sees("#notices", "The command does not answer")
	w.state("node", events.ClusterScope, "node-2", nil)
	w.node("node-3", "zone-a")
	w.serve("", "--listen", strings.Trim(strings.TrimPrefix(page.URL, "http:"), "/"))
	tab.Sees(".zones", "^zone-a 1 node node-3 ")
	w.beat()
	tab.Sees("#pulse", "Live")
}
