package record

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
)

type metrics struct {
	ended   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer, unfinished *bus.Table[events.Progress], clock clock.PassiveClock) metrics {
	factory := promauto.With(registerer)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "handover_operations_unfinished", Help: "Operations that have not ended."},
		func() float64 { return float64(len(unfinished.All())) })
	registerer.MustRegister(newStandstills(unfinished, clock))
	return metrics{
		ended: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "handover_operations_total", Help: "Operations that this replica ended, by verb and outcome.",
		}, []string{"verb", "outcome"}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "handover_operation_seconds", Help: "How long operations took to succeed, since the replica that ended them first read them. Without dry runs.",
			Buckets: prometheus.ExponentialBuckets(1, 3, 11),
		}, []string{"verb"}),
	}
}

// expect starts a verb's counters at 0. Operations are rare, and Prometheus sees no increase in a series' first value.
func (m metrics) expect(verb events.Verb) {
	for _, outcome := range []events.Kind{events.Succeeded, events.Failed, events.Rejected, events.Cancelled} {
		m.ended.WithLabelValues(string(verb), string(outcome))
	}
	m.seconds.WithLabelValues(string(verb))
}

func (m metrics) count(r *Record) {
	m.ended.WithLabelValues(r.knownVerb(), string(r.State)).Inc()
	if r.State == events.Succeeded && !r.DryRun() {
		m.seconds.WithLabelValues(r.knownVerb()).Observe(r.Seen.Sub(r.FirstSeen).Seconds())
	}
}

// knownVerb is for labels and span names. The sender of a flawed request chose its verb, and would choose how many series there are.
func (r *Record) knownVerb() string {
	if r.Request == nil {
		return "unreadable"
	}
	return string(r.Verb)
}

var standstillSeconds = prometheus.NewDesc("handover_operation_standstill_seconds",
	"The longest that an unfinished operation has taken no step, by what it waits for: a blocker's reason, or None.",
	[]string{"namespace", "verb", "reason"}, nil)

// standstills times each unfinished operation from when this replica heard of its last step (rule NoForeignClocks).
// Saying again that it waits is no step, and a child's step is its parent's too.
type standstills struct {
	unfinished *bus.Table[events.Progress]
	clock      clock.PassiveClock

	mu    sync.Mutex
	steps map[bus.Key]heardStep
}

type heardStep struct {
	number int
	at     time.Time
}

func newStandstills(unfinished *bus.Table[events.Progress], clock clock.PassiveClock) *standstills {
	s := &standstills{unfinished: unfinished, clock: clock, steps: map[bus.Key]heardStep{}}
	unfinished.OnChange(s.hear)
	return s
}

func (s *standstills) hear(key bus.Key, latest events.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.steps[key]
	switch {
	case !s.unfinished.Has(key):
		delete(s.steps, key)
	case known && (latest.Kind == events.Waiting || latest.Number == last.number): // A mirror that starts over repeats itself.
		return
	default:
		s.steps[key] = heardStep{number: latest.Number, at: s.clock.Now()}
	}
	parent := bus.Key{Namespace: key.Namespace, Name: latest.Parent}
	if step, known := s.steps[parent]; known {
		s.steps[parent] = heardStep{number: step.number, at: s.clock.Now()}
	}
}

func (*standstills) Describe(into chan<- *prometheus.Desc) { into <- standstillSeconds }

func (s *standstills) Collect(into chan<- prometheus.Metric) {
	for labels, longest := range s.longest() {
		into <- prometheus.MustNewConstMetric(standstillSeconds, prometheus.GaugeValue, longest.Seconds(), labels[:]...)
	}
}

func (s *standstills) longest() map[[3]string]time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	longest := map[[3]string]time.Duration{}
	for key, step := range s.steps {
		row, found := s.unfinished.Row(key)
		if !found {
			continue
		}
		labels := [3]string{key.Namespace, string(row.Value.Verb), "None"}
		if blocker := row.Value.Blocker; blocker != nil {
			labels[2] = blocker.Reason
		}
		longest[labels] = max(longest[labels], s.clock.Since(step.at))
	}
	return longest
}
