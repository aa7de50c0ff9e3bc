// Package valkey is the driver for Valkey Cluster and Redis Cluster.
//
// These have no exclusion list and move nothing by themselves, so the driver does
// the placing. Every call has the same three parts:
//
//   - observe: ask each pod what it is and what it knows (topology.go);
//   - decide, with no I/O: the layout that the staying members can form (layout.go),
//     and the next step towards it (step.go);
//   - take that one step (apply.go).
//
// A swap has its own decisions, which move no slot (twin.go, release.go and gate.go).
//
// Nothing is remembered between calls. Who owns which slot, and who follows whom, is
// the whole state, so each step must leave a cluster that leads to the same layout.
package valkey

import (
	"cmp"
	"context"

	"github.com/handover-dev/handover/services/internal/driver"
)

const defaultPort = 6379

type valkeyDriver struct {
	identity string
	conns    []*conn
	// declaredCopies counts a primary and its replicas. Zero means as many as there are.
	declaredCopies int
}

// Open is a [driver.Open]. It reads the Secrets, and connects to a pod when first it needs to.
func Open(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
	spec := cluster.Spec.Valkey
	access, err := loadAccess(ctx, cluster.Reach, spec)
	if err != nil {
		return nil, err
	}
	// A cluster has no name of its own, and is never spread over several DataClusters.
	d := &valkeyDriver{identity: "valkey/" + cluster.Namespace + "/" + cluster.Name}
	if spec.ReplicasPerShard != nil {
		d.declaredCopies = int(*spec.ReplicasPerShard) + 1
	}
	for _, pod := range cluster.Pods {
		d.conns = append(d.conns, &conn{
			pod: pod, port: cmp.Or(int(spec.Port), defaultPort), reach: cluster.Reach, access: access,
		})
	}
	return d, nil
}

func (d *valkeyDriver) Close() error {
	for _, c := range d.conns {
		c.close()
	}
	return nil
}
