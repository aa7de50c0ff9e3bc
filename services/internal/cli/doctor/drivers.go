package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/words"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const surveysAtOnce = 8

func (d *Doctor) checkDrivers(ctx context.Context, kube client.Reader, asker *bus.Conn) (findings []Finding) {
	namespace := metav1.NamespaceAll
	if d.OnlyNamespace {
		namespace = d.Namespace
	}
	clusters, err := listClusters(ctx, kube, namespace)
	if apierrors.IsForbidden(err) && !d.OnlyNamespace {
		findings = []Finding{skipped("other namespaces", "you may not list DataClusters in all namespaces")}
		clusters, err = listClusters(ctx, kube, d.Namespace)
	}
	if err != nil {
		return append(findings, unanswered("DataClusters", err, ""))
	}
	if len(clusters) == 0 {
		return append(findings, passed("DataClusters", "there are none"))
	}

	each := make([][]Finding, len(clusters))
	var surveys errgroup.Group
	surveys.SetLimit(surveysAtOnce)
	for i := range clusters {
		surveys.Go(func() error {
			each[i] = checkDriver(ctx, asker, &clusters[i])
			return nil
		})
	}
	_ = surveys.Wait() // What goes wrong is a finding.
	return append(findings, slices.Concat(each...)...)
}

func checkDriver(ctx context.Context, asker *bus.Conn, cluster *v1alpha1.DataCluster) []Finding {
	name := fmt.Sprintf("%s/%s (%s)", cluster.Namespace, cluster.Name, cluster.Spec.Driver.Name())
	if asker == nil {
		return judgeStatus(name, cluster, "there is no connection to NATS")
	}
	answer, err := wire.Check.Ask(ctx, asker, wire.CheckQuestion{Cluster: wire.Ref(cluster)})
	switch {
	case errors.Is(err, events.ErrDenied):
		return judgeStatus(name, cluster, "this NATS user may not ask the driver")
	case errors.Is(err, bus.ErrNoResponders):
		return judgeStatus(name, cluster, "no "+wire.Syncer+" answers")
	case err != nil:
		return append([]Finding{failed(name, err.Error(), "see the log of the "+wire.Syncer)}, judgeStatus(name, cluster, "the driver gave no answer")...)
	}
	findings := []Finding{judgeSurvey(name, answer.Survey)}
	// The planner knows of trouble that no driver sees, such as two DataClusters on one StatefulSet.
	if stalled := stall(cluster); stalled != nil && findings[0].Outcome != Failed {
		findings = append(findings, failed(name, "stalled: "+stalled.Message, ""))
	}
	return append(findings, warnings(name, answer.Survey.Warnings, answer.Warnings, cluster.Status.Warnings)...)
}

func judgeSurvey(name string, survey wire.Survey) Finding {
	var finding Finding
	switch {
	case survey.Fault != nil:
		return failed(name, survey.Fault.Message, survey.Fault.Remedy)
	case survey.Unreachable != nil:
		return failed(name, survey.Unreachable.Message, survey.Unreachable.Remedy)
	case survey.Unhealthy != nil:
		finding = warning(name, words.Count(len(survey.Members), "member")+", not healthy: "+survey.Unhealthy.Message, survey.Unhealthy.Remedy)
	default:
		finding = passed(name, words.Count(len(survey.Members), "member")+", healthy")
	}
	for _, m := range survey.Members {
		traits := []string{fmt.Sprintf("%d %s", m.Holds, survey.Unit), m.Role, m.Address}
		if m.Excluded {
			traits = append(traits, "excluded")
		}
		if m.Down {
			traits = append(traits, "down")
		}
		finding.Details = append(finding.Details, describeMember(m.Name, traits...))
	}
	return finding
}

// judgeStatus stands in for a survey with what the planner last wrote down.
func judgeStatus(name string, cluster *v1alpha1.DataCluster, why string) []Finding {
	finding := skipped(name, why+", and the status reports nothing yet")
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		finding.Message = fmt.Sprintf("%s; the status says Ready=%s: %s", why, ready.Status, ready.Message)
	}
	if stalled := stall(cluster); stalled != nil {
		finding = failed(name, why+"; the status says stalled: "+stalled.Message, "")
	}
	for _, m := range cluster.Status.Members {
		finding.Details = append(finding.Details, describeMember(m.Name, m.Holds, m.Role, m.State))
	}
	return append([]Finding{finding}, warnings(name, cluster.Status.Warnings)...)
}

func stall(cluster *v1alpha1.DataCluster) *metav1.Condition {
	if stalled := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil && stalled.Status == metav1.ConditionTrue {
		return stalled
	}
	return nil
}

func describeMember(name string, traits ...string) string {
	return name + ": " + strings.Join(slices.DeleteFunc(traits, func(trait string) bool { return trait == "" }), ", ")
}

func warnings(name string, lists ...[]string) (findings []Finding) {
	for _, text := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...)))) {
		findings = append(findings, warning(name, text, ""))
	}
	return findings
}
