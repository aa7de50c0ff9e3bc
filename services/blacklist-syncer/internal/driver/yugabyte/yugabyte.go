// Package yugabyte is the driver for the tablet servers of a YugabyteDB universe.
//
// It puts leaving servers on the masters' blacklist, and the masters' load balancer moves
// the tablets. The hard part is knowing when that is over: the masters' own percentage is 100
// whenever they know of nothing to move, which is also so after a misspelt entry or a failover.
// So a server counts as empty only when several sources agree; see evidence.go.
//
// It has been tested against a simulator only. docs/drivers/yugabyte.md says what that leaves open.
package yugabyte

import (
	"cmp"
	"context"
	"errors"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

type yugabyte struct {
	cluster driver.Cluster
	spec    v1alpha1.YugabyteDriver
	dialer  dialer
	leader  *master // nil until it is needed, and after a failure
}

// Open is a [driver.Open].
func Open(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
	if cluster.Spec.Yugabyte == nil {
		return nil, errors.New("the DataCluster has no spec.driver.yugabyte")
	}
	spec := *cluster.Spec.Yugabyte
	spec.MasterService = cmp.Or(spec.MasterService, "yb-masters")
	spec.MasterPort = cmp.Or(spec.MasterPort, 7100)

	dialer, err := newDialer(ctx, cluster.Reach, spec.TLS)
	if err != nil {
		return nil, err
	}
	return &yugabyte{cluster: cluster, spec: spec, dialer: dialer}, nil
}

// Forget has nothing to do but look: a tablet server is in no quorum
// once its tablets are gone, and the masters forget only dead servers.
func (y *yugabyte) Forget(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	proof, err := y.Prove(ctx, member)
	return proof.Doubt, err
}

func (y *yugabyte) Close() error {
	y.leader.hangUp()
	y.leader = nil
	return nil
}

// ybAdminRemove is the command by which a person takes an entry off the blacklist.
func ybAdminRemove(entry rpc.HostPort) string {
	return "yb-admin change_blacklist REMOVE " + entry.String()
}

// some names the first few of a list that may be long.
func some(names []string) string { return words.First(3, names) }
