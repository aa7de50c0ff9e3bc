package yugabyte

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
)

const setHostTemplate = "set spec.driver.yugabyte.hostTemplate to the host that yb-admin list_all_tablet_servers shows for it"

// serverOf returns the tablet server that registered from the named pod, if one did.
func (y *yugabyte) serverOf(servers []rpc.TabletServer, name string) (rpc.TabletServer, bool, error) {
	pod, _ := y.cluster.Pod(name)
	var found []rpc.TabletServer
	for _, server := range servers {
		for _, address := range server.Addresses() {
			// A dead server's private IP may have gone to another pod since.
			byIP := address.Host == pod.IP && (up(server) || address == server.Address())
			if byIP || y.namesPod(address.Host, name) {
				found = append(found, server)
				break
			}
		}
	}
	if len(found) == 0 {
		return rpc.TabletServer{}, false, nil
	}

	// Servers under one address are one pod's, before and after it lost its volume.
	latest := slices.MinFunc(found, func(a, b rpc.TabletServer) int { return cmp.Compare(a.Silent, b.Silent) })
	for _, other := range found {
		if other.Address() != latest.Address() {
			return rpc.TabletServer{}, false, &driver.Fault{
				Reason:  "AmbiguousMember",
				Message: fmt.Sprintf("pod %s could be the tablet server at %s or the one at %s", name, latest.Address(), other.Address()),
				Remedy:  setHostTemplate,
			}
		}
	}
	return latest, true, nil
}

// namesPod reports whether host is a DNS name of our namespace's pod of that name. The chart's forms are
// pod.service.namespace.svc.domain, pod.cluster.service.namespace.svc.domain and pod.namespace.svc.domain.
func (y *yugabyte) namesPod(host, name string) bool {
	if template := y.spec.HostTemplate; template != "" {
		return strings.EqualFold(host, strings.NewReplacer("{pod}", name, "{namespace}", y.cluster.Namespace).Replace(template))
	}
	host = strings.ToLower(host)
	return strings.HasPrefix(host, name+".") && strings.Contains(host[len(name):]+".", "."+y.cluster.Namespace+".svc.")
}

// entriesOf returns the blacklist entries that Handover makes for a member: the address that it recorded,
// and the one that the server has now, which differs only for a server that registers by IP.
// Both were copied from the master, which accepts any other spelling and then matches nothing.
func entriesOf(servers []rpc.TabletServer, member driver.Member) []rpc.HostPort {
	var entries []rpc.HostPort
	if recorded, err := rpc.ParseHostPort(member.Address); err == nil {
		entries = append(entries, recorded)
	}
	for _, server := range servers {
		if server.UUID == member.ID && !slices.Contains(entries, server.Address()) {
			entries = append(entries, server.Address())
		}
	}
	return entries
}

// ours is entriesOf, less what is someone else's (rule OnlyOurs).
func ours(servers []rpc.TabletServer, member driver.Member) []rpc.HostPort {
	if member.Foreign {
		return nil
	}
	return entriesOf(servers, member)
}

// current returns the member as the server that its pod runs now, if no record binds it to another:
// a twin is known only by name, and a pod that is idle is to be kept empty whatever it runs.
func (y *yugabyte) current(servers []rpc.TabletServer, member driver.Member) (driver.Member, error) {
	if pod, exists := y.cluster.Pod(member.Name); !pod.Idle && (exists || member.ID != "") {
		return member, nil
	}
	server, _, err := y.serverOf(servers, member.Name)
	return runningAs(member, server), err
}

func runningAs(member driver.Member, server rpc.TabletServer) driver.Member {
	if server.UUID != "" {
		member.ID, member.Address = server.UUID, cmp.Or(member.Address, server.Address().String())
	}
	return member
}
