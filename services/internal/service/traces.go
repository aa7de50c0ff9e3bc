package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/handover-dev/handover/services/internal/tracing"
)

// flushTimeout is how long a collector that is down can hold up a shutdown.
const flushTimeout = 3 * time.Second

func logTraceErrors(log zerolog.Logger) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn().Err(err).Msg("cannot export traces") }))
	otel.SetLogger(logr.New(discreet{zerologr.NewLogSink(&log)}))
}

// discreet leaves out an error's values: the exporters quote a header that they cannot read, and that is often a token.
type discreet struct{ logr.LogSink }

func (d discreet) Error(err error, message string, _ ...any) {
	d.LogSink.Error(err, "check the OTEL_* variables: "+message)
}

// exportTraces returns a context whose spans go where the OTEL_* variables say, if they say
// anything. A mistake in them is logged: it must not stop a service in the middle of a shrink.
func exportTraces(ctx context.Context, service string, log zerolog.Logger) (_ context.Context, flush func()) {
	exporter, err := newExporter(ctx)
	if err != nil {
		log.Error().Err(err).Msg("exporting no traces")
	}
	if err != nil || exporter == nil {
		return ctx, func() {}
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "handover-"+service), attribute.String("service.version", BuildVersion())),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn().Err(err).Msg("spans will lack some attributes: check OTEL_RESOURCE_ATTRIBUTES")
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity), sdktrace.WithIDGenerator(tracing.IDs{}))
	log.Info().Msg("exporting traces")
	return tracing.With(ctx, provider), func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn().Err(err).Msg("the last spans are lost")
		}
	}
}

// newExporter returns nil if traces are off. The exporters read the other variables themselves.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	setting := func(name string) string {
		return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	kind, endpoint := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")), setting("ENDPOINT")
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && endpoint == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: use otlp or none", kind)
	case endpoint != "" && !isHTTP(endpoint):
		// The exporters would quietly send elsewhere. It may hold a password, so it is not quoted.
		return nil, errors.New("the OTLP endpoint is no URL: write OTEL_EXPORTER_OTLP_ENDPOINT as http://HOST:PORT or https://HOST:PORT, also for grpc")
	}
	switch protocol := strings.ToLower(setting("PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q: use http/protobuf or grpc", protocol)
	}
}

func isHTTP(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
