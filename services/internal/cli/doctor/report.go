package doctor

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"charm.land/lipgloss/v2"

	"github.com/handover-dev/handover/services/internal/cli/display"
	"github.com/handover-dev/handover/services/internal/words"
)

// Outcome is how a check came out.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "ok"
	Warning Outcome = "warning" // worth mending, but stops nothing
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped" // could not be checked by this user
)

// Finding is the result of one check.
type Finding struct {
	Section string   `json:"section"`
	Check   string   `json:"check"`
	Outcome Outcome  `json:"outcome"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
	Remedy  string   `json:"remedy,omitempty"`
}

func passed(check, message string) Finding {
	return Finding{Check: check, Outcome: Passed, Message: message}
}

func warning(check, message, remedy string) Finding {
	return Finding{Check: check, Outcome: Warning, Message: message, Remedy: remedy}
}

func failed(check, message, remedy string) Finding {
	return Finding{Check: check, Outcome: Failed, Message: message, Remedy: remedy}
}

func skipped(check, why string) Finding {
	return Finding{Check: check, Outcome: Skipped, Message: why}
}

func in(section string, findings []Finding) []Finding {
	findings = slices.Clone(findings)
	for i := range findings {
		findings[i].Section = section
	}
	return findings
}

// Report is all that was found.
type Report struct {
	OK       bool      `json:"ok"`
	Verdict  string    `json:"verdict"`
	Findings []Finding `json:"findings"`
}

// Err is the verdict, if that is not good.
func (r Report) Err() error {
	if r.OK {
		return nil
	}
	return errors.New(r.Verdict)
}

func (r Report) count(outcome Outcome) (n int) {
	for _, f := range r.Findings {
		if f.Outcome == outcome {
			n++
		}
	}
	return n
}

func (r Report) tally() string {
	return fmt.Sprintf("%d ok, %s, %d failed, %d skipped", r.count(Passed), words.Count(r.count(Warning), "warning"), r.count(Failed), r.count(Skipped))
}

var styles = map[Outcome]lipgloss.Style{Passed: display.Good, Warning: display.Wary, Failed: display.Bad.Bold(true), Skipped: display.Faint}

// Print writes the findings for people, wrapped to the width unless that is 0. A bad verdict is left to [Report.Err].
func (r Report) Print(out io.Writer, width int) {
	const indent = "           "
	for i, f := range r.Findings {
		if i == 0 || f.Section != r.Findings[i-1].Section {
			fmt.Fprintln(out, display.Bold.Render(f.Section))
		}
		outcome := "  " + styles[f.Outcome].Render(fmt.Sprintf("%-7s", f.Outcome)) + "  "
		fmt.Fprintln(out, display.Hang(outcome, display.Safe(f.Check+": "+f.Message), width))
		for _, detail := range f.Details {
			fmt.Fprintln(out, display.Hang(indent+"  ", display.Safe(detail), width))
		}
		if f.Remedy != "" {
			fmt.Fprintln(out, display.Hang(indent+display.Bold.Render("way out:")+" ", display.Safe(f.Remedy), width))
		}
		if i == len(r.Findings)-1 || f.Section != r.Findings[i+1].Section {
			fmt.Fprintln(out)
		}
	}
	if r.OK {
		fmt.Fprintln(out, r.Verdict)
	}
}

// some lists the first few of many.
func some(items []string) string { return words.First(6, items) }
