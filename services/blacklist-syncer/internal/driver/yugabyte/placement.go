package yugabyte

import (
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
)

// placementOf returns the policy that governs a server's tablets, and whether it is a read replica's.
func (v view) placementOf(server rpc.TabletServer) (policy rpc.Placement, readOnly bool) {
	for _, replica := range v.config.ReadReplicas {
		if replica.UUID == server.Placement {
			return replica, true
		}
	}
	return v.config.Primary, false
}

// checkPlacement judges the loss of some servers, all of one placement.
func (v view) checkPlacement(leaving []rpc.TabletServer) driver.Verdict {
	// A dead server that holds nothing was removed long ago. One that holds something may come back.
	var staying, stayingUp []rpc.TabletServer
	for _, server := range v.servers {
		leaves := slices.ContainsFunc(leaving, func(s rpc.TabletServer) bool { return s.UUID == server.UUID })
		switch {
		case leaves || server.Placement != leaving[0].Placement || v.blacklisted(server):
		case up(server):
			staying, stayingUp = append(staying, server), append(stayingUp, server)
		case v.holds(server.UUID) > 0:
			staying = append(staying, server)
		}
	}

	policy, readOnly := v.placementOf(leaving[0])
	seen := 0
	if !readOnly {
		// The config has no factor if a flag sets it, and never has those of tablespaces.
		seen = v.mostVoters()
		policy.Replicas = max(policy.Replicas, settled(seen))
	}
	if short := shortfall(policy, staying, "would be left"); short != nil {
		short.Remedy = "keep more servers, or change the placement with yb-admin modify_placement_info"
		return driver.Verdict{Refusal: short}
	}

	policy.Replicas = max(policy.Replicas, seen)
	if short := shortfall(policy, stayingUp, "would be left running"); short != nil {
		short.Remedy = "wait for tablets in mid-move to settle and for servers that are down, or keep more servers"
		return driver.Verdict{Wait: short}
	}
	return checkDisks(policy, leaving, stayingUp)
}

func shortfall(policy rpc.Placement, staying []rpc.TabletServer, state string) *events.Blocker {
	if len(staying) < policy.Replicas {
		return &events.Blocker{
			Reason:  "TooFewServers",
			Rule:    events.KeepReplication,
			Message: fmt.Sprintf("tablets have %s, but %s %s to take them", words.Count(policy.Replicas, "replica"), words.Count(len(staying), "tablet server"), state),
		}
	}
	needs := map[rpc.Location]int{} // blocks for the same location add up
	for _, block := range policy.Blocks {
		needs[block.Location] += block.MinReplicas
	}
	for _, block := range policy.Blocks {
		if left := len(within(block.Location, staying)); left < needs[block.Location] {
			return &events.Blocker{
				Reason: "TooFewServersInZone",
				Rule:   events.KeepReplication,
				Message: fmt.Sprintf("the placement policy wants %s of each tablet in %s, but %s %s there",
					words.Count(needs[block.Location], "replica"), block.Location, words.Count(left, "tablet server"), state),
			}
		}
	}
	return nil
}

func within(location rpc.Location, servers []rpc.TabletServer) []rpc.TabletServer {
	return slices.DeleteFunc(slices.Clone(servers), func(s rpc.TabletServer) bool { return !location.Contains(s.Location) })
}

// checkDisks compares what must move with the free space where it may go.
func checkDisks(policy rpc.Placement, leaving, staying []rpc.TabletServer) driver.Verdict {
	pinned := 0
	var areas []rpc.Location
	for _, block := range policy.Blocks {
		pinned += block.MinReplicas
		areas = append(areas, block.Location)
	}
	if pinned < policy.Replicas || len(areas) == 0 { // a replica may change zones
		areas = []rpc.Location{{}}
	}

	for _, area := range areas {
		var data, free int64
		for _, server := range within(area, leaving) {
			data += server.DataBytes
		}
		if data == 0 {
			continue
		}
		for _, server := range within(area, staying) {
			if len(server.Disks) == 0 {
				return driver.Verdict{Warnings: []string{fmt.Sprintf("free disk space was not checked: %s reports none", server.Address().Host)}}
			}
			for _, disk := range server.Disks {
				free += disk.TotalBytes - disk.UsedBytes
			}
		}
		if data > free {
			return driver.Verdict{Refusal: &events.Blocker{
				Reason:  "NotEnoughDisk",
				Rule:    events.KeepReplication,
				Message: fmt.Sprintf("%d MiB must move, but the servers that can take it have %d MiB free", data>>20, free>>20),
				Remedy:  "enlarge their volumes, or keep more servers",
			}}
		}
	}
	return driver.Verdict{}
}
