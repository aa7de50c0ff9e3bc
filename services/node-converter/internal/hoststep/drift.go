package hoststep

import (
	"context"
	"slices"
	"time"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// A hub or a kubelet that is just starting again is not drift.
const driftGrace = 5 * time.Second

func (s *step) withDrift(ctx context.Context, report hostwork.Report) hostwork.Report {
	current := s.journal.Current
	if s.journal.Change != nil || current.Hub == nil {
		return report
	}
	note := func(drift string) { report.Drift = append(report.Drift, drift) }
	noteFile := func(name string, intact bool) {
		if !s.machine.Exists(name) {
			note(name + " is missing")
		} else if !intact {
			note(name + " was changed")
		}
	}
	files := current.Hub.Files
	if r := current.Redirect; r != nil {
		files = slices.Concat(files, []file{r.Kubeconfig, r.DropIn})
		if now, err := findLayout(ctx, s.machine, s.journal.KubeadmConfPath); err != nil {
			note(err.Error())
		} else if now.command != r.Command {
			note("the kubelet's own command has changed, and Handover's drop-in still repeats the old one")
		}
	}
	for _, f := range files {
		noteFile(f.Path, s.holds(f))
	}
	if p := current.Hub.Program; p != nil {
		noteFile(p.Path, s.holdsProgram(*p))
	}

	err := await(ctx, driftGrace, 0, func() (string, error) {
		if _, err := s.checkHub(ctx, current.Hub); err != nil || current.Redirect == nil {
			return "", err
		}
		if _, err := s.checkKubelet(ctx, current.Redirect); err != nil {
			return "", err
		}
		return "", s.checkTraffic(ctx, current.Hub)
	})
	if err != nil && !slices.Contains(report.Drift, err.Error()) {
		note(err.Error())
	}
	return report
}
