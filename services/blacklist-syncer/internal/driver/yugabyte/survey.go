package yugabyte

import (
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
)

func (y *yugabyte) Survey(ctx context.Context) (driver.Survey, error) {
	v, err := withLeader(ctx, y, func(leader *master) (view, error) { return look(ctx, leader) })
	if err != nil {
		return driver.Survey{}, err
	}

	survey := driver.Survey{Identity: v.config.ClusterUUID, Unit: "tablets", Unhealthy: v.unhealthy()}
	var addresses []rpc.HostPort
	for _, pod := range y.cluster.Pods {
		server, found, err := y.serverOf(v.servers, pod.Name)
		if err != nil {
			return driver.Survey{}, err
		}
		if !found {
			if pod.IP != "" {
				survey.Warnings = append(survey.Warnings, fmt.Sprintf("no tablet server has registered from pod %s; if it has started, %s", pod.Name, setHostTemplate))
			}
			continue
		}
		addresses = append(addresses, server.Addresses()...)
		survey.Members = append(survey.Members, driver.MemberState{
			Name:     pod.Name,
			ID:       server.UUID,
			Address:  server.Address().String(),
			Role:     v.role(server),
			Holds:    v.holds(server.UUID),
			Down:     !up(server),
			Excluded: v.blacklisted(server),
		})
	}

	for _, entry := range v.config.Blacklist {
		if !slices.Contains(addresses, entry) {
			survey.Warnings = append(survey.Warnings, v.describeEntry(entry))
		}
	}
	if off := v.balancerOff(); off != nil {
		survey.Warnings = append(survey.Warnings, off.String())
	}
	return survey, nil
}

func (v view) role(server rpc.TabletServer) string {
	if _, readOnly := v.placementOf(server); readOnly {
		return "read replica"
	}
	return "tserver"
}

// describeEntry reports a blacklist entry that is for none of this DataCluster's pods.
func (v view) describeEntry(entry rpc.HostPort) string {
	for _, server := range v.servers {
		if slices.Contains(server.Addresses(), entry) {
			return fmt.Sprintf("the blacklist has %s, which is none of these pods and holds %s", entry, words.Count(v.holds(server.UUID), "tablet"))
		}
	}
	return fmt.Sprintf("the blacklist has %s, which matches no tablet server; if it is stale, run %s", entry, ybAdminRemove(entry))
}
