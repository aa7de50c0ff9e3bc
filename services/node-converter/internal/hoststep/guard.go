package hoststep

import (
	"context"
	"errors"
	"slices"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// The guard keeps the rule ComeBackOrRollBack when the Job cannot. It is a copy
// of this program, run by systemd for as long as a change lasts, and at each boot
// until it has ended. It waits for the lock, which the Job loses only by ending.
var guardFiles = service(guardService, notice+`[Unit]
Description=Finish Handover's change of this node, or roll it back
After=`+kubeletService+`
StartLimitIntervalSec=0

[Service]
ExecStart=`+guardProgram+" "+hostwork.Command+` guard
Restart=on-failure
RestartSec=10

[Install]
WantedBy=multi-user.target
`)

var guardPaths = []string{guardProgram, guardFiles[0].Path, guardFiles[1].Path}

func (s *step) arm(ctx context.Context) error {
	if err := s.install(s.ownProgram, guardProgram); err != nil {
		return err
	}
	if err := s.put(guardFiles...); err != nil {
		return err
	}
	if err := s.machine.Systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	if err := s.machine.Systemctl(ctx, "restart", guardService); err != nil {
		return err
	}
	// systemd reports success for a program that it then fails to run, as from a noexec mount.
	return await(ctx, guardStart, guardSteady, func() (string, error) {
		unit, err := s.machine.Unit(ctx, guardService)
		if _, runs := s.machine.Process(unit.PID); err == nil && !runs {
			err = errors.New(guardService + " does not run, so the node could not roll itself back" + s.lastWordsOfUnit(ctx, guardService))
		}
		return "", err
	})
}

func (s *step) disarm(ctx context.Context) error {
	armed := slices.ContainsFunc(guardPaths, s.machine.Exists)
	if armed && !s.isGuard {
		if err := s.stop(ctx, guardService); err != nil {
			return err
		}
	}
	for _, f := range slices.Backward(guardFiles) {
		if err := s.machine.Remove(f.Path); err != nil {
			return err
		}
	}
	if armed {
		if err := s.machine.Systemctl(ctx, "daemon-reload"); err != nil {
			return err
		}
	}
	return s.machine.Remove(guardProgram)
}

// guard ends whatever change the Job has left. After an error, systemd runs it again.
func (s *step) guard(ctx context.Context) error {
	s.isGuard = true
	release, err := s.machine.Lock(ctx, kubeletFolder)
	if err != nil {
		return err
	}
	defer release()
	if s.journal, err = readJournal(s.machine); err != nil {
		return err
	}
	if s.journal.Change == nil {
		return s.tidy(ctx)
	}
	s.log.Info().Msg("the Job has gone, so the node goes on alone")
	report, err := s.settle(ctx)
	if err == nil && report.Outcome == hostwork.Stuck {
		return errors.New(report.Message)
	}
	return err
}
