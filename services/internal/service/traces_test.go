package service

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/tracing"
)

// receiver takes OTLP on loopback, and notes "<protocol> <tenant header> <service.name>" for each export.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	exports chan string
}

func (r *receiver) note(protocol, tenant string, request *collector.ExportTraceServiceRequest) {
	for _, attribute := range request.GetResourceSpans()[0].GetResource().GetAttributes() {
		if attribute.GetKey() == "service.name" {
			r.exports <- protocol + " " + tenant + " " + attribute.GetValue().GetStringValue()
		}
	}
}

func (r *receiver) Export(ctx context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.note("grpc", strings.Join(metadata.ValueFromIncomingContext(ctx, "tenant"), ""), request)
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, posted *http.Request) {
	var request collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(posted.Body); err == nil && proto.Unmarshal(body, &request) == nil {
		r.note(posted.URL.Path, posted.Header.Get("Tenant"), &request)
	}
}

func TestTracesGoWhereTheVariablesSay(t *testing.T) {
	r := &receiver{exports: make(chan string, 10)}
	web := httptest.NewServer(r)
	defer web.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	rpc := grpc.NewServer()
	collector.RegisterTraceServiceServer(rpc, r)
	go func() { _ = rpc.Serve(listener) }()
	defer rpc.Stop()

	const otlp = "OTEL_EXPORTER_OTLP_"
	toWeb := otlp + "ENDPOINT=" + web.URL
	for name, c := range map[string]struct {
		variables      []string
		export, logged string
	}{
		"off unless set": {},
		"http":           {[]string{toWeb, otlp + "HEADERS=tenant=a"}, "/v1/traces a handover-planner", "exporting traces"},
		"grpc": {
			[]string{otlp + "ENDPOINT=http://" + listener.Addr().String(), otlp + "PROTOCOL=grpc", otlp + "HEADERS=tenant=b", "OTEL_SERVICE_NAME=ours"},
			"grpc b ours", "exporting traces",
		},
		"traces alone":     {[]string{otlp + "TRACES_ENDPOINT=" + web.URL + "/spans", otlp + "HEADERS=tenant=c"}, "/spans c handover-planner", "exporting traces"},
		"a flawed header":  {[]string{toWeb, otlp + "HEADERS=Bearer s3cret,tenant=d"}, "/v1/traces d handover-planner", "parse headers"},
		"disabled":         {variables: []string{toWeb, "OTEL_SDK_DISABLED=true"}},
		"no exporter":      {variables: []string{toWeb, "OTEL_TRACES_EXPORTER=none"}},
		"another exporter": {[]string{toWeb, "OTEL_TRACES_EXPORTER=zipkin"}, "", "use otlp or none"},
		"another protocol": {[]string{toWeb, otlp + "PROTOCOL=http/json"}, "", "use http/protobuf or grpc"},
		"no scheme":        {[]string{otlp + "ENDPOINT=" + listener.Addr().String()}, "", "http://HOST:PORT"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, inherited := range os.Environ() {
				if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for _, variable := range c.variables {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			var log bytes.Buffer
			logTraceErrors(zerolog.New(&log))
			ctx, flush := exportTraces(t.Context(), "planner", zerolog.New(&log))
			if c.export == "" {
				require.Equal(t, t.Context(), ctx, "it has a tracer")
			}
			_, end := tracing.Start(envelope.InTrace(ctx, tracing.NewTrace(ctx, "demo/shrink-1")), "work", trace.SpanKindServer)
			end(nil)
			flush()

			var export string
			if len(r.exports) > 0 {
				export = <-r.exports
			}
			require.Equal(t, c.export, export)
			require.Contains(t, log.String(), c.logged)
			require.NotContains(t, log.String(), "s3cret")
			require.Equal(t, c.logged == "", log.Len() == 0)
		})
	}
}
