package hostfolder

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/wait"
)

const (
	kubeletService = "kubelet.service"
	pause          = 250 * time.Millisecond
	// A kubelet is no process here, and takes ids that the kernel never gives.
	beyondPIDs = 1 << 22
)

var kubeletsStarted atomic.Int64

// runKubelet serves /healthz, and holds a kubelet's watches if its kubeconfig leads to a hub.
// Each start adds a line that begins with "started" to its log.
func (h *host) runKubelet(ctx context.Context, log string, args, env []string, started func(pid int)) error {
	h.note(log, "started "+strings.Join(args, " "))
	var kubeconfig string
	for _, arg := range args {
		if name, found := strings.CutPrefix(arg, "--kubeconfig="); found {
			kubeconfig = name
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", h.path(kubeconfig))
	if err != nil {
		return fmt.Errorf("error: %w", err)
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(h.Address, 10248).String())
	if err != nil {
		return fmt.Errorf("error: %w", err)
	}
	var work sync.WaitGroup
	defer work.Wait()
	healthz := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })}
	work.Go(func() { _ = healthz.Serve(listener) })
	defer healthz.Close()
	if strings.HasPrefix(config.Host, "http://") {
		work.Go(func() { watch(ctx, config.Host+"/api/v1/pods?watch=true&fieldSelector=spec.nodeName="+h.Node) })
		work.Go(func() { watch(ctx, config.Host+"/api/v1/nodes?watch=true&fieldSelector=metadata.name="+h.Node) })
	}
	pid := int(beyondPIDs + kubeletsStarted.Add(1))
	defer h.list(pid, args, env)()
	started(pid)
	<-ctx.Done()
	return nil
}

func watch(ctx context.Context, url string) {
	for again := true; again; again = wait.Sleep(ctx, pause) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return
		}
		request.Header.Set("User-Agent", "kubelet/v"+programs.KubernetesVersion+" (sandbox)")
		if response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	}
}

// runStaticPods runs the first container of each manifest, with the node's files and no mirror pod.
func (h *host) runStaticPods() {
	stops := map[string]func(){} // by manifest
	for again := true; again; again = wait.Sleep(h.life, pause) {
		var manifests []string
		files, _ := filepath.Glob(h.path("/etc/kubernetes/manifests/[^.]*"))
		for _, name := range files {
			content, _ := os.ReadFile(name)
			manifests = append(manifests, string(content))
		}
		for manifest, stop := range stops {
			if !slices.Contains(manifests, manifest) {
				stop()
				delete(stops, manifest)
			}
		}
		for _, manifest := range manifests {
			var pod corev1.Pod
			if stops[manifest] == nil && yaml.Unmarshal([]byte(manifest), &pod) == nil && len(pod.Spec.Containers) > 0 && len(pod.Spec.Containers[0].Command) > 0 {
				stops[manifest] = h.startStaticPod(pod)
			}
		}
	}
}

func (h *host) startStaticPod(pod corev1.Pod) (stop func()) {
	container := pod.Spec.Containers[0]
	spec := process.Spec{Path: container.Command[0]}
	for _, folder := range slices.Backward(filepath.SplitList(h.Path)) {
		if candidate := filepath.Join(folder, container.Command[0]); exists(candidate) {
			spec.Path = candidate
		}
	}
	for _, arg := range slices.Concat(container.Command[1:], container.Args) {
		spec.Args = append(spec.Args, strings.ReplaceAll(arg, "$$", "$"))
	}
	for _, variable := range container.Env {
		spec.Env = append(spec.Env, variable.Name+"="+variable.Value)
	}
	logs := h.path(fmt.Sprintf("/var/log/pods/%s_%s-%s_static", pod.Namespace, pod.Name, h.Node))
	wanted, cancel := context.WithCancel(h.life)
	ended := make(chan struct{})
	h.running.Go(func() {
		defer close(ended)
		defer os.RemoveAll(logs)
		for run, again := 0, true; again; run, again = run+1, wait.Sleep(wanted, time.Second) {
			spec.Name, _ = filepath.Rel(h.Owner.LogDir(), filepath.Join(logs, container.Name, fmt.Sprint(run))) // both are absolute
			if err := h.run(wanted, spec, 2*time.Second, func(int) {}); err != nil {
				h.note(spec.Name, err.Error())
			}
		}
	})
	return func() {
		cancel()
		<-ended
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
