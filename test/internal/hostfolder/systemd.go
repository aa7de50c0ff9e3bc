package hostfolder

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/wait"
)

// A service is a unit that was started.
type service struct {
	stop          context.CancelFunc
	ended         chan struct{}
	pid, restarts atomic.Int64
}

// serveSystemctl answers the script that stands in for systemctl.
func (h *host) serveSystemctl() error {
	name := h.path("/run/systemd/private")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		return err
	}
	// Open for writing too, it does not end between callers.
	calls, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	context.AfterFunc(h.life, func() { calls.Close() })
	h.running.Go(func() {
		for lines := bufio.NewScanner(calls); lines.Scan(); {
			h.watchStaticPods.Do(func() { h.running.Go(h.runStaticPods) })
			caller, command, _ := strings.Cut(lines.Text(), " ")
			h.answer("/run/systemd/"+caller, strings.Fields(command))
		}
	})
	return nil
}

func (h *host) answer(caller string, args []string) {
	status := 0
	output, err := h.systemctl(append(args, "", ""))
	if err != nil {
		status, output = 1, err.Error()+"\n"
	}
	// A caller that was killed wants no answer.
	if pipe, err := os.OpenFile(h.path(caller+".status"), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_ = h.write(caller+".output", []byte(output), 0o600)
		fmt.Fprintln(pipe, status)
		pipe.Close()
	}
}

func (h *host) systemctl(args []string) (string, error) {
	verb, name := args[0], strings.TrimSuffix(args[1], ".service")+".service"
	switch verb {
	case "show":
		return h.show(name), nil
	case "daemon-reload":
		h.reload()
	case "restart":
		return "", h.restart(name)
	case "stop":
		h.stop(name)
	case "reset-failed":
	default:
		return "", fmt.Errorf("the sandbox's systemd has show, daemon-reload, restart, stop and reset-failed, but not %q", verb)
	}
	return "", nil
}

func (h *host) show(name string) string {
	u, loaded := h.loaded[name]
	load, active, s := "not-found", "inactive", &service{}
	if loaded {
		load = "loaded"
	}
	if started := h.started[name]; started != nil {
		select {
		case <-started.ended:
		default:
			active, s = "active", started
		}
	}
	return fmt.Sprintf("LoadState=%s\nActiveState=%s\nMainPID=%d\nNRestarts=%d\nFragmentPath=%s\nDropInPaths=%s\n",
		load, active, s.pid.Load(), s.restarts.Load(), u.fragment, strings.Join(u.dropIns, " "))
}

func (h *host) stop(name string) {
	if s := h.started[name]; s != nil {
		s.stop()
		<-s.ended
	}
}

// restart returns once the unit's program has been started, or has failed to.
func (h *host) restart(name string) error {
	u, loaded := h.loaded[name]
	if !loaded || u.setting("ExecStart") == "" {
		return fmt.Errorf("unit %s not found", name)
	}
	h.stop(name)
	wanted, stop := context.WithCancel(h.life)
	s := &service{stop: stop, ended: make(chan struct{})}
	h.started[name] = s
	tried := make(chan struct{})
	markTried := sync.OnceFunc(func() { close(tried) })
	started := func(pid int) {
		s.pid.Store(int64(pid))
		markTried()
	}
	h.running.Go(func() {
		defer close(s.ended)
		for log := path.Join("nodes", h.Node, name); ; s.restarts.Add(1) {
			var err error
			if args, env := h.command(u); name == kubeletService {
				err = h.runKubelet(wanted, log, args, env, started)
			} else {
				args[0] = h.path(args[0])
				err = h.run(wanted, process.Spec{Name: log, Path: args[0], Args: args[1:], Env: env}, u.seconds("TimeoutStopSec", "90"), started)
			}
			started(0)
			if err != nil && wanted.Err() == nil {
				h.note(log, err.Error())
			}
			policy := u.setting("Restart")
			if again := policy == "always" || policy == "on-failure" && err != nil; !again || !wait.Sleep(wanted, u.seconds("RestartSec", "1")) {
				return
			}
		}
	})
	<-tried
	return nil
}

// run runs a program on the node until it ends or is no longer wanted.
func (h *host) run(wanted context.Context, spec process.Spec, grace time.Duration, started func(pid int)) error {
	spec.Env = append(spec.Env, AddressVariable+"="+h.Address.String(), RootVariable+"="+h.path("/"))
	running, err := h.Owner.Start(spec)
	if err != nil {
		return err
	}
	defer h.list(running.PID(), append([]string{spec.Path}, spec.Args...), spec.Env)()
	defer context.AfterFunc(h.life, running.Kill)()
	started(running.PID())
	select {
	case <-running.Done():
	case <-wanted.Done():
		running.Stop(grace)
	}
	if status := running.ExitCode(); status != 0 {
		return fmt.Errorf("exited with status %d", status)
	}
	return nil
}

func (h *host) note(log, line string) {
	if file, err := h.Owner.OpenLog(log); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}
