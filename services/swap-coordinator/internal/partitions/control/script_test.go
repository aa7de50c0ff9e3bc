package control

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// TestScenarios runs each section of each file in testdata, after the lines at the file's top. See do and expect for the words.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		require.NoError(t, err)
		for _, scenario := range archive.Files {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar")+"/"+scenario.Name, func(t *testing.T) {
				w := newWorld(t)
				defer func() { t.Log(strings.Join(w.log, "\n")) }()
				w.run(string(archive.Comment) + string(scenario.Data))
			})
		}
	}
}

// run lets things settle before each expectation, unless that begins with "now".
func (w *world) run(script string) {
	for line := range strings.Lines(script) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		w.log = append(w.log, strings.TrimSpace(line))
		switch words[0] {
		case "expect":
			w.settle()
			w.expect(words[1:])
		case "now":
			w.expect(words[1:])
		default:
			w.do(words[0], words[1:])
		}
	}
}

func (w *world) do(verb string, args []string) {
	args = append(args, "", "")
	name, p := args[0], w.processes[args[0]]
	if slices.Contains([]string{"kill", "delete", "freeze", "disable", "fail", "lose-bus", "restore-bus", "resource", "unlist"}, verb) {
		w.unharmed = false
	}
	switch verb {
	case "members": // of the StatefulSet, dealt over three zones
		for i := *w.set.Spec.Replicas; i < w.number(name); i++ {
			w.addPod(fmt.Sprint("db-", i), true, map[string]string{v1alpha1.ZoneKey: fmt.Sprint("z", i%3)})
			w.start(fmt.Sprint("db-", i))
		}
		w.set.Spec.Replicas = new(w.number(name))
	case "resource": // name, partitions, replicas, and a state model or none
		w.do("unlist", args)
		w.spec().Resources = append(w.spec().Resources, v1alpha1.PartitionedResource{
			Name: name, Partitions: w.number(args[1]), Replicas: w.number(args[2]), StateModel: v1alpha1.StateModel(args[3]),
		})
		if args[2] == "0" {
			maps.DeleteFunc(w.acknowledged, func(id partitions.Partition, _ []int) bool { return id.Resource == name })
		}
	case "unlist":
		w.spec().Resources = slices.DeleteFunc(slices.Clone(w.spec().Resources), func(r v1alpha1.PartitionedResource) bool { return r.Name == name })
	case "throttle":
		w.spec().Throttle = v1alpha1.Throttle{Partitions: w.number(name), CopiesPerMember: w.number(args[1])}
	case "pod": // from outside the StatefulSet: "pod new like db-1", "pod new id x", or just "pod new"
		annotations := map[string]string{}
		switch args[1] {
		case "like":
			annotations[v1alpha1.ZoneKey] = w.pods[args[2]].Annotations[v1alpha1.ZoneKey]
			annotations[v1alpha1.LogicalIDKey] = roster.LogicalID(w.cluster, w.pods[args[2]])
		case "id":
			annotations[v1alpha1.LogicalIDKey] = args[2]
		}
		w.addPod(name, false, annotations)
		w.start(name)
	case "annotate": // a pod, or the cluster
		if name == "cluster" {
			w.cluster.Annotations[args[1]] = args[2]
		} else {
			w.pods[name].Annotations[args[1]] = args[2]
		}
	case "maintenance":
		w.cluster.Annotations[v1alpha1.MaintenanceAnnotation] = fmt.Sprint(name == "on")
	case "disable":
		w.pods[name].Annotations[v1alpha1.DisabledAnnotation] = cmp.Or(args[1], "true")
	case "enable":
		delete(w.pods[name].Annotations, v1alpha1.DisabledAnnotation)
	case "evacuate":
		w.intend(name, v1alpha1.GoalEmpty, "")
	case "restore":
		w.intend(name, "", "")
	case "swap":
		identity, _ := roster.Identify(w.cluster, w.pods[name], nil)
		w.cluster.Status.Operation = &v1alpha1.OperationStatus{Swap: &v1alpha1.SwapStatus{Source: name, Twin: args[1], Identity: identity}}
		w.intend(args[1], v1alpha1.GoalFilled, name)
	case "commit":
		swap := w.cluster.Status.Operation.Swap
		w.intend(swap.Twin, "", "")
		w.intend(swap.Source, v1alpha1.GoalHandedOver, swap.Twin)
		w.cluster.Status.Slots = append(slices.DeleteFunc(w.cluster.Status.Slots, func(s v1alpha1.Slot) bool { return s.LogicalID == swap.Identity.LogicalID }),
			v1alpha1.Slot{LogicalID: swap.Identity.LogicalID, Member: swap.Twin})
	case "cancel":
		w.intend(w.cluster.Status.Operation.Swap.Twin, v1alpha1.GoalAbandoned, w.cluster.Status.Operation.Swap.Source)
	case "kill":
		p.crash()
	case "delete":
		p.crash()
		delete(w.pods, name)
	case "wipe":
		for id := range p.copies {
			w.wiped[id]++
		}
		clear(p.copies)
	case "start":
		w.start(name)
	case "freeze", "thaw":
		p.frozen = verb == "freeze"
	case "stall": // on its way to a state, or to none
		p.stalled = partitions.State(args[1])
	case "fail":
		p.failing[w.partition(args[1])] = true
	case "mend":
		clear(p.failing)
	case "lag":
		p.lag = int64(w.number(args[1]))
	case "take-over":
		w.takeOver(w.controller.Record())
	case "lose-bus":
		w.takeOver(Record{})
	case "back-up-bus":
		w.backup = clone(w.t, w.controller.Record())
	case "restore-bus":
		w.controller = New(clone(w.t, w.backup), 0, w.now)
	case "accept-loss":
		clear(w.acknowledged)
	case "wait":
		length, err := time.ParseDuration(name)
		require.NoError(w.t, err)
		for range length / tick {
			w.tick()
		}
	case "settle":
		w.settle()
	case "mark": // remembers who holds what
		w.settle()
		w.marked = map[string][]partitions.Partition{}
		for name, p := range w.processes {
			w.marked[name], p.raised = p.held(), 0
		}
		w.unharmed = w.controller.survey().Unhealthy == nil
	default:
		require.Fail(w.t, "unknown command", verb)
	}
}

func (w *world) intend(name string, goal v1alpha1.Goal, partner string) {
	intent := &w.cluster.Status.Intent
	intent.Revision++
	intent.Members = slices.DeleteFunc(intent.Members, func(m v1alpha1.MemberIntent) bool { return m.Name == name })
	if partner != "" {
		intent.Members = append(intent.Members, v1alpha1.MemberIntent{Name: name, Goal: goal, Partner: &v1alpha1.Partner{Name: partner}})
	} else if goal != "" {
		intent.Members = append(intent.Members, v1alpha1.MemberIntent{Name: name, Goal: goal})
	}
}

func (w *world) number(text string) int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	require.NoError(w.t, err)
	return int32(n)
}

func (w *world) partition(text string) (id partitions.Partition) {
	require.NoError(w.t, id.UnmarshalText([]byte(text)))
	return id
}

// expect takes a subject, a predicate, and perhaps text that the explanation must have.
func (w *world) expect(words []string) {
	words = append(words, "", "")
	subject, predicate, text := words[0], words[1], strings.TrimSpace(strings.Join(words[2:], " "))
	switch subject {
	case "healthy":
		require.Nil(w.t, w.controller.survey().Unhealthy)
		require.Equal(w.t, Tally{Whole: w.controller.Tally().Whole}, w.controller.Tally())
	case "unhealthy":
		require.Contains(w.t, fmt.Sprint(w.controller.survey().Unhealthy), strings.TrimSpace(predicate+" "+text))
	case "warning":
		require.Contains(w.t, fmt.Sprint(w.controller.survey().Warnings), strings.TrimSpace(predicate+" "+text))
	case "writable":
		before := maps.Clone(w.acknowledged)
		w.tick()
		for _, v := range w.controller.views {
			require.True(w.t, !v.led() || v.replicas() == 0 || len(w.acknowledged[v.id]) > len(before[v.id]), "%s takes no write", v.id)
		}
	case "unmoved": // all but those that are named
		for name, held := range w.marked {
			if !slices.Contains(words, name) {
				require.Equal(w.t, held, w.processes[name].held(), name)
			}
		}
	case "copying":
		copying := 0
		for _, v := range w.controller.views {
			copying += len(v.Joining)
		}
		require.EqualValues(w.t, w.number(predicate), copying)
	case "gate": // "open", or a reason
		swap := w.cluster.Status.Operation.Swap
		comparison := w.ask(wire.PartitionsQuestion{Call: wire.CallCompare, Member: swap.Source, Twin: swap.Twin}).Comparison
		if predicate == "open" {
			require.Empty(w.t, comparison.Blockers)
			require.NotEmpty(w.t, comparison.Evidence)
			require.Contains(w.t, fmt.Sprint(comparison.Evidence), text)
			return
		}
		require.NotEmpty(w.t, comparison.Blockers)
		require.Equal(w.t, predicate, comparison.Blockers[0].Reason, comparison.Blockers[0].Message)
		require.Contains(w.t, fmt.Sprint(comparison.Blockers), text)
	default:
		w.expectOf(w.processes[subject], predicate, text)
	}
}

func (w *world) expectOf(p *process, predicate, text string) {
	has := func(test func(*dataCopy) bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(p.copies)), test)
	}
	switch predicate {
	case "holds": // "nothing", "some", or "as" another did at the mark
		if other, as := strings.CutPrefix(text, "as "); as {
			require.NotEmpty(w.t, w.marked[other])
			require.Equal(w.t, w.marked[other], p.held())
		} else {
			require.Equal(w.t, text == "nothing", len(p.copies) == 0, "it holds %s", p.held())
		}
	case "leads":
		require.Equal(w.t, text != "nothing", has(func(c *dataCopy) bool { return p.leads(c.Partition, w.now) }))
	case "serves":
		require.Equal(w.t, text != "nothing", has(func(c *dataCopy) bool { return c.State.Active() }))
	case "has": // a partition in a state
		id, state, _ := strings.Cut(text, " ")
		require.Contains(w.t, p.copies, w.partition(id), "it holds %s", p.held())
		require.EqualValues(w.t, state, p.copies[w.partition(id)].State)
	case "never-rose":
		require.Zero(w.t, p.raised)
	case "routed", "unrouted":
		routing := w.controller.Routing()
		routed := slices.ContainsFunc(w.controller.views, func(v view) bool {
			return slices.ContainsFunc(routing.Replicas(v.id), func(peer partitions.Peer) bool { return peer.Name == p.name })
		})
		require.Equal(w.t, predicate == "routed", routed)
	case "proven", "unproven":
		doubt := w.ask(wire.PartitionsQuestion{Call: wire.CallProve, Member: p.name}).Proof.Doubt
		require.Equal(w.t, predicate == "proven", doubt == nil, "%v", doubt)
		require.Contains(w.t, fmt.Sprint(doubt), text)
	case "spared", "needed":
		absence := w.ask(wire.PartitionsQuestion{Call: wire.CallSpare, Member: p.name}).Absence
		require.Equal(w.t, predicate == "spared", absence.Doubt == nil && absence.SoleCopy == "", "%+v", absence)
		require.Contains(w.t, fmt.Sprint(absence.Doubt, absence.SoleCopy), text)
	default:
		require.Fail(w.t, "unknown expectation", predicate)
	}
}
