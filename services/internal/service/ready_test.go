package service_test

import (
	"context"
	"net/http"
	"net/http/httptest"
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

// receiver has an inbox, and no mirror to hold it back.
type receiver struct{}

func (receiver) Name() string            { return "receiver" }
func (receiver) Summary() string         { return "" }
func (receiver) AddFlags(*pflag.FlagSet) {}

func (receiver) Assemble(service.Env) (service.Parts, error) {
	inbox := bus.Inbox{Filter: "handover.request.>", Handle: func(context.Context, *nats.Msg) error { return nil }}
	return service.Parts{Inboxes: []bus.Inbox{inbox}}, nil
}

func TestAServiceIsReadyOnlyWhileItsInboxHasAStream(t *testing.T) {
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	servers := bustest.Start(t, 1)
	address := bus.Options{URL: servers.URL()}

	ended := make(chan error)
	go func() {
		ended <- service.Run(t.Context(), service.Options{Listen: "127.0.0.1:0", LogLevel: "error"}, address, &rest.Config{Host: api.URL}, receiver{})
	}()
	t.Cleanup(func() { require.NoError(t, <-ended) })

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
