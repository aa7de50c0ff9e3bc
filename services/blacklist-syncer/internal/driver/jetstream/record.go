package jetstream

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

const recordFormat = 1

// record is a swap's assignment: what only the source could tell. Its other streams and consumers are known to their peers.
type record struct {
	Format int `json:"format"`
	// SoleCopies are titles, as many as fit. The roll call finds any stream that is left out.
	SoleCopies []string `json:"soleCopies,omitempty"`
}

func (v *view) record(source string) record {
	r := record{Format: recordFormat}
	room := driver.MaxAssignment - len(record{Format: recordFormat, SoleCopies: []string{""}}.String())
	for _, g := range slices.Backward(v.groups) { // Streams sort last, and matter most.
		if g.replicas == 1 && g.named[source] && !g.ephemeral {
			quoted, _ := json.Marshal(g.title)
			if room -= len(quoted) + 1; room < 0 {
				break
			}
			r.SoleCopies = append(r.SoleCopies, g.title)
		}
	}
	return r
}

func (r record) String() string {
	text, _ := json.Marshal(r) // It has only strings and a number.
	return string(text)
}

func readRecord(assignment string) (r record, ok bool) {
	if err := json.Unmarshal([]byte(assignment), &r); err != nil || r.Format != recordFormat {
		return record{}, false
	}
	return r, true
}

// stranded lists what has its only whole copy on a server that is down.
func (v *view) stranded(down string, r record) (blockers []events.Blocker) {
	titles := slices.Clone(r.SoleCopies)
	for _, g := range slices.Backward(v.groups) {
		switch {
		case g.leader != "":
			titles = without(titles, g.title)
		case g.replicas == 1 && g.named[down] && !g.ephemeral && !slices.Contains(titles, g.title): // It was on its way.
			titles = append(titles, g.title)
		}
	}
	for _, title := range titles {
		blockers = append(blockers, events.Blocker{
			Reason: "SoleCopyDown", Rule: events.KeepReplication, Partition: title,
			Message: fmt.Sprintf("the only copy of %s is on %s, which is down", title, down),
			Remedy:  "bring it back; to give that copy up, run `nats server cluster peer-remove " + down + "`",
		})
	}
	return blockers
}
