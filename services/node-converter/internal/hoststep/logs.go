package hoststep

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// currentRun changes each time that the hub is started again.
func (s *step) currentRun(ctx context.Context, h *hub) string {
	if h.Launcher == hostwork.StaticPod {
		return s.newestPodLog()
	}
	unit, _ := s.machine.Unit(ctx, hubService)
	return fmt.Sprint(unit.Restarts)
}

// newestPodLog finds the log of the static pod's latest container. The kubelet gives each a file of its own.
func (s *step) newestPodLog() (newest string) {
	var written time.Time
	pods, _ := s.machine.List("/var/log/pods")
	for _, pod := range pods {
		if !strings.HasPrefix(path.Base(pod), "kube-system_"+hubPod+"-") {
			continue
		}
		logs, _ := s.machine.List(path.Join(pod, hubPod))
		for _, name := range logs {
			if info, err := s.machine.Stat(name); err == nil && !info.ModTime().Before(written) {
				newest, written = name, info.ModTime()
			}
		}
	}
	return newest
}

var runtimePrefix = regexp.MustCompile(`(?m)^\S+ std(out|err) [FP] `)

func (s *step) lastWordsOfHub(ctx context.Context, h *hub) string {
	if h.Launcher == hostwork.HostService {
		return s.lastWordsOfUnit(ctx, hubService)
	}
	log, err := s.machine.Open(s.newestPodLog())
	if err != nil {
		return ""
	}
	defer log.Close()
	_, _ = log.Seek(-64<<10, io.SeekEnd) // a shorter one is read from its start
	tail, _ := io.ReadAll(log)
	return lastWords(runtimePrefix.ReplaceAllString(string(tail), ""))
}

func (s *step) lastWordsOfUnit(ctx context.Context, service string) string {
	// A Go program that dislikes a flag follows its complaint with pages of usage.
	log, _ := s.machine.Run(ctx, "journalctl", "--unit="+service, "--boot", "--lines=300", "--output=cat", "--no-pager")
	return lastWords(log)
}

var complaint = regexp.MustCompile(`^([EF]\d{4} [^\]]*\] |Error: |error: |panic: )(.+)|^()(unknown flag.*|.*Failed to execute.*)`)

// lastWords returns a log's last complaint, as the end of a sentence.
func lastWords(log string) string {
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		if parts := complaint.FindStringSubmatch(line); parts != nil {
			return fmt.Sprintf("; its log says: %.400s", parts[2]+parts[4])
		}
	}
	return ""
}
