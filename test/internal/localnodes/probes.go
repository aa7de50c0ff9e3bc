package localnodes

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/test/internal/wait"
)

// firstProbePause doubles up to the probe's period, so that a quick starter is seen quickly.
const firstProbePause = 25 * time.Millisecond

// probe takes one run of a container through its postStart hook and its probes.
func (c *container) probe(ctx context.Context, around *surroundings, unhealthy flag) {
	if hooks := c.spec.Lifecycle; hooks != nil && hooks.PostStart != nil && around.hook(ctx, hooks.PostStart) != nil {
		unhealthy.raise()
		return
	}
	if probe := c.spec.StartupProbe; probe != nil && !around.startsUp(ctx, probe) {
		unhealthy.raise()
		return
	}
	c.pod.change(func() {
		c.markStarted()
		c.status.Started = new(true)
		c.status.Ready = c.spec.ReadinessProbe == nil && (!c.isInit || c.isSidecar())
	})

	var probes sync.WaitGroup
	if probe := c.spec.ReadinessProbe; probe != nil {
		probes.Go(func() {
			around.follow(ctx, probe, false, func(ready bool) { c.pod.change(func() { c.status.Ready = ready }) })
		})
	}
	if probe := c.spec.LivenessProbe; probe != nil {
		probes.Go(func() { around.follow(ctx, probe, true, func(bool) { unhealthy.raise() }) })
	}
	probes.Wait()
}

func (s *surroundings) startsUp(ctx context.Context, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, seconds(probe.InitialDelaySeconds+probe.FailureThreshold*probe.PeriodSeconds))
	defer cancel()
	started := false
	s.follow(ctx, probe, false, func(bool) {
		started = true
		cancel()
	})
	return started
}

// follow repeats a probe until ctx ends, and calls flipped whenever its verdict changes.
func (s *surroundings) follow(ctx context.Context, probe *corev1.Probe, verdict bool, flipped func(verdict bool)) {
	period := seconds(probe.PeriodSeconds)
	pause := firstProbePause
	var against int32 // results in a row that contradict the verdict
	for awake := wait.Sleep(ctx, seconds(probe.InitialDelaySeconds)); awake; awake = wait.Sleep(ctx, pause) {
		passed := s.try(ctx, probe) == nil
		if against++; passed == verdict {
			against = 0
		}
		if passed && against >= probe.SuccessThreshold || !passed && against >= probe.FailureThreshold {
			verdict, against = passed, 0
			flipped(verdict)
		}
		if pause = min(2*pause, period); verdict || passed {
			pause = period
		}
	}
}

func (s *surroundings) try(ctx context.Context, probe *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, seconds(probe.TimeoutSeconds))
	defer cancel()
	return s.hook(ctx, &corev1.LifecycleHandler{Exec: probe.Exec, HTTPGet: probe.HTTPGet, TCPSocket: probe.TCPSocket})
}

// hook performs the action of a probe or a lifecycle hook.
func (s *surroundings) hook(ctx context.Context, action *corev1.LifecycleHandler) error {
	switch {
	case action.Exec != nil:
		return s.exec(ctx, action.Exec.Command)
	case action.HTTPGet != nil:
		return s.get(ctx, action.HTTPGet)
	case action.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.endpoint(action.TCPSocket.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	case action.Sleep != nil:
		wait.Sleep(ctx, seconds(action.Sleep.Seconds))
		return nil
	default:
		return errors.ErrUnsupported
	}
}

func (s *surroundings) exec(ctx context.Context, command []string) error {
	running, err := s.start("", command)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, running.Kill)()
	if code := running.ExitCode(); code != 0 {
		return fmt.Errorf("exit status %d", code)
	}
	return nil
}

// Like a kubelet's, it checks no certificates and takes a redirect for success.
var probeClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s *surroundings) get(ctx context.Context, action *corev1.HTTPGetAction) error {
	url := fmt.Sprintf("%s://%s/%s", cmp.Or(action.Scheme, corev1.URISchemeHTTP), s.endpoint(action.Port), strings.TrimPrefix(action.Path, "/"))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return errors.New(response.Status)
	}
	return nil
}

// endpoint is always on the pod's own address, whatever host the action names.
func (s *surroundings) endpoint(port intstr.IntOrString) string {
	number := port.IntValue()
	for _, declared := range s.container.spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = int(declared.ContainerPort)
		}
	}
	return net.JoinHostPort(s.container.pod.address.String(), strconv.Itoa(number))
}
