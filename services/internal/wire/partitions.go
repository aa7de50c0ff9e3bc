package wire

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Partitions asks the coordinator that controls a cluster's partitions what a driver would ask a data system.
// No question changes anything: the controller takes its goals from the DataCluster's intent.
func Partitions(cluster bus.Key) Question[PartitionsQuestion, PartitionsAnswer] {
	return Question[PartitionsQuestion, PartitionsAnswer]{service: Coordinator, name: "partitions", scope: bus.Tokens(cluster)}
}

// PartitionsCall is named for the driver's method that it serves.
type PartitionsCall string

// The calls.
const (
	CallSurvey    PartitionsCall = "Survey"
	CallCheck     PartitionsCall = "Check"
	CallDrain     PartitionsCall = "Drain"
	CallProve     PartitionsCall = "Prove"
	CallClear     PartitionsCall = "Clear"
	CallAdmit     PartitionsCall = "Admit"
	CallSpare     PartitionsCall = "Spare"
	CallCheckSwap PartitionsCall = "CheckSwap"
	CallFill      PartitionsCall = "Fill"
	CallCompare   PartitionsCall = "Compare"
	CallAbandon   PartitionsCall = "Abandon"
)

// Fresh reports whether the answer permits something, so that every member is asked anew for it.
func (c PartitionsCall) Fresh() bool { return c == CallProve || c == CallSpare || c == CallCompare }

// PartitionsQuestion names the members that the call is about: Member for one, Twin too for a swap, Members for a list.
type PartitionsQuestion struct {
	Call    PartitionsCall `json:"call"`
	Member  string         `json:"member,omitempty"`
	Twin    string         `json:"twin,omitempty"`
	Members []string       `json:"members,omitempty"`
}

// PartitionsAnswer has the field that its call returns. It repeats the call, so that an answer which is misread allows nothing.
type PartitionsAnswer struct {
	Call       PartitionsCall    `json:"call"`
	Survey     driver.Survey     `json:"survey,omitzero"`
	Verdict    driver.Verdict    `json:"verdict,omitzero"`
	Draining   []driver.Draining `json:"draining,omitempty"`
	Proof      driver.Proof      `json:"proof,omitzero"`
	Absence    driver.Absence    `json:"absence,omitzero"`
	Filling    driver.Filling    `json:"filling,omitzero"`
	Comparison driver.Comparison `json:"comparison,omitzero"`
	Pending    *events.Blocker   `json:"pending,omitempty"`
}
