package hoststep

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

const (
	pollInterval = 250 * time.Millisecond
	guardStart   = 10 * time.Second
	guardSteady  = pollInterval
	// A hub that keeps exiting is not given the rest of the patience, which an upgrading node would spend cut off.
	maxHubExits = 3
)

// hopeless marks an error that more waiting will not cure.
type hopeless struct{ error }

// await waits until check has passed for all of steady, and named the same processes throughout.
func await(ctx context.Context, patience, steady time.Duration, check func() (processes string, err error)) error {
	deadline := time.Now().Add(patience + steady)
	var since time.Time
	var before string
	for {
		processes, err := check()
		switch {
		case err != nil:
			since = time.Time{}
		case since.IsZero() || processes != before:
			since, before = time.Now(), processes
		}
		if err == nil && time.Since(since) >= steady {
			return nil
		}
		if _, final := errors.AsType[hopeless](err); final || time.Now().After(deadline) {
			if err == nil {
				err = fmt.Errorf("it did not stay up for %s", steady)
			}
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// awaitHub waits until the hub is ready and reaches the API server.
func (s *step) awaitHub(ctx context.Context, order hostwork.Order, h *hub) error {
	keepsExiting := s.countExits(ctx, h)
	err := await(ctx, order.Patience(), 0, func() (string, error) {
		_, err := s.checkHub(ctx, h)
		if err == nil {
			_, err = nodeIsReady(ctx, s.machine, nil, h.ProxyURL, order.Node)
		}
		return "", keepsExiting(err)
	})
	if err == nil {
		return nil
	}
	if _, exited := errors.AsType[hopeless](err); !exited && !s.machine.Listens(ctx, h.Listeners[0]) {
		if request := pendingRequest(ctx, s.machine, order.Node); request != "" {
			return fail(hostwork.CertificatePending, "the hub waited %s for CertificateSigningRequest %s to be approved and signed", order.Patience(), request)
		}
	}
	return fail(hostwork.HubNotReady, "the hub did not become ready: %v%s", err, s.lastWordsOfHub(ctx, h))
}

// awaitTraffic waits for the proof of a conversion. The kubelet's /healthz and
// the Node's Ready are not one: both stay good for a minute behind a dead hub.
func (s *step) awaitTraffic(ctx context.Context, order hostwork.Order, target setup) error {
	keepsExiting := s.countExits(ctx, target.Hub)
	var kubeletFailed bool
	err := await(ctx, order.Patience(), order.Steady(), func() (string, error) {
		kubeletPID, err := s.checkKubelet(ctx, target.Redirect)
		if kubeletFailed = err != nil; kubeletFailed {
			return "", err
		}
		hubPID, err := s.checkHub(ctx, target.Hub)
		if err == nil {
			err = s.checkTraffic(ctx, target.Hub)
		}
		if err != nil {
			return "", keepsExiting(err)
		}
		ready, err := nodeIsReady(ctx, s.machine, nil, target.Hub.ProxyURL, order.Node)
		if err == nil && !ready {
			err = errors.New("the Node is not Ready")
		}
		return fmt.Sprint(kubeletPID, hubPID), err
	})
	if err == nil {
		return nil
	}
	lastWords := s.lastWordsOfHub(ctx, target.Hub)
	if kubeletFailed {
		lastWords = s.lastWordsOfUnit(ctx, kubeletService)
	}
	return fail(hostwork.KubeletNotBack, "the kubelet did not come back through the hub: %v%s", err, lastWords)
}

// countExits returns a filter that makes an error hopeless once the hub has been started over too often.
func (s *step) countExits(ctx context.Context, h *hub) func(error) error {
	runs := map[string]bool{s.currentRun(ctx, h): true}
	return func(err error) error {
		if err == nil {
			return nil
		}
		if runs[s.currentRun(ctx, h)] = true; len(runs) > maxHubExits {
			return hopeless{errors.New("it keeps exiting")}
		}
		return err
	}
}

func (s *step) hubProcesses() (ours []hostmachine.Process, err error) {
	all, err := s.machine.Processes("yurthub")
	for _, process := range all {
		if process.Getenv(hubStampVariable) != "" {
			ours = append(ours, process)
		}
	}
	return ours, err
}

// checkHubRuns makes sure that whatever answers on the hub's ports is h, and not the hub that it replaces.
func (s *step) checkHubRuns(h *hub) (pid int, err error) {
	running, err := s.hubProcesses()
	if err != nil {
		return 0, err
	}
	if len(running) == 0 {
		return 0, errors.New("the hub is not running")
	}
	for _, process := range running {
		if process.Getenv(hubStampVariable) != h.Stamp {
			return 0, errors.New("the hub that runs is not the one that was ordered")
		}
	}
	return running[0].PID, nil
}

func (s *step) checkHub(ctx context.Context, h *hub) (pid int, err error) {
	if pid, err = s.checkHubRuns(h); err == nil {
		_, err = get(ctx, s.machine, nil, h.ReadyURL)
	}
	return pid, err
}

func (s *step) checkKubelet(ctx context.Context, r *redirect) (pid int, err error) {
	running, err := runningKubelet(ctx, s.machine)
	if err != nil {
		return 0, err
	}
	if !running.follows(r) {
		if r == nil {
			return 0, errors.New("the kubelet still runs with Handover's flags")
		}
		return 0, errors.New("the kubelet runs without Handover's flags")
	}
	if r != nil && !s.holds(r.Kubeconfig) {
		return 0, errors.New(redirectPath + " was changed")
	}
	settings, _ := running.settings(s.machine)
	if url := settings.healthzURL(s.machine.Loopback.String()); url != "" {
		_, err = get(ctx, s.machine, nil, url)
	}
	return running.PID, err
}

func (s *step) checkTraffic(ctx context.Context, h *hub) error {
	metrics, err := get(ctx, s.machine, nil, h.MetricsURL)
	if err == nil && !kubeletWatches(string(metrics)) {
		return errors.New("the hub's metrics show no watch of the kubelet's")
	}
	return err
}

// The traffic counters would not do, as they keep their values after the kubelet has left.
var (
	inFlight      = regexp.MustCompile(`(?m)^node_yurthub_in_flight_requests_collector\{(.*)\} (\S+)$`)
	kubeletClient = regexp.MustCompile(`\bclient="kubelet["/]`)
	coreResource  = regexp.MustCompile(`\bresource="(pods|nodes)"`)
)

func kubeletWatches(metrics string) bool {
	for _, sample := range inFlight.FindAllStringSubmatch(metrics, -1) {
		labels := sample[1]
		open, _ := strconv.ParseFloat(sample[2], 64)
		if open > 0 && strings.Contains(labels, `verb="watch"`) && kubeletClient.MatchString(labels) && coreResource.MatchString(labels) {
			return true
		}
	}
	return false
}
