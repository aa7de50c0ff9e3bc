package localnodes

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/wait"
)

// A kubelet backs off from ten seconds to five minutes; tests cannot wait that long.
const (
	firstBackOff = 100 * time.Millisecond
	maxBackOff   = 10 * time.Second
)

const maxTerminationMessage = 4096

// A container runs one container's command, as often as its restart policy asks.
type container struct {
	pod    *pod
	spec   corev1.Container
	isInit bool

	hasStarted  chan struct{} // closed when it first passes its startup probe
	markStarted func()
	mounting    sync.Mutex

	// Guarded by pod.mu.
	status  corev1.ContainerStatus
	process *process.Process // nil between runs
	runs    int32
}

func newContainer(p *pod, spec corev1.Container, isInit bool) *container {
	c := &container{pod: p, spec: spec, isInit: isInit, hasStarted: make(chan struct{})}
	c.markStarted = sync.OnceFunc(func() { close(c.hasStarted) })
	c.status = corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Started: new(false), State: waiting("ContainerCreating", "")}
	if len(p.spec.Spec.InitContainers) > 0 {
		c.status.State = waiting("PodInitializing", "")
	}
	return c
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (c *container) isSidecar() bool {
	return c.isInit && ptr.Deref(c.spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func (c *container) everStarted() bool {
	select {
	case <-c.hasStarted:
		return true
	default:
		return false
	}
}

func (c *container) succeeded() bool {
	return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode == 0
}

func (c *container) restartsAfter(exitCode int32) bool {
	policy := c.pod.spec.Spec.RestartPolicy
	switch {
	case c.isSidecar():
		return true
	case exitCode == 0:
		return !c.isInit && policy == corev1.RestartPolicyAlways
	default:
		return policy != corev1.RestartPolicyNever
	}
}

// run returns when the container has ended for good, and reports whether it succeeded.
func (c *container) run(alive, wanted context.Context) (succeeded bool) {
	for backOff := firstBackOff; wanted.Err() == nil; backOff = min(2*backOff, maxBackOff) {
		began := time.Now()
		around, running, err := c.start(wanted)
		if err != nil {
			if wanted.Err() == nil {
				c.pod.change(func() { c.status.State = waiting("CreateContainerConfigError", err.Error()) })
			}
			wait.Sleep(wanted, min(backOff, time.Second))
			continue
		}
		c.attend(alive, wanted, around, running)

		end := c.recordEnd(running)
		if wanted.Err() != nil || !c.restartsAfter(end.ExitCode) {
			return end.ExitCode == 0
		}
		if time.Since(began) > maxBackOff {
			backOff = firstBackOff
		}
		c.pod.change(func() {
			c.status.LastTerminationState = c.status.State
			c.status.State = waiting("CrashLoopBackOff", fmt.Sprintf("exited with status %d; see %s", end.ExitCode, c.pod.nodes.Owner.LogPath(c.logName())))
		})
		wait.Sleep(wanted, backOff)
	}
	return false
}

func (c *container) logName() string {
	return path.Join("pods", c.pod.spec.Namespace, c.pod.spec.Name, c.spec.Name)
}

func (c *container) messagePath() string {
	return filepath.Join(c.pod.dir, "containers", c.spec.Name, "termination-log")
}

func (c *container) start(ctx context.Context) (*surroundings, *process.Process, error) {
	around, err := c.prepare(ctx)
	if err != nil {
		return nil, nil, err
	}
	command, err := around.mainCommand(c.spec)
	if err != nil {
		return nil, nil, err
	}
	running, err := around.start(c.logName(), command)
	if err != nil {
		return nil, nil, err
	}
	c.pod.change(func() {
		c.process = running
		c.status.RestartCount = c.runs
		c.runs++
		c.status.ContainerID = fmt.Sprint("process://", running.PID())
		c.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
	})
	return around, running, nil
}

// attend probes a process until it ends, and ends it if it is unhealthy or no longer wanted.
func (c *container) attend(alive, wanted context.Context, around *surroundings, running *process.Process) {
	life, end := context.WithCancel(alive)
	unhealthy := newFlag()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer end()

	helpers.Go(func() { c.probe(life, around, unhealthy) })
	helpers.Go(func() {
		select {
		case <-life.Done():
			return
		case <-wanted.Done():
		case <-unhealthy:
			grace := seconds(ptr.Deref(c.pod.spec.Spec.TerminationGracePeriodSeconds, 0))
			time.AfterFunc(grace, end)
		}
		if hooks := c.spec.Lifecycle; hooks != nil && hooks.PreStop != nil {
			_ = around.hook(life, hooks.PreStop) // a failed hook does not hold up the end
		}
		running.Signal(syscall.SIGTERM)
	})
	select {
	case <-running.Done():
	case <-life.Done():
		running.Kill()
	}
}

func (c *container) recordEnd(ended *process.Process) *corev1.ContainerStateTerminated {
	end := &corev1.ContainerStateTerminated{ExitCode: int32(ended.ExitCode()), Reason: "Completed", FinishedAt: now()}
	if end.ExitCode != 0 {
		end.Reason = "Error"
	}
	message, _ := os.ReadFile(c.messagePath()) // the container may have removed it
	if len(message) == 0 && end.ExitCode != 0 && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		message = []byte(process.Tail(c.pod.nodes.Owner.LogPath(c.logName()), 80))
	}
	end.Message = string(message[max(0, len(message)-maxTerminationMessage):])
	c.pod.change(func() {
		end.StartedAt, end.ContainerID = c.status.State.Running.StartedAt, c.status.ContainerID
		c.process = nil
		c.status.State = corev1.ContainerState{Terminated: end}
		c.status.Started = new(false)
		c.status.Ready = c.isInit && !c.isSidecar() && end.ExitCode == 0
	})
	return end
}
