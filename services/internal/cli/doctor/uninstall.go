package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// BeforeUninstall lists what is in flight or depends on Handover, in all namespaces.
//
// Kubernetes holds all that an operation has changed, and without it nothing can be called
// safe. NATS has the operations that wait their turn, and the sizes that the guard holds back.
func (d *Doctor) BeforeUninstall(ctx context.Context) Report {
	var (
		clusters               []v1alpha1.DataCluster
		pods, webhooks, wishes []Finding
	)
	kube, connection := d.connectKube()
	onKube := []Finding{connection}
	if kube != nil {
		var err error
		if clusters, err = listClusters(ctx, kube, metav1.NamespaceAll); err != nil {
			onKube = append(onKube, unanswered("DataClusters", err, ""))
		} else {
			onKube = append(onKube, orNone(d.dependentClusters(clusters), "DataClusters", "none has marks to undo, or owns a size")...)
			wishes = d.checkWishes(ctx, kube, clusters)
		}
		onKube = append(onKube, heldYurtCluster(ctx, kube)...)
		pods, webhooks = append(markedPods(ctx, kube), gameServers(ctx, kube)...), leftWebhooks(ctx, kube)
	}
	onKube = slices.Concat(onKube, pods, webhooks)

	report := Report{Findings: slices.Concat(in("In flight", d.inFlight(ctx, clusters)), in("In Kubernetes", onKube), in("Held by the guard", wishes))}
	switch {
	case kube != nil && report.count(Failed) > 0:
		report.Verdict = "it is not safe to uninstall now: deal with what failed, and check again"
	case kube == nil || anySkipped(onKube):
		report.Verdict = "whether it is safe to uninstall is unknown: check again as a user who can read the whole cluster"
	case anySkipped(wishes):
		report.Verdict = "whether it is safe to uninstall is unknown: check again as a NATS user who can read the facts, such as admin"
	default:
		report.OK, report.Verdict = true, "It is safe to uninstall. The CRDs, DataClusters, StatefulSets and volumes stay."
	}
	return report
}

func anySkipped(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Outcome == Skipped })
}

func orNone(findings []Finding, check, message string) []Finding {
	if len(findings) == 0 {
		return []Finding{passed(check, message)}
	}
	return findings
}

func (d *Doctor) inFlight(ctx context.Context, clusters []v1alpha1.DataCluster) (findings []Finding) {
	listed := map[string]bool{}
	add := func(namespace, id, message string, cancellable bool) {
		name := "operation " + namespace + "/" + id
		remedy := fmt.Sprintf("wait for it with '%s watch %s -n %s'", d.Command, id, namespace)
		if cancellable {
			remedy += fmt.Sprintf(", or undo it with '%s cancel %s -n %s'", d.Command, id, namespace)
		}
		if !listed[name] {
			listed[name], findings = true, append(findings, failed(name, message, remedy))
		}
	}
	for _, cluster := range clusters {
		if op := cluster.Status.Operation; op.Active() {
			message := op.Verb + " " + op.Target + " has not ended"
			if op.Phase == v1alpha1.PhaseCommitted {
				message += ", and is past its point of no return"
			}
			add(cluster.Namespace, op.ID, message, op.Phase == v1alpha1.PhaseRunning)
		}
	}
	recorded, err := d.recordedOperations(ctx)
	if err != nil {
		return append(findings, skipped("operations that wait their turn", err.Error()))
	}
	for _, op := range recorded {
		if !op.Ended() && !op.DryRun() {
			add(op.Namespace, op.ID, fmt.Sprintf("%s %s has not ended: %s", op.Verb, op.Target, op.Message),
				op.Verb != events.VerbCancel && !op.Did(events.StepPointOfNoReturn, ""))
		}
	}
	return orNone(findings, "operations", "none")
}

func (d *Doctor) recordedOperations(ctx context.Context) ([]*events.Operation, error) {
	if d.NATS == nil {
		return nil, d.NATSError
	}
	records, err := events.NewClient(d.NATS)
	if err != nil {
		return nil, err
	}
	return records.List(ctx, events.Any)
}

func (d *Doctor) dependentClusters(clusters []v1alpha1.DataCluster) (findings []Finding) {
	for _, cluster := range clusters {
		name := "DataCluster " + cluster.Namespace + "/" + cluster.Name
		var inTransit []string
		for _, m := range cluster.Status.Intent.Members {
			if m.Evacuation == "" {
				inTransit = append(inTransit, fmt.Sprintf("%s (%s)", m.Name, m.Goal))
				continue
			}
			remedy := fmt.Sprintf("readmit it with '%s restore %s -n %s'", d.Command, m.Name, cluster.Namespace)
			if m.Evacuation == v1alpha1.EvacuatedByAnnotation {
				remedy = "remove the blacklist annotation from its pod"
			}
			findings = append(findings, failed(name, m.Name+" is evacuated, and would stay excluded from the data system", remedy))
		}
		if len(inTransit) > 0 {
			findings = append(findings, failed(name, "members are on their way to a goal: "+some(inTransit), "let the operation end"))
		}
		if slices.Contains(cluster.Finalizers, v1alpha1.MarksFinalizer) {
			findings = append(findings, failed(name, "its finalizer "+v1alpha1.MarksFinalizer+" would block deleting it, and its namespace",
				"Handover removes it once no member is leaving or evacuated"))
		}
		if cluster.Spec.Replicas != nil {
			findings = append(findings, failed(name,
				fmt.Sprintf("spec.replicas owns the size (%d); without Handover, the next apply of StatefulSet %s resizes it with no handover", *cluster.Spec.Replicas, cluster.Spec.StatefulSet),
				fmt.Sprintf("put %d into the StatefulSet's own manifest, then remove spec.replicas and any autoscaler that writes it", *cluster.Spec.Replicas)))
		}
	}
	return findings
}

// markedPods looks at all pods, because one whose DataCluster was deleted by force keeps its marks.
func markedPods(ctx context.Context, kube client.Reader) (findings []Finding) {
	const check, pageSize = "pods", 500
	for page := ""; ; {
		var pods metav1.PartialObjectMetadataList
		pods.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		if err := kube.List(ctx, &pods, client.Limit(pageSize), client.Continue(page)); err != nil {
			return append(findings, unanswered(check, err, ""))
		}
		for _, pod := range pods.Items {
			name := "pod " + pod.Namespace + "/" + pod.Name
			switch blacklisted := pod.Annotations[v1alpha1.BlacklistAnnotation] == "true"; {
			case pod.Annotations[v1alpha1.SyncedAnnotation] == "true", blacklisted && pod.Annotations[v1alpha1.OperationAnnotation] != "":
				findings = append(findings, failed(name, "is marked as excluded from its data system",
					"let its operation end, or restore it; if its DataCluster is gone, readmit it in the data system and remove its handover.dev annotations"))
			case blacklisted:
				findings = append(findings, warning(name, "asks to be evacuated, which nothing will do", "remove its annotation "+v1alpha1.BlacklistAnnotation))
			}
		}
		if page = pods.Continue; page == "" {
			return orNone(findings, check, "none is marked")
		}
	}
}

// leftWebhooks only warns, since every installation has them.
func leftWebhooks(ctx context.Context, kube client.Reader) (findings []Finding) {
	const check = "webhooks"
	for _, hook := range []struct{ kind, refuses string }{
		{"MutatingWebhookConfiguration", "changes to managed StatefulSets; once it is gone, nothing guards their size"},
		{"ValidatingWebhookConfiguration", "evictions where there is a budget, a DataCluster or a game server; once it is gone, only PodDisruptionBudgets hold them"},
	} {
		kind := hook.kind
		var configurations metav1.PartialObjectMetadataList
		configurations.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := kube.List(ctx, &configurations, ours); err != nil {
			return append(findings, unanswered(check, err, ""))
		}
		for _, configuration := range configurations.Items {
			remedy := fmt.Sprintf("kubectl delete %s %s", strings.ToLower(kind), configuration.Name)
			if release := configuration.Annotations["meta.helm.sh/release-name"]; release != "" {
				remedy = fmt.Sprintf("'helm uninstall %s' removes it; otherwise: %s", release, remedy)
			}
			harm := "refuses " + hook.refuses
			if strings.HasSuffix(configuration.Name, "-replacements") {
				harm = "lingers, though it refuses nothing"
			}
			findings = append(findings, warning(kind+" "+configuration.Name, "must go with Handover, or it "+harm, remedy))
		}
	}
	return orNone(findings, check, "none")
}
