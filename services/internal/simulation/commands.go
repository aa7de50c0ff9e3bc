package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// commands are the words that a script's lines begin with. docs/simulation.md describes them.
// One whose object does not exist does nothing, so that any line of a random script can be left out.
var commands = map[string]func(*world, *arguments){
	"seed":    seed,
	"with":    with,
	"install": install,

	"request":    request,
	"repeat":     repeat,
	"spec":       setSpec,
	"annotate":   func(w *world, a *arguments) { annotate(w, a.word(), true) },
	"unannotate": func(w *world, a *arguments) { annotate(w, a.word(), false) },
	"window":     setWindow,
	"budget":     setBudget,
	"delete":     deleteCluster,
	"adopt":      func(w *world, a *arguments) { adopt(w, a.word(), nil) },
	"helm":       helm,
	"evict":      evict,

	"twin":         addTwin,
	"remove":       removeSet,
	"mark-replace": markReplace,

	"fleet":      applyFleet,
	"unfleet":    deleteFleet,
	"allocate":   allocate,
	"depose":     depose,
	"finish":     finish,
	"late-ready": lateReady,

	"yurt":        applyYurtCluster,
	"unyurt":      deleteYurtCluster,
	"label":       labelNode,
	"offline":     func(w *world, a *arguments) { w.setNodeReady(a.word(), corev1.ConditionUnknown) },
	"online":      func(w *world, a *arguments) { w.setNodeReady(a.word(), corev1.ConditionTrue) },
	"cordon":      func(w *world, a *arguments) { w.cordon(a.word(), true) },
	"uncordon":    func(w *world, a *arguments) { w.cordon(a.word(), false) },
	"mark-retire": markRetire,
	"reboot":      reboot,
	"break-hub":   func(w *world, a *arguments) { w.host(a.word()).brokenHub = true },
	"lose-job":    loseJob,

	"resize":  resize,
	"kill":    kill,
	"exclude": exclude,
	"include": include,
	"down":    onMember(func(_ *dataSystem, m *member) { m.down = true }),
	"up":      onMember(func(_ *dataSystem, m *member) { m.down, m.suspect = false, false }),
	"land":    onMember((*dataSystem).land),
	"suspect": onMember(func(_ *dataSystem, m *member) { m.suspect = true }),
	"silence": onMember(func(_ *dataSystem, m *member) { m.silent = true }),
	"abort":   func(w *world, a *arguments) { w.data.abortIn = a.oneOf("drain", "prove") },
	"freeze":  func(w *world, _ *arguments) { w.data.frozen = true },
	"thaw":    func(w *world, _ *arguments) { w.data.frozen = false },

	"crash":   setTrap("crash"),
	"fail":    setTrap("fail"),
	"pause":   setTrap("pause"),
	"forbid":  forbid,
	"stop":    stop,
	"lag":     lag,
	"garble":  garble,
	"reorder": reorder,
	"wipe":    wipe,

	"run":       run,
	"wait":      func(w *world, a *arguments) { w.runUntil(a.duration(), func() bool { return false }) },
	"until":     until,
	"settle":    func(w *world, _ *arguments) { w.settle() },
	"inventory": inventory,
	"show":      show,
}

func seed(w *world, a *arguments) {
	w.hasty = a.has("hasty")
	w.random = rand.New(rand.NewPCG(uint64(a.number()), 0))
}

// install makes the StatefulSets, loads their data system, and has DataClusters adopt them.
func install(w *world, a *arguments) {
	inSpec, policy := a.has("spec"), appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	w.data.inTurn, w.history.deletesVolumes = a.has("in-turn"), a.has("delete-volumes")
	if !a.has("no-identity") {
		w.data.identity = "model"
	}
	if a.has("own-policy") {
		policy = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	}
	for len(a.words) > 0 {
		name, size := a.word(), int32(a.number())
		w.api.create(newStatefulSet(name, size, policy))
		if inSpec {
			adopt(w, name, &size)
		} else {
			adopt(w, name, nil)
		}
	}
	w.runKubernetes() // makes the pods
	w.runKubernetes() // and starts them
	for range partitions * replicationFactor {
		w.data.moveOneCopy()
	}
	w.runUntil(time.Second, func() bool { return false })
}

func run(w *world, a *arguments) {
	end := w.moves + a.number()
	w.runUntil(patience, func() bool { return w.moves >= end })
}

// until runs until all traps have sprung, or the latest event of some record is of a kind or step.
// In a seeded run it is no mistake if that never comes.
func until(w *world, a *arguments) {
	what, member := a.word(), ""
	if len(a.words) > 0 {
		member = a.word()
	}
	seen := len(w.history.progress)
	const within, lull = 20 * time.Second, 3 * time.Second
	began := time.Now()
	reached := w.runUntil(within, func() bool {
		if w.hasty && time.Since(began) > lull && time.Since(w.history.lastWrite) > lull {
			return true
		}
		if what == "sprung" {
			return len(w.traps) == 0
		}
		fresh := w.history.progress[seen:]
		seen += len(fresh)
		return slices.ContainsFunc(fresh, func(p events.Progress) bool {
			return string(p.Kind) == what || p.Step != nil && string(p.Step.Name) == what && (member == "" || member == p.Step.Member)
		})
	})
	if !reached && w.random == nil {
		a.err = fmt.Errorf("that did not come within %s", within)
	}
}

// show puts what kubectl and the data system would say of a cluster into the transcript.
func show(w *world, a *arguments) {
	name := a.word()
	if c := get[v1alpha1.DataCluster](w, name); c == nil {
		w.tell("  no DataCluster; the StatefulSet has %d", w.size(name))
	} else {
		w.tell("  spec %s, size %d, target %d, finalizers %v", specSize(c), w.size(name), c.Status.TargetedReplicas, c.Finalizers)
		for _, condition := range c.Status.Conditions {
			if condition.Status == "True" {
				w.tell("  %s (%s): %s", condition.Type, condition.Reason, condition.Message)
			}
		}
		for _, warning := range c.Status.Warnings {
			w.tell("  warning: %s", warning)
		}
	}
	var members []string
	for _, m := range w.data.members {
		if strings.HasPrefix(m.name, name+"-") {
			members = append(members, w.describe(m))
		}
	}
	w.tell("  partitions on each volume: %s", strings.Join(members, ", "))
}

// inventory puts into the transcript what exists, and which members hold data, whichever partitions those are.
func inventory(w *world, _ *arguments) {
	for _, kind := range slices.Sorted(maps.Keys(w.api.objects)) {
		if isWebhookConfiguration(kind) {
			continue
		}
		for _, object := range w.api.objects[kind] {
			w.tell("  %s %s %v %v", kind, object.GetName(), object.GetLabels(), slices.Sorted(maps.Keys(object.GetAnnotations())))
		}
	}
	for _, name := range w.places() {
		m := w.data.member(name)
		w.tell("  %s: goal %q, holds data: %t", name, w.goal(name), m != nil && len(m.holds) > 0)
	}
}

func (w *world) describe(m *member) string {
	text := fmt.Sprint(len(m.holds))
	if pod := get[corev1.Pod](w, m.name); pod == nil {
		text += " (no pod)"
	} else if pod.Annotations[v1alpha1.SyncedAnnotation] != "" {
		text += " (synced)"
	}
	if w.data.list[m.name] != nobody {
		text += " (excluded)"
	}
	return text
}
