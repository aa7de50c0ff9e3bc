package wire

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/services/internal/bus"
)

// Converter is the name of the service that converts nodes.
const Converter = "node-converter"

// NodeCommand gives a node its turn to become what the YurtCluster says. Its result is the record on the Node.
type NodeCommand struct {
	Operation string    `json:"operation"`
	Node      types.UID `json:"node"`
	// Edition is that of the spec which was rolled out. For any other the command counts for nothing.
	Edition string `json:"edition"`

	// TraceParent is the trace in which the command was sent.
	TraceParent string `json:"-"`
}

// Same reports whether both ask for the same, in whatever trace. It is false for nil.
func (c *NodeCommand) Same(other NodeCommand) bool {
	if c == nil {
		return false
	}
	other.TraceParent = c.TraceParent
	return *c == other
}

// NodeCommands has a command for each node whose turn it is.
var NodeCommands = Latest[NodeCommand]{
	prefix: "handover.command." + Converter + ".",
	event:  bus.Event[*NodeCommand]{Type: "dev.handover.command.node.v1", Source: Planner},
	traced: func(c *NodeCommand, parent string) { c.TraceParent = parent },
}

// Recheck asks the converter to forget the named node's trouble, and to check the node again if it is converted.
var Recheck = Question[RecheckQuestion, struct{}]{service: Converter, name: "recheck"}

// RecheckQuestion names the node.
type RecheckQuestion struct {
	Node string `json:"node"`
}
