// Package sandbox gives tests and the demo a Kubernetes cluster with Handover
// running in it, made of local processes. It needs Linux, but no root and no
// containers. See docs/sandbox.md.
//
// A test that breaks things takes a sandbox of its own from New. The others
// share one through Shared, each in a Namespace of its own.
package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/internal/controlplane"
	"github.com/handover-dev/handover/test/internal/manifests"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/supervisor"
)

// Options describe a sandbox. Only Dir is required, and New and Shared supply it.
type Options = supervisor.Options

// A Component is one replica of a service or of the bus.
type Component = supervisor.Component

// NoServices is for Options.Services: only the cluster and the bus.
var NoServices = []string{}

const (
	// Demo is the namespace that always exists, and holds Options.Examples.
	Demo = supervisor.DemoNamespace
	// NATS and APIServer are for Kill, Restart and their like.
	NATS      = supervisor.Bus
	APIServer = supervisor.APIServer
)

// A Sandbox is a running sandbox. It is safe for concurrent use.
type Sandbox struct {
	supervisor.Info
	Dir string

	// All three act as an administrator. Client is uncached, and knows Handover's types.
	Config    *rest.Config
	Client    client.WithWatch
	Clientset kubernetes.Interface
}

// Start runs a sandbox under this process, building what it needs, and returns
// when it is ready. It lasts until Down or the end of the process.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	running, err := supervisor.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	s, err := Attach(ctx, options.Dir)
	if err != nil {
		running.Stop()
	}
	return s, err
}

// Attach connects to the sandbox that runs in a folder.
func Attach(ctx context.Context, dir string) (*Sandbox, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir}
	if s.Info, err = supervisor.Send(ctx, dir, supervisor.Order{Action: supervisor.Describe}); err != nil {
		return nil, err
	}
	if s.Config, err = controlplane.LoadConfig(s.Kubeconfig); err != nil {
		return nil, err
	}
	if s.Client, err = manifests.NewClient(s.Config); err != nil {
		return nil, err
	}
	if s.Clientset, err = kubernetes.NewForConfig(s.Config); err != nil {
		return nil, err
	}
	return s, nil
}

// Down ends every process of the sandbox and removes all of its files but the logs.
func (s *Sandbox) Down(ctx context.Context) error { return supervisor.Down(ctx, s.Dir) }

// Install puts more programs, such as programs.NATSCLI, on the PATH of Command and of the pods.
func (s *Sandbox) Install(ctx context.Context, sources ...programs.Source) error {
	paths, err := programs.Install(ctx, sources...)
	if err != nil {
		return err
	}
	return paths.LinkInto(supervisor.BinDir(s.Dir))
}

// Env is the environment of a shell that has sourced the sandbox's env file.
func (s *Sandbox) Env() []string { return s.Environ(s.Dir) }

// Command prepares a command, such as kubectl or handover, as that shell would run it.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(supervisor.BinDir(s.Dir), name)); err == nil {
		name = path
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = s.Env()
	return cmd
}

// Run runs a Command and returns both its output streams. A failure wraps an *exec.ExitError.
func (s *Sandbox) Run(ctx context.Context, name string, args ...string) (string, error) {
	output, err := s.Command(ctx, name, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, output)
	}
	return string(output), err
}
