package service

import (
	"context"
	"runtime/debug"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
)

// Version is set by the linker in a release.
var Version string

// BuildVersion returns the release, or else what the go command knows of the build.
func BuildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		return info.Main.Version
	}
	return Version
}

func (i *instance) statusResponder() bus.Responder {
	return wire.Status(i.name).Responder(func(ctx context.Context, _ struct{}) (wire.ServiceStatus, error) {
		status := wire.ServiceStatus{Version: BuildVersion()}
		if err := i.ready(ctx); err != nil {
			status.NotReady = err.Error()
		}
		return status, nil
	})
}
