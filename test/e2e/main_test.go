// Package e2e tests Handover as its users meet it: through kubectl, Helm, the CLI and NATS.
//
// The tests share one sandbox, each in a namespace of its own, and break nothing that another
// needs. With HANDOVER_SANDBOX they run against one that is up already, such as real nodes.
package e2e

import (
	"flag"
	"os"
	"testing"

	"github.com/handover-dev/handover/test/sandbox"
)

var shared = sandbox.Shared{Options: sandbox.Options{NATSServers: 3, Replicas: 2}}

func TestMain(m *testing.M) {
	// The tests mostly wait for pods and elections, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	os.Exit(shared.Run(m))
}

// alone starts a sandbox of local processes for a test that breaks things. It would add nothing to a run against a given one.
func alone(t *testing.T, options sandbox.Options) *sandbox.Sandbox {
	if os.Getenv("HANDOVER_SANDBOX") != "" {
		t.Skip("this does not use the given sandbox")
	}
	return sandbox.New(t, options)
}

// long marks a test that `make test` runs only with LONG=1. On real nodes it takes minutes.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long")
	}
}
