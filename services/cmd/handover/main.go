// Command handover is the CLI, and also runs the services.
package main

import (
	"os"

	"github.com/handover-dev/handover/services/allocator"
	availabilitytracker "github.com/handover-dev/handover/services/availability-tracker"
	blacklistsyncer "github.com/handover-dev/handover/services/blacklist-syncer"
	"github.com/handover-dev/handover/services/internal/cli"
	nodeconverter "github.com/handover-dev/handover/services/node-converter"
	"github.com/handover-dev/handover/services/planner"
	swapcoordinator "github.com/handover-dev/handover/services/swap-coordinator"
	"github.com/handover-dev/handover/services/watcher"
)

func main() {
	os.Exit(cli.Main(watcher.New(), planner.New(), blacklistsyncer.New(), swapcoordinator.New(), availabilitytracker.New(), allocator.New(), nodeconverter.New()))
}
