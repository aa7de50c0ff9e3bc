package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/pflag"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/allocator/allocatortest"
	availabilitytracker "github.com/handover-dev/handover/services/availability-tracker"
	blacklistsyncer "github.com/handover-dev/handover/services/blacklist-syncer"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	nodeconverter "github.com/handover-dev/handover/services/node-converter"
	"github.com/handover-dev/handover/services/planner"
	swapcoordinator "github.com/handover-dev/handover/services/swap-coordinator"
	realwatcher "github.com/handover-dev/handover/services/watcher"
)

// options are what a script can ask for beside the planner, the syncer and the tracker. A run pays only for those that it needs.
var options = map[string]func(*world){
	"evictions": func(w *world) {
		w.api.create(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: evictions}})
		w.configure(w.named(wire.Tracker)[0].service, webhookFlags("eviction-")...)
		w.actors = append(w.actors, &ticker{every: facts.HeartbeatInterval, do: w.watcher.beat})
	},
	wire.Coordinator: func(w *world) {
		w.api.create(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: replacements}})
		w.deploy(swapcoordinator.New(), webhookFlags("replacement-")...)
	},
	wire.Allocator: func(w *world) {
		w.deploy(allocatortest.Allocator{Namespace: namespace, Wait: w.wait})
		w.actors = append(w.actors, &ticker{every: 300 * time.Millisecond, do: w.games.runSidecars})
	},
	wire.Watcher: func(w *world) {
		w.api.create(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: guard}})
		w.deploy(realwatcher.New(), append(webhookFlags(""), "--planner-user=planner")...)
		w.watcher.replaced, w.watcher.changed = true, nil
	},
	wire.Converter: func(w *world) { w.deploy(nodeconverter.New(), "--job-image=handover") },
}

func with(w *world, a *arguments) {
	for len(a.words) > 0 {
		if add := options[a.oneOf(slices.Sorted(maps.Keys(options))...)]; add != nil {
			add(w)
		}
	}
}

func (w *world) deployTheBasics() {
	w.deploy(planner.New())
	w.deploy(blacklistsyncer.WithDriver(w.data.open))
	w.deploy(availabilitytracker.New())
}

func (w *world) deploy(s service.Service, flags ...string) {
	w.configure(s, flags...)
	for i := range replicasOfService {
		r := &replica{world: w, service: s, name: fmt.Sprintf("%s-%d", s.Name(), i)}
		w.replicas, w.actors = append(w.replicas, r), append(w.actors, r)
	}
}

func (w *world) configure(s service.Service, args ...string) {
	flags := pflag.NewFlagSet(s.Name(), pflag.ContinueOnError)
	s.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		w.fail(err)
	}
}

// webhookFlags turn a service's webhook on. Nothing listens, and nothing is dialled: see [kubeClient.Attach].
func webhookFlags(prefix string) []string {
	return []string{"--" + prefix + "webhook-listen=127.0.0.1:0", "--" + prefix + "webhook-url=https://127.0.0.1"}
}
