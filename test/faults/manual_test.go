//go:build faults

package faults

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/handover-dev/handover/test/internal/manual"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/sandbox"
)

const blockPatience = 15 * time.Minute

// TestManual runs the shell blocks of README.md and docs/, as test/internal/manual/blocks.yaml directs.
func TestManual(t *testing.T) {
	root, err := programs.Checkout()
	require.NoError(t, err)
	pages, err := manual.Read(root)
	require.NoError(t, err)
	blocks, err := manual.Blocks(pages)
	if err != nil {
		t.Error(err)
	}
	for _, block := range blocks {
		if !block.Runs() {
			continue
		}
		t.Run(filepath.Base(block.Where), func(t *testing.T) {
			if block.Sandbox != manual.ItsOwn { // Those build into one bin/.
				t.Parallel()
			}
			for _, tool := range block.Tools {
				if _, err := exec.LookPath(tool); err != nil {
					t.Skip(err)
				}
			}
			run := runInSandbox
			if block.Sandbox == manual.ItsOwn {
				run = runInCheckout
			}
			output := run(t, root, block)
			require.Regexp(t, block.Prints, output)
			t.Log(output)
		})
	}
}

var demo = regexp.MustCompile(`\bdemo\b`)

func runInSandbox(t *testing.T, root string, block manual.Block) string {
	var s *sandbox.Sandbox
	if block.Sandbox == manual.Alone {
		s = sandbox.New(t, sandbox.Options{})
	} else {
		s = shared.Get(t)
	}
	if strings.Contains(block.Script(), "nats ") {
		require.NoError(t, s.Install(t.Context(), programs.NATSCLI))
	}
	namespace, dir := s.Namespace(t), t.TempDir()
	for _, example := range block.Examples {
		require.NoError(t, s.ApplyExample(t.Context(), namespace, example))
	}
	if twin := block.Twin; twin != nil {
		s.TwinOf(t, namespace, twin.DataCluster, twin.Member, twin.Name)
	}

	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	require.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = namespace
	kubeconfig := filepath.Join(dir, "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))
	require.NoError(t, os.Symlink(filepath.Join(root, "deploy"), filepath.Join(dir, "deploy")))
	return bash(t, dir, append(s.Env(), "KUBECONFIG="+kubeconfig, "HOME="+dir), demo.ReplaceAllString(block.Script(), namespace))
}

// runInCheckout keeps the block away from a .sandbox that the developer may have.
func runInCheckout(t *testing.T, root string, block manual.Block) string {
	dir, err := os.MkdirTemp("", "handover-sandbox-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if s, err := sandbox.Attach(context.Background(), dir); err == nil {
			require.NoError(t, s.Down(context.Background()))
		}
		require.NoError(t, os.RemoveAll(dir))
	})
	// If the block fails to start its sandbox, what follows must not reach the developer's cluster.
	env := append(os.Environ(), "KUBECONFIG="+os.DevNull, "NATS_URL=nats://127.0.0.1:0")
	return bash(t, root, env, strings.ReplaceAll(block.Script(), ".sandbox", dir))
}

// bash returns all that a script prints, and ends what it has left in the background.
func bash(t *testing.T, dir string, env []string, script string) string {
	ctx, cancel := context.WithTimeout(t.Context(), blockPatience)
	defer cancel()
	// With a pipe, a job in the background would keep the output open.
	log, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, env, log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	failure := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // The group may be empty.
	output, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.NoError(t, failure, "%s\n%s", script, output)
	return string(output)
}
