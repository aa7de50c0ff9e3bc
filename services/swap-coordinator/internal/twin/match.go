package twin

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// describe says who the outgoing member is, and what of that can no longer be found out.
func describe(cluster *v1alpha1.DataCluster, source live.Member) (answer wire.MatchAnswer) {
	if source.Pod == nil {
		answer.Identity.LogicalID = roster.HeldBy(cluster, source.Name)
		answer.Warnings = []string{"pod " + source.Name + " does not exist, so its zone and its capacity are unknown, and are not kept to"}
		return answer
	}
	var err error
	if answer.Identity, err = roster.Identify(cluster, source.Pod, source.Node); err != nil {
		answer.Refusal = unreadable(err)
	}
	if source.Node != nil {
		answer.Node, answer.NodeZone = source.Node.Name, source.Node.Labels[corev1.LabelTopologyZone]
	} else if answer.Identity.Zone == "" {
		answer.Warnings = []string{"pod " + source.Name + " has no node, so its zone is unknown, and is not kept to"}
	}
	return answer
}

// match holds a twin against the outgoing member.
func match(cluster *v1alpha1.DataCluster, source, twin live.Member) wire.MatchAnswer {
	answer := describe(cluster, source)
	if answer.Refusal != nil {
		return answer
	}
	if twin.Pod == nil {
		answer.Wait = missing(twin.Name)
		return answer
	}
	got, err := roster.Identify(cluster, twin.Pod, twin.Node)
	if err != nil {
		answer.Refusal = unreadable(err)
		return answer
	}
	if source.Pod == nil {
		answer.Identity.Capacity = got.Capacity
	}
	if source.Node == nil {
		answer.Identity.Zone = cmp.Or(answer.Identity.Zone, got.Zone)
	}
	if twin.Node == nil && got.Zone == "" {
		got.Zone = answer.Identity.Zone // All else can be refused at once.
		answer.Wait = &events.Blocker{
			Reason: "TwinPending", Message: "pod " + twin.Name + " has no node yet, so its zone is unknown",
			Remedy: "if that lasts, see why with: kubectl describe pod " + twin.Name + " -n " + cluster.Namespace,
		}
	}
	answer.Refusal = mismatch(source.Name, answer.Identity, twin.Name, got)
	return answer
}

// mismatch names every difference, or returns nil.
func mismatch(source string, want v1alpha1.Identity, twin string, got v1alpha1.Identity) *events.Blocker {
	var differences, keys []string
	for _, part := range []struct{ name, key, want, got string }{
		{"logical id", v1alpha1.LogicalIDKey, want.LogicalID, got.LogicalID},
		{"fault zone", v1alpha1.ZoneKey + " or its node", want.Zone, got.Zone},
		{"capacity", v1alpha1.CapacityAnnotation, want.Capacity, got.Capacity},
	} {
		if part.want != part.got {
			differences = append(differences, fmt.Sprintf("its %s is %s, not %s", part.name, cmp.Or(part.got, "unset"), cmp.Or(part.want, "unset")))
			keys = append(keys, part.key)
		}
	}
	if len(differences) == 0 {
		return nil
	}
	return &events.Blocker{
		Reason: "TwinMismatch", Message: fmt.Sprintf("%s is no twin of %s: %s", twin, source, strings.Join(differences, "; ")),
		Remedy: fmt.Sprintf("correct its %s or, to move the data to members that differ, use: handover evacuate %s", strings.Join(keys, ", "), source),
	}
}

func unreadable(err error) *events.Blocker {
	return &events.Blocker{Reason: "InvalidIdentity", Message: err.Error(), Remedy: "correct that annotation"}
}

func missing(twin string) *events.Blocker {
	return &events.Blocker{Reason: "TwinDown", Message: "pod " + twin + " does not exist, or is terminating", Remedy: "bring it back, or cancel the operation"}
}
