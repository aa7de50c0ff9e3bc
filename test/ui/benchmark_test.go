package ui

import (
	"fmt"
	"testing"
	"time"

	"github.com/handover-dev/handover/test/internal/browser"
)

// BenchmarkPage shows 1,000 nodes with 30 game servers each. An operation is one node's change, from its fact to its tile.
func BenchmarkPage(b *testing.B) {
	chromium, w := browser.Start(b), newWorld(b, handoverPath(b))
	crowd(w, 30)
	page := w.serve("")
	began := time.Now()
	tab := chromium.Open(b, page.URL)
	tab.Counts(".tile", 1000)
	start := time.Since(began)

	for changed := 0; b.Loop(); changed++ {
		w.node(fmt.Sprintf("node-%d", changed%1000), fmt.Sprintf("zone-%c", 'a'+changed%1000%3), cordoned)
		tab.Counts(".tile.wary", changed+1)
	}
	tab.Photograph("crowd")

	const redraws = 20
	redraw := browser.Eval[float64](tab, fmt.Sprintf(`{
		const began = performance.now();
		for (let i = 0; i < %d; i++) {
			document.getElementById('filter').dispatchEvent(new Event('input'));
			document.body.offsetHeight;
		}
		performance.now() - began }`, redraws))
	b.ReportMetric(start.Seconds(), "s/first-map")
	b.ReportMetric(redraw/redraws, "ms/redraw")
}
