package jetstream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/handover-dev/handover/events"
)

// unhealthy says why the system is not whole and fully replicated, if so.
func (v *view) unhealthy() *events.Blocker { return cmp.Or(v.disorder(), v.lag()) }

// excuse leaves the named members' own troubles out of the view's health.
func (v *view) excuse(names ...string) {
	for _, s := range v.members {
		s.excused = slices.Contains(names, s.name)
	}
	for _, g := range v.groups {
		g.behind = slices.DeleteFunc(g.behind, v.excused)
	}
}

func (v *view) excused(name string) bool { return v.servers[name] != nil && v.servers[name].excused }

// disorder is everything unhealthy but for replicas that are behind.
func (v *view) disorder() *events.Blocker {
	if blocker := v.incomplete(); blocker != nil {
		return blocker
	}
	for _, g := range v.groups {
		if blocker := g.disorder(v.excused); blocker != nil {
			return blocker
		}
	}
	return nil
}

// incomplete says why the view may lack something. A stream with one replica is
// known only to its holder, so nothing is certain until every member has answered.
func (v *view) incomplete() *events.Blocker {
	if blocker := cmp.Or(v.serverDown(), v.leaderless()); blocker != nil {
		return blocker
	}
	for _, s := range v.members {
		switch {
		case s.excused:
		case s.Meta.Rescue:
			return &events.Blocker{
				Reason: "MetaGroupInRescue", Rule: events.KeepReplication,
				Message: s.name + " has had its meta quorum lowered for a rescue",
				Remedy:  "finish the rescue",
			}
		case s.Meta.Leader != v.leader.name || s.Meta.Size != len(v.members):
			return &events.Blocker{
				Reason: "MetaGroupUnsettled", Rule: events.ProvenEmpty,
				Message: fmt.Sprintf("%s leads a meta group of %d, but %s sees one of %d led by %s",
					v.leader.name, len(v.members), s.name, s.Meta.Size, cmp.Or(s.Meta.Leader, "nobody")),
				Remedy: "if this lasts, check that every server has a route to every other",
			}
		}
	}
	return nil
}

func (v *view) serverDown() *events.Blocker {
	for _, s := range v.members {
		if !s.running() && !s.excused {
			return s.down()
		}
	}
	return nil
}

func (s *server) down() *events.Blocker {
	problem := "has JetStream turned off"
	if s.err != nil {
		problem = "does not answer: " + s.err.Error()
	}
	return &events.Blocker{
		Reason: "ServerDown", Rule: events.ProvenEmpty,
		Message: s.name + " " + problem,
		Remedy:  "bring it back; if it is gone for good, with any stream that only it held, run `nats server cluster peer-remove " + s.name + "`",
	}
}

func (v *view) leaderless() *events.Blocker {
	if v.leader != nil {
		return nil
	}
	return &events.Blocker{
		Reason: "NoMetaLeader", Rule: events.ProvenEmpty,
		Message: "the meta group has no leader",
		Remedy:  "an election takes seconds; if it does not end, bring back a majority of the servers",
	}
}

func (g *group) disorder(excused func(server string) bool) *events.Blocker {
	if g.move != nil {
		return g.moving()
	}
	if g.leader == "" {
		return &events.Blocker{
			Reason: "NoLeader", Rule: events.KeepReplication,
			Message: g.title + " has no leader",
			Remedy:  "an election takes seconds; if it does not end, read the logs of " + strings.Join(g.peers, ", "),
		}
	}
	copies := 0
	for _, peer := range g.peers {
		if _, holds := g.holders[peer]; holds || excused(peer) {
			copies++
		}
	}
	if copies < g.replicas {
		return &events.Blocker{
			Reason: "UnderReplicated", Rule: events.KeepReplication,
			Message: fmt.Sprintf("%s has %d of its %d copies", g.title, copies, g.replicas),
			Remedy:  "if this lasts, add a server that can take a copy, or lower its replicas",
		}
	}
	return nil
}

// stallRemedies is by the type of a move's status.
var stallRemedies = map[string]string{
	"catchup":     "a large stream takes time; if it makes no progress, check the new server's disk and routes",
	"quorum":      "check that its servers are up and that each has a route to every other (set cluster.advertise)",
	"unavailable": "check that its servers are up and have JetStream on",
	"blocked":     "it waits for another stream or consumer to move; `nats stream info` and `nats consumer report` show which",
}

// moving passes on what the group's leader says the move is waiting for.
func (g *group) moving() *events.Blocker {
	status := g.move.Status
	message := fmt.Sprintf("%s is moving to %s", g.title, strings.Join(g.destination(), ", "))
	if status.Description != "" {
		message += fmt.Sprintf(": %s (%s)", status.Description, status.Type)
	}
	if status.Err != "" {
		message += ": " + status.Err
	}
	return &events.Blocker{
		Reason:  "Moving",
		Message: message,
		Remedy:  cmp.Or(stallRemedies[status.Type], "if this lasts, read the logs of "+cmp.Or(g.leader, "its servers")),
	}
}

func (v *view) lag() *events.Blocker {
	for _, g := range v.groups {
		if blocker := g.lag(); blocker != nil {
			return blocker
		}
	}
	return nil
}

func (g *group) lag() *events.Blocker {
	if len(g.behind) == 0 {
		return nil
	}
	return &events.Blocker{
		Reason: "ReplicaBehind", Rule: events.KeepReplication,
		Message: fmt.Sprintf("%s is not current on %s", g.title, strings.Join(g.behind, ", ")),
		Remedy:  "if it does not catch up, check that server's disk and routes",
	}
}

// quorumWithout doubts unless the other servers that run are a majority of a meta group of that size.
func (v *view) quorumWithout(name string, size int) *events.Blocker {
	others := slices.DeleteFunc(v.live(), func(s *server) bool { return s.name == name })
	if len(others) == len(v.members)-1 || len(others) > size/2 { // With none down, no waiting makes it better.
		return nil
	}
	return &events.Blocker{
		Reason: "NoMetaQuorum", Rule: events.KeepReplication,
		Message: fmt.Sprintf("without %s, only %d of the meta group's %d servers would run", name, len(others), size),
		Remedy:  "bring back those that are down",
	}
}
