package syncing

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/reach"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const maxErrorMessage = 500

// sessions keeps a driver open for each cluster, and lends it to one caller at a time.
type sessions struct {
	open    driver.Open
	bounds  reach.Bounds
	seconds *prometheus.CounterVec

	byCluster sync.Map // of bus.Key to *session
}

type session struct {
	busy   chan struct{}
	opened driver.Cluster
	driver driver.Driver
}

func newSessions(open driver.Open, bounds reach.Bounds, metrics prometheus.Registerer) *sessions {
	return &sessions{open: open, bounds: bounds, seconds: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "handover_driver_seconds_total", Help: "Time spent in calls to data systems.",
	}, []string{"driver"})}
}

// use runs do with the cluster's driver.
func (s *sessions) use(ctx context.Context, cluster *v1alpha1.DataCluster, pods []*corev1.Pod, do func(context.Context, driver.Driver) error) error {
	ctx, cancel := context.WithTimeout(ctx, driver.RoundTimeout)
	defer cancel()
	stored, _ := s.byCluster.LoadOrStore(wire.Ref(cluster).Key(), &session{busy: make(chan struct{}, 1)})
	current := stored.(*session)
	select {
	case current.busy <- struct{}{}:
		defer func() { <-current.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.useIn(ctx, current, cluster, pods, do)
}

// useAside runs do with a driver of its own, so that it neither waits for a round nor spoils one. do may only read.
func (s *sessions) useAside(ctx context.Context, cluster *v1alpha1.DataCluster, pods []*corev1.Pod, do func(context.Context, driver.Driver) error) error {
	var own session
	defer own.close()
	return s.useIn(ctx, &own, cluster, pods, do)
}

func (s *sessions) useIn(ctx context.Context, current *session, cluster *v1alpha1.DataCluster, pods []*corev1.Pod, do func(context.Context, driver.Driver) error) error {
	defer func(started time.Time) {
		s.seconds.WithLabelValues(cluster.Spec.Driver.Name()).Add(time.Since(started).Seconds())
	}(time.Now())

	wanted := describe(cluster, pods)
	if current.driver == nil || !reflect.DeepEqual(current.opened, wanted) {
		current.close()
		current.opened = wanted
		wanted.Reach = s.bounds.In(cluster.Namespace)
		opened, err := s.open(ctx, wanted)
		if err != nil {
			return err
		}
		current.driver = opened
	}
	err := do(ctx, current.driver)
	if err != nil {
		current.close() // Opening it again also reads its Secret again.
	}
	return err
}

func describe(cluster *v1alpha1.DataCluster, pods []*corev1.Pod) driver.Cluster {
	described := driver.Cluster{Namespace: cluster.Namespace, Name: cluster.Name, StatefulSet: cluster.Spec.StatefulSet, Spec: cluster.Spec.Driver}
	for _, pod := range pods {
		member := reach.Describe(pod)
		member.Idle = roster.IsIdle(cluster, pod)
		described.Pods = append(described.Pods, member)
	}
	for _, m := range cluster.Status.Intent.Members {
		if _, exists := described.Pod(m.Name); !exists && m.Idle() && m.Goal != v1alpha1.GoalCleared {
			described.Pods = append(described.Pods, driver.Pod{Namespace: cluster.Namespace, Name: m.Name, Idle: true})
		}
	}
	return described
}

// drop closes a cluster's driver.
func (s *sessions) drop(cluster bus.Key) {
	if stored, found := s.byCluster.LoadAndDelete(cluster); found {
		current := stored.(*session)
		current.busy <- struct{}{}
		current.close()
		<-current.busy
	}
}

func (s *session) close() {
	if s.driver != nil {
		_ = s.driver.Close() // Nothing more is wanted of it.
		s.driver = nil
	}
}

// explain turns a driver's error into words for the user, and says whether it will last.
func explain(err error) (blocker *events.Blocker, lasting bool) {
	if fault, ok := errors.AsType[*driver.Fault](err); ok {
		return (*events.Blocker)(fault), true
	}
	return &events.Blocker{
		Reason: "Unreachable", Message: "the data system does not answer: " + kube.Shorten(err.Error(), maxErrorMessage),
		Remedy: "check its pods, and that the blacklist-syncer may connect to them",
	}, false
}

// abortIn returns why the operation must end, if a driver's error says that it must.
func abortIn(err error) *events.Blocker {
	abort, _ := errors.AsType[*driver.Abort](err)
	return (*events.Blocker)(abort)
}
