package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/go-logr/zerologr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
)

// Options are the settings that all services share.
type Options struct {
	Listen       string
	LogLevel     string
	OwnNamespace string
}

// AddFlags registers a flag for each option.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:0", "address for /healthz, /readyz and /metrics; port 0 picks a free one")
	flags.StringVar(&o.LogLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&o.OwnNamespace, "own-namespace", "", "Handover's namespace, which its webhooks and gates leave out along with kube-system")
}

// Run runs the services until ctx ends. Each has connections of its own, so
// they meet only on the bus even when they share a process.
func Run(ctx context.Context, options Options, nats bus.Options, cluster *rest.Config, services ...Service) error {
	log, err := newLogger(options.LogLevel)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	var instances []*instance
	for _, s := range services {
		metrics := prometheus.WrapRegistererWith(prometheus.Labels{"service": s.Name()}, registry)
		i, err := assemble(s, options, nats, cluster, log.With().Str("service", s.Name()).Logger(), metrics)
		if err != nil {
			return fmt.Errorf("starting %s: %w", s.Name(), err)
		}
		defer i.conn.Close()
		instances = append(instances, i)
	}

	log.Info().Str("version", BuildVersion()).Stringer("listen", listener.Addr()).Msg("starting")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveProbes(ctx, listener, registry, instances) })
	for _, i := range instances {
		group.Go(func() error { return i.run(ctx) })
	}
	err = group.Wait()
	log.Info().Msg("stopped")
	return err
}

func newLogger(level string) (zerolog.Logger, error) {
	parsed, err := zerolog.ParseLevel(level)
	if err != nil {
		return zerolog.Logger{}, fmt.Errorf("unknown log level %q: use debug, info, warn or error", level)
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		log = log.Output(zerolog.ConsoleWriter{Out: os.Stderr})
	}
	log = log.Level(parsed).With().Timestamp().Logger()
	klog.SetLogger(zerologr.New(&log))
	ctrllog.SetLogger(zerologr.New(&log))
	logTraceErrors(log)
	return log, nil
}

// instance is a service bound to NATS.
type instance struct {
	name    string
	log     zerolog.Logger
	parts   Parts
	conn    *bus.Conn
	claims  *bus.Claims
	standby *bus.Standby
	loops   []*loopRunner
	mirrors *mirrorStates
}

func assemble(s Service, options Options, nats bus.Options, cluster *rest.Config, log zerolog.Logger, metrics prometheus.Registerer) (*instance, error) {
	cluster = rest.CopyConfig(cluster) // The services of one process share it.
	// Within a cluster, packing a list of pods takes the API server longer than sending it.
	cluster.DisableCompression = true
	client, err := kube.NewClient(cluster, "handover-"+s.Name())
	if err != nil {
		return nil, err
	}
	conn, err := bus.Connect(nats, s.Name(), log, metrics)
	if err != nil {
		return nil, err
	}
	parts, err := s.Assemble(Env{
		Bus: conn, Kube: client, KubeConfig: cluster, Clock: clock.RealClock{}, Log: log, Metrics: metrics, OwnNamespace: options.OwnNamespace,
	})
	if err != nil {
		conn.Close()
		return nil, err
	}
	i := &instance{name: s.Name(), log: log, parts: parts, conn: conn, claims: bus.NewClaims(conn, s.Name()), mirrors: newMirrorStates(parts.Feeds, log)}
	i.standby = bus.NewStandby(i.claims, clock.RealClock{})
	loopMetrics := newLoopMetrics(metrics)
	for _, loop := range parts.Loops {
		i.loops = append(i.loops, newLoopRunner(loop, i.standby, log, loopMetrics))
	}
	return i, nil
}

func (i *instance) run(ctx context.Context) error {
	ctx, flush := exportTraces(ctx, i.name, i.log)
	defer flush()
	group, ctx := errgroup.WithContext(ctx)
	var background sync.WaitGroup
	defer background.Wait()

	for _, task := range i.parts.Tasks {
		group.Go(func() error { return task(ctx, i.conn) })
	}
	group.Go(func() error { return i.conn.Respond(ctx, i.claims.Responder()) })
	group.Go(func() error { return i.conn.Respond(ctx, i.statusResponder()) })
	for index, feed := range i.parts.Feeds {
		background.Go(func() { i.conn.Mirror(ctx, feed, func(cause error) { i.mirrors.set(index, cause) }) })
	}

	select {
	case <-ctx.Done():
	case <-i.mirrors.caughtUp:
	}
	for _, responder := range i.parts.Responders {
		group.Go(func() error { return i.conn.Respond(ctx, responder) })
	}
	for _, inbox := range i.parts.Inboxes {
		background.Go(func() { i.conn.Consume(ctx, inbox) })
	}
	for _, loop := range i.loops {
		background.Go(func() { loop.run(ctx, cmp.Or(i.parts.Lull, &Lull{})) })
	}
	background.Go(func() { i.standBy(ctx) })
	return group.Wait()
}

func (i *instance) ready(ctx context.Context) error {
	if err := i.conn.Connected(); err != nil {
		return err
	}
	if err := errors.Join(i.mirrors.behind(), i.readyButForTheBus(ctx)); err != nil {
		return err
	}
	// The mirrors' streams are made first, so they can be current while a request would still be lost.
	for _, inbox := range i.parts.Inboxes {
		if err := i.conn.Open(ctx, inbox); err != nil {
			return err
		}
	}
	return nil
}

func (i *instance) readyButForTheBus(context.Context) error {
	if i.parts.Ready == nil {
		return nil
	}
	return i.parts.Ready()
}
