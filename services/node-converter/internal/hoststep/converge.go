package hoststep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// advance brings the node to a change's target. The kubelet is never pointed at
// a hub that is not proven, and a hub never goes before the kubelet is proven without it.
func (s *step) advance(ctx context.Context, c *change) error {
	if c.Tries > maxTries {
		return fail(hostwork.Interrupted, "the change was cut short %d times, by reboots or by its pod being killed", maxTries)
	}
	order, target := c.Order, c.Target
	if err := s.equip(ctx, target); err != nil {
		return err
	}
	if target.Redirect == nil {
		return s.goDirect(ctx, order, target.Hub)
	}
	if err := s.placeHub(ctx, order, target.Hub); err != nil {
		return err
	}
	if err := s.awaitHub(ctx, order, target.Hub); err != nil {
		return err
	}
	if err := s.pointKubelet(ctx, target.Redirect); err != nil {
		return err
	}
	return s.awaitTraffic(ctx, order, target)
}

// restore brings the node back to a setup that has worked. It asks nothing of the API server.
func (s *step) restore(ctx context.Context, order hostwork.Order, earlier setup) error {
	if earlier.Redirect == nil {
		return s.goDirect(ctx, order, earlier.Hub)
	}
	// Both before any wait for the hub, since a static pod needs a kubelet that runs.
	if err := errors.Join(s.pointKubelet(ctx, earlier.Redirect), s.placeHub(ctx, order, earlier.Hub)); err != nil {
		return err
	}
	return await(ctx, order.Patience(), order.Steady(), func() (string, error) {
		hubPID, err := s.checkHubRuns(earlier.Hub)
		if err != nil {
			return "", err
		}
		kubeletPID, err := s.checkKubelet(ctx, earlier.Redirect)
		return fmt.Sprint(hubPID, kubeletPID), err
	})
}

func (s *step) goDirect(ctx context.Context, order hostwork.Order, kept *hub) error {
	if err := s.pointKubelet(ctx, nil); err != nil {
		return err
	}
	err := await(ctx, order.Patience(), order.Steady(), func() (string, error) {
		pid, err := s.checkKubelet(ctx, nil)
		return fmt.Sprint(pid), err
	})
	if err != nil {
		return fail(hostwork.KubeletNotBack, "the kubelet did not come back without the hub: %v%s", err, s.lastWordsOfUnit(ctx, kubeletService))
	}
	return s.placeHub(ctx, order, kept)
}

// equip puts on the node all that the guard needs to go on alone, and arms it.
func (s *step) equip(ctx context.Context, target setup) error {
	if target.Hub != nil && target.Hub.Program != nil && s.journal.Change.Order.Action == hostwork.Convert {
		if err := s.installHubProgram(*target.Hub.Program); err != nil {
			return err
		}
	}
	if s.isGuard {
		return nil
	}
	return s.arm(ctx)
}

func (s *step) installHubProgram(p program) error {
	if s.holdsProgram(p) {
		return nil
	}
	if staged, _ := digest(os.Open(s.hubProgram)); staged != p.SHA256 {
		return fail(hostwork.Interrupted, "the change was cut short before the hub's program was on the node")
	}
	return s.install(s.hubProgram, p.Path)
}

func (s *step) install(source, name string) error {
	content, err := os.Open(source)
	if err != nil {
		return err
	}
	defer content.Close()
	return s.machine.Write(name, content, 0o755)
}

// placeHub makes h the only hub of ours, or leaves none if h is nil. It does not wait for h.
func (s *step) placeHub(ctx context.Context, order hostwork.Order, h *hub) error {
	if err := s.retireOtherLaunchers(ctx, order, h); err != nil || h == nil {
		return err
	}
	for _, f := range s.journal.Claims.Folders {
		if err := f.take(s.machine); err != nil {
			return err
		}
	}
	if err := s.put(h.Files...); err != nil || h.Launcher == hostwork.StaticPod {
		return err
	}
	if err := s.machine.Systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	if _, err := s.checkHubRuns(h); err == nil {
		return nil
	}
	s.log.Info().Msg("starting the hub")
	return s.machine.Systemctl(ctx, "restart", hubService)
}

func (s *step) retireOtherLaunchers(ctx context.Context, order hostwork.Order, h *hub) error {
	wanted := setup{Hub: h}.paths()
	stale := slices.DeleteFunc(slices.Clone(s.journal.Claims.Files), func(name string) bool {
		return slices.Contains(wanted, name) || name == dropInPath || within(name, programFolder)
	})
	hadService := slices.Contains(stale, path.Join(unitFolder, hubService))
	if hadService {
		if err := s.stop(ctx, hubService); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(stale) {
		if err := s.machine.Remove(name); err != nil {
			return err
		}
	}
	if hadService {
		if err := s.machine.Systemctl(ctx, "daemon-reload"); err != nil {
			return err
		}
	}
	var steady time.Duration
	if slices.ContainsFunc(stale, func(name string) bool { return path.Base(name) == hubPod+".yaml" }) {
		steady = order.Steady() // the kubelet may be about to start a container that it had already decided on
	}
	// A closed port would prove nothing: a hub opens none until it has its certificate.
	return await(ctx, max(order.Patience(), time.Minute), steady, func() (string, error) {
		running, err := s.hubProcesses()
		for _, process := range running {
			if h == nil || !strings.HasPrefix(process.Getenv(hubStampVariable), string(h.Launcher)) {
				return "", fmt.Errorf("the hub with process id %d has not stopped", process.PID)
			}
		}
		return "", err
	})
}

func (s *step) stop(ctx context.Context, service string) error {
	unit, err := s.machine.Unit(ctx, service)
	if err == nil && !unit.Idle {
		err = s.machine.Systemctl(ctx, "stop", service)
	}
	// One that had to be killed would stay listed. This fails for any other.
	_ = s.machine.Systemctl(ctx, "reset-failed", service)
	return err
}

// pointKubelet points the kubelet at the hub, or at the API server if r is nil.
// It restarts only a kubelet that was started otherwise, so never one twice.
func (s *step) pointKubelet(ctx context.Context, r *redirect) error {
	var err error
	if r == nil {
		err = s.machine.Remove(dropInPath)
	} else if err = s.noteRedirect(); err == nil {
		err = s.put(r.Kubeconfig, r.DropIn)
	}
	if err != nil {
		return err
	}
	// Always: systemd does not notice a drop-in in a new folder.
	if err := s.machine.Systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	if running, err := runningKubelet(ctx, s.machine); err == nil && running.follows(r) {
		return nil
	}
	s.log.Info().Bool("throughHub", r != nil).Msg("restarting the kubelet")
	_ = s.machine.Systemctl(ctx, "reset-failed", kubeletService) // one that kept crashing may have hit its start limit
	if err := s.machine.Systemctl(ctx, "restart", kubeletService); err != nil {
		return fail(hostwork.KubeletNotBack, "%v", err)
	}
	return nil
}

// noteRedirect records from when on containers may be given the hub's address.
func (s *step) noteRedirect() error {
	j := &s.journal
	if !j.RedirectedAt.IsZero() && j.BypassedAt.IsZero() {
		return nil
	}
	if j.Current.Hub == nil {
		j.RedirectedAt = nodeTime()
	}
	j.BypassedAt = time.Time{}
	return s.save()
}

// put writes the files that are not as they should be.
func (s *step) put(files ...file) (err error) {
	for _, f := range files {
		switch {
		case s.holds(f):
		case f.Link != "":
			err = s.machine.Link(f.Path, f.Link)
		default:
			err = s.machine.Write(f.Path, strings.NewReader(f.Content), 0o644)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", f.Path, err)
		}
	}
	return nil
}

func (s *step) holds(f file) bool {
	if f.Link != "" {
		return s.machine.ReadLink(f.Path) == f.Link
	}
	content, err := s.machine.Read(f.Path)
	return err == nil && string(content) == f.Content
}

func (s *step) holdsProgram(p program) bool {
	sum, err := digest(s.machine.Open(p.Path))
	return err == nil && sum == p.SHA256
}
