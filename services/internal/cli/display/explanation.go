package display

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/explain"
)

// CommandLine words the command that applies a verb to an operation.
type CommandLine func(verb, namespace, id string) string

// Explanation lays an explanation out for the width. Width 0 does not wrap.
func Explanation(e explain.Explanation, width int, command CommandLine) string {
	s := sheet{text: &strings.Builder{}, width: width}
	s.operation(e)
	if !events.Kind(e.State).Ends() {
		s.gap()
		s.field(Faint, "watch:", command("watch", e.Namespace, e.ID))
		if !e.PastPointOfNoReturn {
			s.field(Faint, "cancel:", command("cancel", e.Namespace, e.ID))
		}
	}
	return s.text.String()
}

// sheet is text that is being written, and the margin of its next lines.
type sheet struct {
	text   *strings.Builder
	width  int
	margin string
}

func (s sheet) in() sheet {
	s.margin += "  "
	return s
}

func (s sheet) gap() { s.text.WriteString("\n") }

func (s sheet) line(prefix, text string) {
	s.text.WriteString(Hang(s.margin+prefix, Safe(text), s.width) + "\n")
}

func (s sheet) field(style lipgloss.Style, label, text string) {
	if text != "" {
		s.line(style.Render(fmt.Sprintf("%-10s", label))+" ", text)
	}
}

func (s sheet) heading(text string) {
	s.gap()
	s.text.WriteString(s.margin + Bold.Render(text) + "\n")
}

func (s sheet) operation(e explain.Explanation) {
	s.line(Bold.Render(Safe(e.ID)+":")+" ", e.Request)
	s = s.in()
	s.standing(e)
	if len(e.Pods) > 0 {
		s.heading("The plan for each pod")
		for _, pod := range e.Pods {
			s.in().line("", fmt.Sprintf("%s: %s/%s %s", pod.Node, pod.Namespace, pod.Name, pod.Message))
		}
	}
	if len(e.Irreversible) > 0 {
		s.heading("Irreversible steps")
		s.in().acts(e.Irreversible)
	}
	if len(e.Children)+len(e.Missing) > 0 {
		s.heading("Operations that it started")
		s.in().children(e)
	}
}

func (s sheet) standing(e explain.Explanation) {
	asked := stamp(e.Started) + ", in namespace " + e.Namespace
	if e.Source != "" {
		asked += ", by " + e.Source
	}
	s.field(Faint, "asked:", asked)
	s.field(Faint, "part of:", e.Parent)

	style, state := Bad, "at "+stamp(e.Since)
	switch e.State {
	case explain.Running:
		style, state = busy, "last heard of at "+stamp(e.Since)
	case explain.State(events.Waiting):
		style, state = Wary, "since "+stamp(e.Since)
	case explain.State(events.Succeeded):
		style = Good
	}
	if len(e.Blockers) == 0 || !strings.Contains(e.Message, e.Blockers[0].Message) {
		state += ": " + e.Message
	}
	s.field(style.Bold(true), Safe(string(e.State))+":", state)
	for _, b := range e.Blockers {
		s.field(Bad, labelCause, b.Message+ruleOf(b))
		s.field(Faint, "reason:", b.Reason)
		s.field(Bold, labelRemedy, b.Remedy)
	}
	for _, move := range e.Moves {
		s.field(Faint, "moved:", fmt.Sprintf("%s, %s (%d%%)", move.Member, move.Movement, move.Percent()))
	}
}

// acts gives each proof in full once, however many steps rest on it.
func (s sheet) acts(acts []explain.Act) {
	told := map[int]bool{}
	for _, act := range acts {
		s.line(Faint.Render(clock(act.Time))+"  ", act.Message)
		below := s
		below.margin += strings.Repeat(" ", len(time.TimeOnly)+2)
		if permit := act.Permit; permit != nil && !told[permit.Number] {
			told[permit.Number] = true
			below.field(Faint, "permit:", clock(permit.Time)+", "+permit.Message)
		}
		switch proof := act.Proof; {
		case len(act.Evidence) > 0:
			below.evidence(act.Evidence)
		case proof != nil && told[proof.Number]:
			below.field(Faint, "proof:", "that of "+clock(proof.Time)+", above")
		case proof != nil:
			told[proof.Number] = true
			below.field(Faint, "proof:", clock(proof.Time)+", "+proof.Message)
			below.evidence(proof.Evidence)
		case act.Step != events.StepPointOfNoReturn: // That of a growth needs none.
			below.field(Wary, "proof:", "none is in this record")
		}
	}
}

func (s sheet) evidence(observations []string) {
	for _, observation := range observations {
		s.field(Faint, "evidence:", observation)
	}
}

// children gives one line to each that has nothing to explain.
func (s sheet) children(e explain.Explanation) {
	for _, child := range e.Children {
		if child.State == explain.State(events.Succeeded) && len(child.Irreversible)+len(child.Children) == 0 {
			s.line(Bold.Render(Safe(child.ID)+":")+" ", child.Request+": succeeded")
		} else {
			s.operation(child)
		}
	}
	for _, id := range e.Missing {
		s.line(Bold.Render(Safe(id)+":")+" ", "has no record that you can read: it may not have begun, or have expired")
	}
}

func stamp(t time.Time) string { return t.Local().Format(time.RFC3339) }
func clock(t time.Time) string { return t.Local().Format(time.TimeOnly) }
