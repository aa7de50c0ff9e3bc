package service_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
)

// receiver is a service made of the given parts.
type receiver struct{ parts service.Parts }

func (receiver) Name() string            { return "receiver" }
func (receiver) Summary() string         { return "" }
func (receiver) AddFlags(*pflag.FlagSet) {}

func (r receiver) Assemble(service.Env) (service.Parts, error) { return r.parts, nil }

// run runs a replica of the receiver until it is stopped, or the test ends.
func run(t *testing.T, servers *bustest.Bus, parts service.Parts) (stop func()) {
	api := httptest.NewServer(http.NotFoundHandler())
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- service.Run(ctx, service.Options{Listen: "127.0.0.1:0", LogLevel: "error"}, bus.Options{URL: servers.URL()}, &rest.Config{Host: api.URL}, receiver{parts})
	}()
	stop = sync.OnceFunc(func() {
		defer api.Close()
		cancel()
		require.NoError(t, <-ended)
	})
	t.Cleanup(stop)
	return stop
}

func TestAServiceIsReadyOnlyWhileItsInboxHasAStream(t *testing.T) {
	servers := bustest.Start(t, 1)
	address := bus.Options{URL: servers.URL()}
	// It has no mirror to hold it back.
	run(t, servers, service.Parts{Inboxes: []bus.Inbox{{Filter: "handover.request.>", Handle: func(context.Context, *nats.Msg) error { return nil }}}})

	asker, err := bus.Connect(address, "asker", zerolog.Nop(), prometheus.NewRegistry())
	require.NoError(t, err)
	defer asker.Close()
	await := func(notReady string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			status, err := wire.Status("receiver").Ask(t.Context(), asker, struct{}{})
			require.NoError(c, err)
			assert.Regexp(c, notReady, status.NotReady)
		}, bustest.Patience, bustest.Tick)
	}

	const noStream = `^cannot take handover\.request\.> yet: .*stream not found`
	await(noStream)
	servers.Service("planner")
	await("^$")
	servers.Restart(true)
	await(noStream)
}
