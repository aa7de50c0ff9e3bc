package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
)

func (d *Doctor) checkServices(ctx context.Context, asker *bus.Conn) (findings []Finding) {
	if asker == nil {
		return []Finding{skipped("all", "needs NATS")}
	}
	for _, name := range d.Services {
		findings = append(findings, checkService(ctx, asker, name, slices.Contains(d.Optional, name)))
	}
	return findings
}

func checkService(ctx context.Context, asker bus.Store, name string, optional bool) Finding {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	look := fmt.Sprintf("look at its pods and their logs: kubectl get pods -A -l %s=handover,%s=%s", nameLabel, componentLabel, name)
	switch status, err := wire.Status(name).Ask(ctx, asker, struct{}{}); {
	case errors.Is(err, bus.ErrNoResponders) && optional:
		return skipped(name, "it does not run, and the chart has it off by default")
	case errors.Is(err, bus.ErrNoResponders):
		return failed(name, "no replica is connected to this NATS", look)
	case err != nil:
		return unanswered(name, err, look)
	case status.NotReady != "":
		return failed(name, "a replica is not ready: "+status.NotReady, look)
	case status.Version != service.BuildVersion():
		return passed(name, fmt.Sprintf("ready, version %s (this CLI is %s)", status.Version, service.BuildVersion()))
	default:
		return passed(name, "ready, version "+status.Version)
	}
}
