package blacklistsyncer

import (
	"context"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/http"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/jetstream"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/partitions"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/valkey"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
)

// drivers are keyed by their field in a DataCluster's spec.driver.
var drivers = map[string]driver.Open{
	"jetstream": jetstream.Open,
	"valkey":    valkey.Open,
	"http":      http.Open,
	"yugabyte":  yugabyte.Open,
}

// shipped opens every driver that Handover ships. That for partitions has no data system to dial, and asks over the bus.
func shipped(store bus.Store) driver.Open {
	return func(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
		if cluster.Spec.Partitions != nil {
			return partitions.Over(store)(ctx, cluster)
		}
		return openDriver(ctx, cluster)
	}
}

func openDriver(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
	open, known := drivers[cluster.Spec.Name()]
	if !known {
		return nil, &driver.Fault{
			Reason: "UnknownDriver", Message: "spec.driver names no driver that this blacklist-syncer has",
			Remedy: "upgrade Handover to the version of its CRDs",
		}
	}
	return open(ctx, cluster)
}
