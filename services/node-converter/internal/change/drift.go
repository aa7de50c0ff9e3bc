package change

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// check has the host compare itself with its journal. A check that cannot run is not repeated before the next is due.
func (v *view) check() decision {
	step := "check/" + v.record.Revision + "/" + yurt.Boot(v.node)
	switch {
	case v.job == nil && (v.crowded || v.refusal != nil):
		return decision{again: 5 * poll}
	case v.job == nil:
		return decision{run: &work{step: step, order: spec.Order(v.config, hostwork.Inspect, "", v.node, "")}}
	case stepOf(v.job) != step || v.job.DeletionTimestamp != nil:
		return decision{clear: v.job.DeletionTimestamp == nil, again: poll}
	}
	end := outcomeOf(v)
	if end.report == nil && end.failure == nil {
		return decision{clear: end.lost, again: poll}
	}
	v.record.Checked = yurt.Boot(v.node)
	if end.report == nil {
		return v.note(nil, &kube.Event{Warning: true, Reason: "NotChecked", Message: "it could not be checked for drift: " + end.failure.Message})
	}
	drift := end.report.Drift
	if end.report.Outcome != hostwork.Done {
		drift = append(drift, end.report.Message)
	} else if end.report.State != hostwork.Converted {
		drift = append(drift, "its journal says that it is "+string(end.report.State))
	}
	if len(drift) == 0 {
		return v.note(nil, nil)
	}
	trouble := &yurt.Trouble{State: yurt.Drifted, Revision: v.record.Revision, Blocker: events.Blocker{
		Reason: "Drifted", Message: kube.Shorten(strings.Join(drift, "; "), maxMessage), Remedy: yurt.Retry(v.node.Name, v.record.Goal),
	}}
	v.record.Revision = ""
	return v.note(trouble, &kube.Event{Warning: true, Reason: "Drifted", Message: trouble.String()})
}

// Recheck edits a node so that its trouble is forgotten, and it is checked or repaired.
func Recheck(node *corev1.Node) {
	r := yurt.RecordOf(node)
	if r != nil && r.Later() {
		return
	}
	if r != nil && r.Change == nil {
		if r.Checked = ""; node.Labels[v1alpha1.EdgeWorkerLabel] != yurt.Label(r.Role) {
			r.Revision = ""
		}
	}
	yurt.Note(node, r, nil)
}
