package localnodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/test/internal/hostfolder"
	"github.com/handover-dev/handover/test/internal/process"
)

// surroundings are what a container's command, probes and hooks run in.
type surroundings struct {
	container *container
	rewriter  rewriter
	variables map[string]string // as the pod declares them, for $(VAR)
	env       []string
	dir       string
}

func (c *container) prepare(ctx context.Context) (*surroundings, error) {
	if c.pod.addressErr != nil {
		return nil, c.pod.addressErr
	}
	for _, probe := range []*corev1.Probe{c.spec.StartupProbe, c.spec.ReadinessProbe, c.spec.LivenessProbe} {
		if probe != nil && probe.GRPC != nil {
			return nil, errors.New("the sandbox has no gRPC probes; use exec, httpGet or tcpSocket")
		}
	}
	home := filepath.Join(c.pod.dir, "containers", c.spec.Name, "home")
	if err := os.MkdirAll(home, 0o755); err != nil {
		return nil, err
	}
	rewriter, err := c.mountVolumes(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(c.messagePath(), nil, 0o644); err != nil {
		return nil, err
	}
	rewriter.mounts[cmp.Or(c.spec.TerminationMessagePath, corev1.TerminationMessagePathDefault)] = c.messagePath()
	s := &surroundings{container: c, rewriter: rewriter, variables: map[string]string{}, dir: home}
	if dir, mounted := rewriter.hostPath(c.spec.WorkingDir); mounted {
		s.dir = dir
	}
	s.env = []string{"HOME=" + home, "HOSTNAME=" + cmp.Or(c.pod.spec.Spec.Hostname, c.pod.spec.Name), "PATH=" + c.pod.nodes.Path}
	if c.pod.spec.Spec.HostPID {
		s.env = append(s.env, hostfolder.AddressVariable+"="+c.pod.nodes.hosts[c.pod.spec.Spec.NodeName].String())
	}
	return s, s.loadEnv(ctx)
}

func (s *surroundings) mainCommand(spec corev1.Container) ([]string, error) {
	switch {
	case len(spec.Command) > 0:
		return slices.Concat(spec.Command, spec.Args), nil
	case len(spec.Args) > 0:
		return nil, errors.New("the sandbox ignores the image, so a container with args needs a command too")
	default:
		return []string{"sleep", "2147483647"}, nil // enough for a pod that only has to exist
	}
}

func (s *surroundings) start(logName string, command []string) (*process.Process, error) {
	if len(command) == 0 {
		return nil, errors.New("the command is empty")
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = s.rewriter.rewrite(expand(word, s.variables))
	}
	program, err := s.lookPath(words[0])
	if err != nil {
		return nil, err
	}
	return s.container.pod.nodes.Owner.Start(process.Spec{Name: logName, Path: program, Args: words[1:], Env: s.env, Dir: s.dir})
}

// lookPath also tries the last element of an absolute path, which may exist only in the image.
func (s *surroundings) lookPath(command string) (string, error) {
	var candidates []string
	if filepath.IsAbs(command) {
		candidates = append(candidates, command)
	} else if strings.Contains(command, "/") {
		candidates = append(candidates, filepath.Join(s.dir, command))
	}
	for _, dir := range filepath.SplitList(s.container.pod.nodes.Path) {
		candidates = append(candidates, filepath.Join(dir, filepath.Base(command)))
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("the sandbox ignores the image, and %s is not on the pods' PATH; link it into %s", command, filepath.SplitList(s.container.pod.nodes.Path)[0])
}
