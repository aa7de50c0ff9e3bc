//go:build linux

package http

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	exampleToken = "right-s3cret"
	examplePort  = 18080
)

// TestConformance runs against the example program, which really moves its data.
func TestConformance(t *testing.T) {
	program := filepath.Join(t.TempDir(), "blobs")
	output, err := exec.Command("go", "build", "-o", program, "github.com/handover-dev/handover/deploy/examples/http/blobs").CombinedOutput()
	require.NoError(t, err, "%s", output)

	const size = 5
	drivertest.Suite{
		Open: Open,
		New:  func(t *testing.T) drivertest.System { return newBlobs(t, program, size) },
		Size: size, ShrinkTo: 2, TooFew: 0,
		SoleCopies: true, BlindToCause: true,
	}.Run(t)

	withTwin := func(t *testing.T) drivertest.System {
		b := newBlobs(t, program, 3)
		b.ids[3] = b.pods[1].Name
		return b
	}
	t.Run("Twins", func(t *testing.T) {
		t.Parallel()
		drivertest.SwapSuite{
			Open: Open, New: withTwin, Size: 3, Source: 1, SoleCopies: true,
		}.Run(t)
	})
	t.Run("WithoutTwins", func(t *testing.T) {
		t.Parallel()
		drivertest.SwapSuite{
			Open: openWithoutTwins, New: withTwin, Size: 3, Source: 1, SoleCopies: true, CopiesAfterCommit: true,
		}.Run(t)
	})
}

// openWithoutTwins makes the example look like an application that knows only the four other states.
func openWithoutTwins(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
	d, err := Open(ctx, cluster)
	if err == nil {
		client := d.(*httpDriver).client.http
		client.Transport = withoutTwins{client.Transport.(*http.Transport)}
	}
	return d, err
}

type withoutTwins struct{ *http.Transport }

func (w withoutTwins) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut {
		content, _ := request.GetBody()
		if body, _ := io.ReadAll(content); !regexp.MustCompile(`^{"state":"(serving|draining|left)"}$`).Match(body) {
			return &http.Response{StatusCode: http.StatusBadRequest, Body: http.NoBody}, nil
		}
	}
	response, err := w.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	// The same length, so that the headers stay true.
	stripped := *response
	stripped.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`"twins"`), []byte(`"other"`), 1)))
	return &stripped, err
}

// blobs is a drivertest.System of the example's processes.
type blobs struct {
	t            *testing.T
	program, dir string
	pods         []driver.Pod
	procs        []*exec.Cmd
	reach        drivertest.Reach
	// ids has the logical ids that are not the pods' names, by ordinal.
	ids map[int]string
	// stored has each blob by its id.
	stored map[string]string
}

// newBlobs has one more member than it starts.
func newBlobs(t *testing.T, program string, size int) *blobs {
	b := &blobs{
		t: t, program: program, dir: t.TempDir(),
		pods: drivertest.NewPods("blobs", size+1), procs: make([]*exec.Cmd, size+1), ids: map[int]string{}, stored: map[string]string{},
	}
	b.reach.SetPods(b.pods...)
	b.reach.SetSecret("right", map[string]string{"token": exampleToken + "\n"})
	b.reach.SetSecret("wrong", map[string]string{"token": "wrong-s3cret"})
	for ordinal := range size {
		b.Start(ordinal)
	}
	for ordinal := range b.procs {
		t.Cleanup(func() { b.Stop(ordinal) })
	}
	operator := drivertest.NewOperator(t, Open, b)
	operator.AwaitHealthy(size)
	operator.Admit(operator.Leavers(0), nil)
	return b
}

func (b *blobs) address(ordinal int) string {
	return net.JoinHostPort(b.pods[ordinal].IP, fmt.Sprint(examplePort))
}

func (b *blobs) volume(ordinal int) string { return filepath.Join(b.dir, b.pods[ordinal].Name) }

func (b *blobs) Start(ordinal int) {
	proc := exec.Command(b.program, "-name", b.pods[ordinal].Name, "-id", b.ids[ordinal], "-dir", b.volume(ordinal),
		"-listen", b.address(ordinal), "-address", b.address(ordinal), "-seed", b.address(0))
	proc.Env = []string{"BLOBS_TOKEN=" + exampleToken}
	proc.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // should the test panic
	require.NoError(b.t, proc.Start())
	b.procs[ordinal] = proc
}

func (b *blobs) Stop(ordinal int) {
	if proc := b.procs[ordinal]; proc != nil {
		require.NoError(b.t, proc.Process.Kill())
		_ = proc.Wait() // It reports the kill.
		b.procs[ordinal] = nil
	}
}

func (b *blobs) Wipe(ordinal int) { require.NoError(b.t, os.RemoveAll(b.volume(ordinal))) }

func (b *blobs) Cluster() driver.Cluster {
	cluster := driver.Cluster{
		Namespace: drivertest.Namespace, Name: "blobs", Reach: &b.reach,
		Spec: v1alpha1.Driver{HTTP: &v1alpha1.HTTPDriver{Port: examplePort, TokenSecret: "right"}},
	}
	for ordinal, pod := range b.pods {
		if b.procs[ordinal] != nil {
			cluster.Pods = append(cluster.Pods, pod)
		}
	}
	return cluster
}

func (b *blobs) WrongCredentials() (driver.Cluster, []string) {
	cluster := b.Cluster()
	cluster.Spec.HTTP.TokenSecret = "wrong"
	return cluster, []string{exampleToken, "wrong-s3cret"}
}

func (b *blobs) Load() {
	for i := range 150 {
		blob := fmt.Sprint("blob ", i)
		b.stored[b.call(b.t, http.MethodPost, "/blobs", blob)] = blob
	}
}

func (b *blobs) Verify() {
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		for id, blob := range b.stored {
			require.Equal(t, blob, b.call(t, http.MethodGet, "/blobs/"+id, ""))
		}
	}, time.Minute, 50*time.Millisecond)
}

func (b *blobs) call(t require.TestingT, method, path, content string) string {
	request, err := http.NewRequest(method, "http://"+b.address(0)+path, strings.NewReader(content))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}
