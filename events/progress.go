package events

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/envelope"
)

// RecordFormat is the version of the operation records that this package writes.
const RecordFormat = 1

// Kind is the kind of a progress event.
type Kind string

// A record starts with Accepted, unless its request could not be read, and ends with exactly one of the last four.
const (
	Accepted Kind = "accepted"
	Planned  Kind = "planned"
	Stepped  Kind = "step"
	Waiting  Kind = "waiting"

	Succeeded Kind = "succeeded"
	Failed    Kind = "failed"
	Rejected  Kind = "rejected" // nothing was changed
	Cancelled Kind = "cancelled"
)

const (
	progressTypePrefix = "dev.handover.progress."
	progressTypeSuffix = ".v1"
)

// Type returns the CloudEvents type of the kind's events.
func (k Kind) Type() string { return progressTypePrefix + string(k) + progressTypeSuffix }

// Ends reports whether an event of this kind is the last of its operation.
func (k Kind) Ends() bool { return k == Succeeded || k == Failed || k == Rejected || k == Cancelled }

// Progress is one event in an operation's record.
type Progress struct {
	Format    int    `json:"format"`
	Namespace string `json:"namespace"`
	Operation string `json:"operation"`
	Verb      Verb   `json:"verb"`
	Target    string `json:"target,omitempty"`
	// Parent is the operation that started this one, if any. A retirement is in [ClusterScope], and its children are not.
	Parent string `json:"parent,omitempty"`
	// Number is the event's place in the record, from 1.
	Number int  `json:"number"`
	Kind   Kind `json:"kind"`
	// Time is for people: it comes from the clock of whichever planner wrote the event.
	Time    time.Time `json:"time"`
	Message string    `json:"message"`

	// Request comes with Accepted.
	Request *Request `json:"request,omitempty"`
	// Plan comes with Planned.
	Plan *Plan `json:"plan,omitempty"`
	// Step comes with Stepped.
	Step *Step `json:"step,omitempty"`
	// Blocker comes with Waiting, Rejected and Failed.
	Blocker *Blocker `json:"blocker,omitempty"`

	// TraceParent is the W3C trace context of the operation's request.
	TraceParent string `json:"-"`
}

// Plan is what an operation sets out to do.
type Plan struct {
	// Resize is set if the number of members changes.
	Resize *Resize `json:"resize,omitempty"`
	// Leaving are the members to be emptied, in order.
	Leaving []string `json:"leaving,omitempty"`
	// Joining are the members to be given data.
	Joining []string `json:"joining,omitempty"`
	// Nodes are those to be retired, in order, and Pods what is on them: of many, the 500 that take the most care.
	Nodes []string     `json:"nodes,omitempty"`
	Pods  []PlannedPod `json:"pods,omitempty"`
	// Steps tells the plan in words.
	Steps []string `json:"steps,omitempty"`
	// Warnings are worth knowing, but stop nothing.
	Warnings []string `json:"warnings,omitempty"`
	// Blockers are what a dry run or a retirement found in the way.
	Blockers []Blocker `json:"blockers,omitempty"`
}

// Resize is a change in the number of members.
type Resize struct {
	From int32 `json:"from"`
	To   int32 `json:"to"`
}

// Encode returns p as it is stored on NATS.
func (p Progress) Encode() (*nats.Msg, error) {
	return envelope.Seal(ProgressSubject(p.Namespace, p.Operation), envelope.Envelope{
		// The time keeps ids apart when a lost record is begun again.
		ID:     fmt.Sprintf("%s.%s.%d.%x", p.Namespace, p.Operation, p.Number, p.Time.UnixMilli()),
		Source: "handover/planner", Type: p.Kind.Type(), Subject: p.Operation, Time: p.Time, TraceParent: p.TraceParent,
	}, p)
}

// ReadProgress reads a progress event, ignoring fields that it does not know.
func ReadProgress(msg *nats.Msg) (Progress, error) {
	p, e, err := openProgress(msg)
	if err != nil {
		return p, err
	}
	if p.Format > RecordFormat {
		return p, fmt.Errorf("the record has format %d, and this version reads up to %d: upgrade it", p.Format, RecordFormat)
	}
	p.Namespace, p.Operation = splitSubject(msg.Subject)
	p.TraceParent = e.TraceParent
	return p, nil
}

func openProgress(msg *nats.Msg) (p Progress, _ envelope.Envelope, _ error) {
	if plain, e, ok := envelope.OpenPlain[Progress](msg); ok && plain.Kind != "" && e.Type == plain.Kind.Type() {
		return plain, e, nil
	}
	e, err := envelope.Open(msg)
	if err != nil {
		return p, e, err
	}
	if !strings.HasPrefix(e.Type, progressTypePrefix) || !strings.HasSuffix(e.Type, progressTypeSuffix) {
		return p, e, fmt.Errorf("type %q is no progress event that this version reads", e.Type)
	}
	if err := json.Unmarshal(e.Data, &p); err != nil {
		return p, e, fmt.Errorf("data of %s: %w", e.Type, err)
	}
	return p, e, nil
}
