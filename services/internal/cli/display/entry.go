package display

import (
	"fmt"
	"strings"

	"github.com/handover-dev/handover/events"
)

// entry is an event in safe words, which each view lays out in its own way.
type entry struct {
	headline string
	details  []detail
}

type detail struct{ label, text string }

const (
	labelCause   = "cause:"
	labelWarning = "warning:"
	labelBlocker = "blocker:"
	labelRemedy  = "way out:"
)

func entryOf(p events.Progress) entry {
	e := entry{headline: p.Message}
	if p.Kind == events.Accepted {
		e.headline = p.Operation + ": " + p.Message
	}
	if p.Step != nil && p.Step.Name == events.StepMoving && p.Step.Moved != nil && !strings.Contains(p.Message, "%") {
		e.headline += fmt.Sprintf(" (%d%%)", p.Step.Moved.Percent())
	}
	if p.Plan != nil {
		if len(p.Plan.Steps) > 0 && p.Plan.Steps[0] == p.Message {
			e.headline = "the plan:"
		}
		e.addPlan(p.Plan)
	}
	if b := p.Blocker; b != nil {
		// The message may hold the whole blocker, only its cause, or neither.
		if e.headline = strings.Replace(e.headline, b.String(), b.Message, 1); strings.Contains(e.headline, b.Message) {
			e.headline += ruleOf(*b)
		} else {
			e.add(labelCause, b.Message+ruleOf(*b))
		}
		e.add(labelRemedy, b.Remedy)
	}
	e.headline = Safe(e.headline)
	return e
}

func (e *entry) addPlan(plan *events.Plan) {
	for i, step := range plan.Steps {
		e.add(fmt.Sprintf("%d.", i+1), step)
	}
	for _, pod := range plan.Pods {
		e.add(Safe(pod.Node)+":", fmt.Sprintf("%s/%s %s", pod.Namespace, pod.Name, pod.Message))
	}
	for _, warning := range plan.Warnings {
		e.add(labelWarning, warning)
	}
	for _, b := range plan.Blockers {
		e.add(labelBlocker, b.Message+ruleOf(b))
		e.add(labelRemedy, b.Remedy)
	}
}

func (e *entry) add(label, text string) {
	if text != "" {
		e.details = append(e.details, detail{label, Safe(text)})
	}
}

func ruleOf(b events.Blocker) string {
	if b.Rule == "" {
		return ""
	}
	return " (rule " + string(b.Rule) + ")"
}
