package hostwork

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// An Outcome is how an order ended.
type Outcome string

const (
	// Done means that the node is in the state that was ordered, and that this was proven.
	Done Outcome = "Done"
	// Refused means that nothing was written. The same order can be sent again.
	Refused Outcome = "Refused"
	// RolledBack means that the change failed, and the node put back what it had before this order.
	RolledBack Outcome = "RolledBack"
	// Stuck means that the rollback failed too. The node keeps trying.
	Stuck Outcome = "Stuck"
)

// A State is what a node's journal says that it is.
type State string

// The states of a node.
const (
	Plain     State = "Plain"
	Converted State = "Converted"
	Bypassed  State = "Bypassed"
	Changing  State = "Changing"
)

// A Reason is a cause in one word, fit for a condition or an Event.
type Reason string

// Why an order was refused or rolled back.
const (
	InvalidOrder       Reason = "InvalidOrder"
	UnsupportedLayout  Reason = "UnsupportedLayout"
	KubeletNotRunning  Reason = "KubeletNotRunning"
	BadCredentials     Reason = "BadCredentials"
	APIUnreachable     Reason = "APIUnreachable"
	ForeignHub         Reason = "ForeignHub"
	PortInUse          Reason = "PortInUse"
	UnreadableJournal  Reason = "UnreadableJournal"
	HubNotReady        Reason = "HubNotReady"
	CertificatePending Reason = "CertificatePending"
	KubeletNotBack     Reason = "KubeletNotBack"
	Interrupted        Reason = "Interrupted"
	HostError          Reason = "HostError"
)

// A Report answers an order. If its pod is lost, sending the order again gives
// it again: that is also how to learn that a silent node rolled itself back.
type Report struct {
	Format   int     `json:"format"`
	Action   Action  `json:"action"`
	Revision string  `json:"revision,omitempty"`
	Outcome  Outcome `json:"outcome"`
	// Reason and Message say why the outcome is not Done.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// State is the node's, after the order.
	State State `json:"state"`
	// Layout is kubeadm-deb, kubeadm-rpm, kind or minikube.
	Layout string `json:"layout,omitempty"`
	// Applied is the revision of the Convert that is in force.
	Applied string `json:"applied,omitempty"`
	// Drift lists how a converted node differs from what Applied made of it. A Convert with a new revision repairs it.
	Drift []string `json:"drift,omitempty"`

	// Containers that started from RedirectedAt on, and before BypassedAt if that is set, reach the API server
	// through the hub. Both are by the node's clock, as the containers' start times are.
	RedirectedAt time.Time `json:"redirectedAt,omitzero"`
	BypassedAt   time.Time `json:"bypassedAt,omitzero"`
}

// The kubelet cuts a termination message at 4096 bytes.
const maxReport = 4000

// Encode returns the termination message, shortened to fit.
func (r Report) Encode() []byte {
	r.Format = Format
	for {
		encoded, _ := json.Marshal(r) // no field can fail
		switch {
		case len(encoded) <= maxReport:
			return encoded
		case len(r.Drift) > 1:
			r.Drift = r.Drift[:len(r.Drift)-1]
		case len(r.Message) > 100:
			r.Message = strings.ToValidUTF8(r.Message[:len(r.Message)*3/4], "") + "..."
		case len(r.Drift) == 1 && len(r.Drift[0]) > 100:
			r.Drift = []string{strings.ToValidUTF8(r.Drift[0][:100], "")}
		default:
			return encoded
		}
	}
}

// ParseReport reads a termination message.
func ParseReport(message string) (Report, error) {
	var report Report
	if err := json.Unmarshal([]byte(message), &report); err != nil {
		return report, fmt.Errorf("the host step left no report, but %q", message)
	}
	if report.Format != Format {
		return report, fmt.Errorf("the host step's report has format %d, and this Handover reads %d", report.Format, Format)
	}
	return report, nil
}
