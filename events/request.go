package events

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/envelope"
)

// Verb says what a request asks for.
type Verb string

// The verbs, each with the kind of its target.
const (
	VerbScale    Verb = "scale"    // a DataCluster
	VerbEvacuate Verb = "evacuate" // a member's pod
	VerbRestore  Verb = "restore"  // an evacuated member's pod
	VerbSwap     Verb = "swap"     // the outgoing member's pod
	VerbComplete Verb = "complete" // a swap's operation
	VerbReplace  Verb = "replace"  // a member's pod or, with All, a DataCluster
	VerbCancel   Verb = "cancel"   // an operation
)

// Type returns the CloudEvents type of the verb's requests.
func (v Verb) Type() string { return "dev.handover.request." + string(v) + ".v1" }

// Request asks for one operation.
type Request struct {
	// ID names the operation. Sending the same request under the same ID joins it.
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Verb      Verb   `json:"verb"`
	// Target names the object to act on. It travels as the CloudEvents subject.
	Target string `json:"target"`
	// Source says who asks. It is recorded, but not trusted.
	Source string      `json:"source,omitempty"`
	Data   RequestData `json:"data"`
}

// RequestData holds a request's parameters.
type RequestData struct {
	// Replicas is the size that a scale request asks for.
	Replicas *int32 `json:"replicas,omitempty"`
	// Role is what a convert request makes of a node.
	Role NodeRole `json:"role,omitempty"`
	// DryRun asks for the plan and its blockers, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`

	// In names the pod that a swap brings in.
	In string `json:"in,omitempty"`
	// Hold keeps a swap from committing until a complete request names it.
	Hold bool `json:"hold,omitempty"`
	// DeadlineSeconds, if set, undoes a swap or a replacement that has not committed by then. It is also how long a retirement waits for sessions.
	DeadlineSeconds int32 `json:"deadlineSeconds,omitempty"`

	// All replaces every member of a DataCluster, in turn.
	All bool `json:"all,omitempty"`
	// StorageClass and Size, as in "20Gi", are those of a replaced member's new claims. By default they are as before.
	StorageClass string `json:"storageClass,omitempty"`
	Size         string `json:"size,omitempty"`

	// Selector is the label selector of the nodes to retire.
	Selector string `json:"selector,omitempty"`
	// Force has a retirement end the sessions that outlast its deadline.
	Force bool `json:"force,omitempty"`
}

// Scale asks for a DataCluster to be given the number of members.
func Scale(namespace, dataCluster string, replicas int32) Request {
	return Request{Namespace: namespace, Verb: VerbScale, Target: dataCluster, Data: RequestData{Replicas: &replicas}}
}

// Evacuate asks for a member to be emptied onto the others, and kept empty.
func Evacuate(namespace, pod string) Request {
	return Request{Namespace: namespace, Verb: VerbEvacuate, Target: pod}
}

// Restore asks for an evacuated member to hold data again.
func Restore(namespace, pod string) Request {
	return Request{Namespace: namespace, Verb: VerbRestore, Target: pod}
}

// Cancel asks for an operation to be undone, if it is not past its point of no return.
func Cancel(namespace, operation string) Request {
	return Request{Namespace: namespace, Verb: VerbCancel, Target: operation}
}

// Same reports whether both ask for the same thing, whoever sent them.
func (r Request) Same(other Request) bool {
	other.Source = r.Source
	return reflect.DeepEqual(r, other)
}

// String says what is asked, as in "scale store to 3".
func (r Request) String() string {
	text := string(r.Verb) + " " + r.Target
	if r.Data.Replicas != nil {
		text += fmt.Sprintf(" to %d", *r.Data.Replicas)
	}
	if r.Data.Role != "" {
		text += " to " + string(r.Data.Role)
	}
	text += r.Data.swapDetails() + r.Data.retireDetails()
	if r.Data.DryRun {
		text += " (dry run)"
	}
	return text
}

var objectName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

// Validate reports the first thing that is wrong with r, and how to put it right.
func (r Request) Validate() error {
	if err := errors.Join(CheckID(r.ID), CheckNamespace(r.Namespace)); err != nil {
		return err
	}
	shape, err := shapeOf(r.Verb)
	if err != nil {
		return err
	}
	switch {
	case r.Target == "":
		return fmt.Errorf(`"subject" is missing: set it to the name of the %s`, shape.target)
	case shape.target == anOperation && CheckID(r.Target) != nil:
		return fmt.Errorf(`"subject": %w`, CheckID(r.Target))
	case shape.target != anOperation && shape.target != someNodes && !objectName.MatchString(r.Target):
		return fmt.Errorf(`%.80q cannot name a %s: give its name alone, in lower case, with no kind or namespace`, r.Target, shape.target)
	}
	for _, f := range r.Data.fields() {
		if !shape.takes(f.name) && !reflect.ValueOf(f.value).Elem().IsZero() {
			return fmt.Errorf("%s takes no %q: leave it out", r.Verb, f.name)
		}
	}
	if shape.check == nil {
		return nil
	}
	return shape.check(r)
}

func checkScale(r Request) error {
	switch replicas := r.Data.Replicas; {
	case replicas == nil:
		return errors.New(`"replicas" is missing from the data: say how many members there should be`)
	case *replicas < 0 || *replicas > MaxReplicas:
		return fmt.Errorf(`"replicas" is %d: use a number from 0 to %d`, *replicas, MaxReplicas)
	}
	return nil
}

// Message returns r as it travels on NATS, in the trace of ctx.
func (r Request) Message(ctx context.Context) (*nats.Msg, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	return envelope.Seal(RequestSubject(r.Namespace, r.Verb), envelope.Envelope{
		ID: r.ID, Source: r.Source, Type: r.Verb.Type(), Subject: r.Target,
		Time: time.Now(), TraceParent: envelope.TraceParent(ctx),
	}, r.Data)
}
