package service_test

//nolint:depguard // Only all services together have all the metrics.
import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/handover-dev/handover/services/allocator"
	availabilitytracker "github.com/handover-dev/handover/services/availability-tracker"
	blacklistsyncer "github.com/handover-dev/handover/services/blacklist-syncer"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/service"
	nodeconverter "github.com/handover-dev/handover/services/node-converter"
	"github.com/handover-dev/handover/services/planner"
	swapcoordinator "github.com/handover-dev/handover/services/swap-coordinator"
	"github.com/handover-dev/handover/services/watcher"
)

const root = "../../.."

var (
	description = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}$`)
	// The digit keeps out the names of release archives.
	mention  = regexp.MustCompile(`\b(handover_(?:[a-uw-z]|v[a-z])\w*)(?:\{(.*?)\})?`)
	label    = regexp.MustCompile(`(?:^|,)\s*(\w+)`)
	grouping = regexp.MustCompile(`\bby \((.*?)\)|\$labels\.(\w+)|\{\{(\w+)\}\}`)
)

// catalog is a [prometheus.Registerer] that notes each series' labels, by its name. A scrape would miss those that have no value yet.
type catalog map[string][]string

func (c catalog) Register(collector prometheus.Collector) error {
	described := make(chan *prometheus.Desc, 100)
	collector.Describe(described)
	close(described)
	for desc := range described {
		parts := description.FindStringSubmatch(desc.String())
		name, labels := parts[1], append(strings.Split(parts[2], ","), "service")
		c[name] = labels
		switch collector.(type) {
		case prometheus.Histogram, *prometheus.HistogramVec:
			c[name+"_sum"], c[name+"_count"], c[name+"_bucket"] = labels, labels, append(labels, "le")
		}
	}
	return nil
}

func (c catalog) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		_ = c.Register(collector)
	}
}

func (catalog) Unregister(prometheus.Collector) bool { return false }

func registered(t *testing.T) catalog {
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	nats, all := bus.Options{URL: bustest.Start(t, 1).URL()}, catalog{}
	services := []service.Service{
		watcher.New(), planner.New(), blacklistsyncer.New(), swapcoordinator.New(), availabilitytracker.New(), allocator.New(), nodeconverter.New(),
	}
	for _, s := range services {
		flags := pflag.NewFlagSet(s.Name(), pflag.ContinueOnError)
		s.AddFlags(flags)
		// A webhook has metrics only if it is on.
		for suffix, value := range map[string]string{
			"webhook-listen": "127.0.0.1:0", "webhook-service": "ops/hook", "webhook-secret": "ops/hook", "planner-user": "planner",
		} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if strings.HasSuffix(flag.Name, suffix) {
					require.NoError(t, flag.Value.Set(value))
				}
			})
		}
		require.NoError(t, service.Register(s, nats, &rest.Config{Host: api.URL}, all))
	}
	return all
}

func read(t *testing.T, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

func TestMetricsAreThoseThatAreWrittenOf(t *testing.T) {
	metrics, docs, monitors := registered(t), read(t, "README.md", "docs/*.md", "docs/*/*.md"), read(t, "deploy/chart/monitoring/*")
	// check returns the metrics that a text names, and all the labels that they have.
	check := func(path, text string) (names, labels []string) {
		for _, found := range mention.FindAllStringSubmatch(text, -1) {
			name := found[1]
			if assert.True(t, metrics[name] != nil, "%s names %s, which no service has", path, name) {
				for _, used := range label.FindAllStringSubmatch(found[2], -1) {
					assert.Contains(t, metrics[name], used[1], "%s gives %s a label that it lacks", path, name)
				}
			}
			names, labels = append(names, name), append(labels, metrics[name]...)
		}
		return names, labels
	}

	var documented []string
	for path, text := range docs {
		names, _ := check(path, text)
		documented = append(documented, names...)
	}
	histogramPart := regexp.MustCompile(`_(sum|count|bucket)$`)
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		assert.True(t, slices.Contains(documented, name) || histogramPart.MatchString(name), "no page of the docs names %s", name)
	}

	queryStart := regexp.MustCompile(`- alert:|"expr":`)
	for path, text := range monitors {
		queries := queryStart.Split(text, -1)
		require.Greater(t, len(queries), 1, path)
		for _, query := range queries {
			_, labels := check(path, query)
			for _, found := range grouping.FindAllStringSubmatch(query, -1) {
				for _, used := range label.FindAllStringSubmatch(strings.Join(found[1:], ""), -1) {
					assert.Contains(t, labels, used[1], "%s uses a label that its metrics lack, in %s", path, query)
				}
			}
		}
	}
}
