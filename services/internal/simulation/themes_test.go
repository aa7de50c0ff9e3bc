package simulation

import (
	"slices"

	"github.com/handover-dev/handover/services/internal/wire"
)

// A theme is what one kind of random scenario is drawn from. Each of its templates is one or more lines of a
// script, in which each {name} is drawn from its blanks or the common ones. Listing one twice makes it twice as likely.
type theme struct {
	name                               string
	installs, openings, wishes, faults []string
	blanks                             map[string][]string
}

var themes = []theme{scaling, replacing, swapping, converting, allocating, guarding, allocating, retiring}

func themeOf(seed int) theme { return themes[seed%len(themes)] }

// These are common to all themes.
var (
	faults = []string{
		"crash {moment}", "crash {moment}", "fail {moment}", "pause {moment} {duration}", "pause {moment} {duration}\nuntil sprung",
		"pause {moment} {duration}\nuntil sprung\nrequest {new} cancel {old}", "stop {replica} {duration}",
		"lag {replica} {subjects} {duration}", "lag watcher {duration}", "garble {replica} {subjects} {duration}", "reorder", "wipe",
	}
	blanks = map[string][]string{
		"size": {"5", "6", "4"}, "zone": {"3", "2", "4"}, "count": {"3", "4", "5", "2", "6", "1"},
		"spec": {"", "spec"}, "volumes": {"delete-volumes", "", "delete-volumes", "own-policy"}, "style": {"", "in-turn"},
		"pod":      {"{cluster}-4", "{cluster}-3", "{cluster}-2", "{cluster}-5", "{cluster}-1"},
		"duration": {"3s", "8s", "500ms", "15s", "1m"},
		"replica":  {"{service}", "{service}-0"},
		"seconds":  {"5", "20"},
		"subjects": {"all", "fact", "fact.pod", "fact.datacluster", "progress", "command", "result", "permit"},
		"moment":   {"{service} {when} write {nth}", "{write} {first}"},
		"when":     {"before", "after"}, "nth": {"1", "2", "3", "5", "8", "13", "21", "34"}, "first": {"1", "2", "3"},
		"planner's": {"statefulset", "status", "datacluster", "delete", "progress", "command", "claim"},
		"syncer's":  {"drain", "pod", "forget", "admit", "clear", "result"},
		"tracker's": {"permit", "status"},
		"gap":       {"", "run {moves}", "run {moves}", "wait {duration}", "until {step}", "until {step}", "until sprung"},
		"moves":     {"5", "20", "50", "100", "200", "400", "800"},
	}

	cancels = []string{"request {new} cancel {cluster}", "request {new} cancel {old}", "request {new} cancel {old}", "repeat {old}"}
	// mishaps happen to members.
	mishaps = []string{
		"kill {pod}", "exclude {pod}", "include {pod}", "land {pod}", "land {pod}",
		"down {pod}", "down {pod}\n{gap}\nup {pod}", "freeze\n{gap}\nthaw", "window {pod} {seconds}", "window {pod} {seconds}",
	}
)

var scaling = theme{
	name: "scale",
	installs: []string{
		"with evictions\ninstall store {size} {spec} {volumes} {style}",
		"install store {size} {spec} {volumes} {style}",
		"with evictions\ninstall store {zone} other {zone} {spec} {volumes}",
	},
	openings: []string{
		"request {new} scale store 3", "spec store 3", "request {new} scale {cluster} {count}", "request {new} evacuate {pod}",
		"request {new} scale store 2\nrequest {next} scale {cluster} 1",
	},
	wishes: slices.Concat(cancels, []string{
		"request {new} scale {cluster} {count}", "request {new} scale {cluster} {count}", "request {new} scale {cluster} {count} dry-run",
		"spec {cluster} {count}", "spec {cluster} {count}", "spec {cluster} unset",
		"request {new} evacuate {pod}", "request {new} evacuate {pod} dry-run", "request {new} restore {pod}",
		"annotate {pod}", "unannotate {pod}", "delete {cluster}\n{gap}\nadopt {cluster}", "delete {cluster}",
		"evict {pod}", "evict {cluster}-0 {cluster}-1 {pod}",
	}),
	faults: append([]string{"resize {cluster} {count}"}, mishaps...),
	blanks: map[string][]string{
		"service": {wire.Planner, wire.Syncer, wire.Planner, wire.Syncer, wire.Tracker},
		"write": {
			wire.Planner + " {when} {planner's}", wire.Planner + " {when} {planner's}", wire.Syncer + " {when} {syncer's}", wire.Tracker + " {when} {tracker's}",
		},
		"step": {"planned", "Excluded", "Emptied", "Proven", "PointOfNoReturn", "Forgotten", "Resized", "Stopped"},
	},
}

var (
	swapWishes = slices.Concat(cancels, []string{
		"request {new} scale store {count}", "request {new} evacuate {member}", "request {new} restore {member}", "delete store", "evict {pod} store-0",
	})
	swapBlanks = map[string][]string{
		"service": {wire.Planner, wire.Planner, wire.Syncer, wire.Coordinator, wire.Tracker},
		"write": {
			wire.Planner + " {when} {planner's}", wire.Planner + " {when} {planner's}", wire.Syncer + " {when} {syncer's}", wire.Coordinator + " {when} {coordinator's}",
		},
		"planner's":     {"status", "delete", "delete", "create", "persistentvolume", "progress", "command", "claim"},
		"syncer's":      {"fill", "hand-over", "abandon", "drain", "forget", "clear", "pod", "result"},
		"coordinator's": {"create", "delete", "pod"},
		"size":          {"3", "4"}, "count": {"3", "4", "2"},
		"member": {"store-2", "store-2", "store-1"},
		"pod":    {"store-2", "store-2", "store-1", "stand-in", "twin-0"},
		"how":    {"", "", "larger", "deadline"}, "hold": {"", "", "hold", "hold", "deadline"},
		"step": {"planned", "StandInMade", "Copied", "GateOpen", "Committed", "Emptied", "Proven", "Forgotten", "Stopped", "VolumesMade", "Recreated"},
	}
)

var replacing = theme{
	name:     "replace",
	installs: []string{"with swap-coordinator evictions\ninstall store {size} {volumes} {style}", "with swap-coordinator\ninstall store {size} {volumes} {style}"},
	openings: []string{"request {new} replace store-2 {how}", "request {new} replace store-2 {how}", "mark-replace store-2"},
	wishes: append([]string{
		"request {new} replace {member} {how}", "request {new} replace {member} dry-run", "request {new} replace store all larger\n{gap}\nrequest {next} cancel {new}",
	}, swapWishes...),
	faults: append([]string{"remove stand-in", "kill store-2", "stop swap-coordinator {duration}\nkill store-2", "resize store 4",
		"pause blacklist-syncer before {syncer's} {first} 19s"}, mishaps...),
	blanks: swapBlanks,
}

var swapping = theme{
	name:     "swap",
	installs: []string{"with swap-coordinator evictions\ninstall store {size} {volumes} {style}\ntwin twin store store-2"},
	openings: []string{"request {new} swap store-2 twin-0 {hold}"},
	wishes: append([]string{
		"request {new} swap store-2 twin-0 {hold}", "request {new} swap twin-0 store-2 {hold}", "request {new} swap store-2 twin-0 dry-run",
		"request {new} complete store", "request {new} complete {old}", "request {new} complete store dry-run", "request {new} replace {member}",
	}, swapWishes...),
	faults: append([]string{"kill twin-0", "remove twin-0", "pause blacklist-syncer before {syncer's} {first} 15s"}, mishaps...),
	blanks: swapBlanks,
}

var converting = theme{
	name:     "convert",
	installs: []string{"with node-converter evictions\ninstall store 3", "with node-converter\nlabel {node}"},
	openings: []string{"yurt node-1 node-2 {restart}", "yurt {restart}\nrequest {new} convert {node} edge"},
	wishes: []string{
		"request {new} convert {node} edge", "request {new} convert {node} cloud", "request {new} convert {node} edge dry-run",
		"request {new} revert {node}", "request {new} revert {node}", "request {new} cancel {old}", "repeat {old}",
		"yurt {node} {restart}", "yurt node-1 node-2 upgrade {restart}", "unyurt",
	},
	faults: []string{"break-hub {node}", "break-hub {node}", "offline {node}", "offline {node}\n{gap}\nonline {node}", "reboot {node}", "lose-job"},
	blanks: map[string][]string{
		"service":     {wire.Planner, wire.Converter},
		"write":       {wire.Planner + " {when} {planner's}", wire.Converter + " {when} {converter's}"},
		"planner's":   {"yurtcluster", "progress", "command"},
		"converter's": {"node", "node", "create", "delete", "status", "eviction"},
		"subjects":    {"all", "fact", "fact.node", "fact.yurtcluster", "progress", "command"},
		"node":        {"node-1", "node-2", "node-3"}, "restart": {"", "restart-pods"},
		"step": {"planned", "Assigned", "ChildStarted", "Changing", "Soaked", "succeeded"},
	},
}

var allocating = theme{
	name:     "allocate",
	installs: []string{"with allocator evictions\nfleet 3 v1 {sdk}\nwait 3s"},
	openings: []string{"allocate {new} {next}"},
	wishes: []string{
		"allocate {new}", "allocate {new} {next}", "allocate {new} {next}", "allocate {old}", "finish", "finish",
		"fleet {count} {image} {sdk}", "fleet {count} {image} {sdk}", "unfleet", "evict game-0 game-1 game-2", "evict {game}\nallocate {new}",
	},
	faults: []string{
		"late-ready {duration}\nallocate {new}", "kill {game}", "offline {node}\n{gap}\nonline {node}",
		"pause allocator {when} allocation 1 8s\nallocate {new}\nwait 5s\nallocate {next}",
		"pause allocator {when} allocation 1 1900ms\nallocate {new}\nuntil sprung\ndepose\nallocate {next}",
	},
	blanks: map[string][]string{
		"service":     {wire.Allocator, wire.Allocator, wire.Allocator, wire.Tracker},
		"write":       {wire.Allocator + " {when} {allocator's}"},
		"allocator's": {"allocation", "allocation", "create", "delete", "pod", "claim"},
		"subjects":    {"all", "fact.pod", "fact.fleet", "fact.node"},
		"count":       {"0", "1", "2", "4"}, "image": {"v1", "v2"}, "sdk": {"sdk", "sdk", ""},
		"game": {"game-0", "game-1", "game-2"}, "node": {"node-1", "node-2"},
		"gap": {"", "run 5", "run 20", "run 100", "wait 1s", "wait {duration}"},
	},
}

// guarding has the real watcher, and so the guard.
var guarding = theme{
	name:     "guard",
	installs: []string{"with watcher\ninstall store {size} {volumes}\nwait 1s"},
	openings: []string{"helm store 3", "request {new} scale store 3"},
	wishes:   append([]string{"helm store {count}", "helm store {count}", "helm store {count}", "spec store {count}", "spec store unset"}, cancels...),
	faults:   []string{"kill {pod}", "window {pod} {seconds}", "wipe"},
	blanks: map[string][]string{
		"service": {wire.Watcher, wire.Watcher, wire.Planner},
		"write":   {wire.Watcher + " {when} fact", wire.Watcher + " {when} request"},
		"size":    {"4"}, "count": {"3", "4", "5", "2"},
		"step": scaling.blanks["step"],
	},
}

var retiring = theme{
	name: "retire",
	installs: []string{
		"with swap-coordinator evictions\ninstall store 3 {volumes} {style}",
		"with swap-coordinator allocator evictions\ninstall store 3\nfleet 2 v1 sdk\nwait 3s\nallocate {new} {next}",
	},
	openings: []string{"request {new} retire {node}", "request {new} retire {node}", "mark-retire {node}", "cordon {node}\nrequest {new} retire {node}"},
	wishes: []string{
		"request {new} retire {node}", "request {new} retire {node} dry-run", "request {new} cancel {old}", "request {new} cancel store", "repeat {old}",
		"uncordon {node}", "cordon {node}\nevict store-0 store-1", "finish",
	},
	faults: mishaps,
	blanks: map[string][]string{
		"service": swapBlanks["service"], "write": {wire.Planner + " {when} {planner's}"}, "planner's": {"node", "node", "progress", "status", "delete"},
		"node": {"node-1", "node-1", "node-2"}, "pod": {"store-0", "store-1", "stand-in"},
		"step": {"planned", "Cordoned", "ChildStarted", "Committed", "Stopped", "ChildEnded", "Retired"},
	},
}
