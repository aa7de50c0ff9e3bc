package sandbox

import (
	"context"
	"syscall"

	"github.com/handover-dev/handover/test/internal/supervisor"
)

// In this file a target is a service ("planner") or NATS, meaning all of its
// replicas, or one replica ("planner-2", "nats-1").

// Kill is kill -9. The target stays down until Start.
func (s *Sandbox) Kill(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Kill)
}

// Stop sends SIGTERM and waits for the end. The target stays down until Start.
func (s *Sandbox) Stop(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Stop)
}

// Pause freezes a target, with its connections open, until Resume.
func (s *Sandbox) Pause(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Pause)
}

// Resume lets a paused target carry on.
func (s *Sandbox) Resume(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Resume)
}

// Launch starts a target that is down without waiting for it, for when what it needs is down too.
func (s *Sandbox) Launch(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Launch)
}

// Start starts a target unless it is up, and waits until it is ready.
func (s *Sandbox) Start(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Launch, supervisor.Await)
}

// Restart is Kill, then Start.
func (s *Sandbox) Restart(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Kill, supervisor.Launch, supervisor.Await)
}

// Wipe is a Restart of NATS servers that loses everything they had stored.
func (s *Sandbox) Wipe(ctx context.Context, target string) error {
	return s.order(ctx, target, supervisor.Wipe, supervisor.Launch, supervisor.Await)
}

// AwaitReady waits until the bus and every service are ready. It fails if one is stopped.
func (s *Sandbox) AwaitReady(ctx context.Context) error {
	for _, component := range s.Components {
		if err := s.order(ctx, component.Name, supervisor.Await); err != nil {
			return err
		}
	}
	return nil
}

// SignalPod signals a pod's containers: SIGKILL crashes them, SIGSTOP freezes them until SIGCONT.
func (s *Sandbox) SignalPod(ctx context.Context, namespace, name string, signal syscall.Signal) error {
	_, err := supervisor.Send(ctx, s.Dir, supervisor.Order{Action: supervisor.SignalPod, Target: namespace + "/" + name, Signal: signal})
	return err
}

// Strip stops the nodes, the scheduler and the controller manager for good, so that objects cost only the API server and Handover anything.
func (s *Sandbox) Strip(ctx context.Context) error { return s.order(ctx, "", supervisor.Strip) }

func (s *Sandbox) order(ctx context.Context, target string, actions ...supervisor.Action) error {
	for _, action := range actions {
		if _, err := supervisor.Send(ctx, s.Dir, supervisor.Order{Action: action, Target: target}); err != nil {
			return err
		}
	}
	return nil
}
