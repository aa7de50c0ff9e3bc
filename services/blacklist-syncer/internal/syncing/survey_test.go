package syncing

import (
	"context"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/reach"
	"github.com/handover-dev/handover/services/internal/driver"
)

type universe struct{ driver.Driver }

func (universe) Survey(context.Context) (driver.Survey, error) {
	return driver.Survey{Identity: "universe"}, nil
}

func TestASurveyNamesTheNamespacesThatCanShareItsDataSystem(t *testing.T) {
	open := func(context.Context, driver.Cluster) (driver.Driver, error) { return universe{}, nil }
	s := &Syncer{sessions: newSessions(open, reach.Bounds{Peers: reach.Peers{{"zone-a", "zone-b"}}}, prometheus.NewRegistry())}
	for namespace, want := range map[string][]string{"zone-b": {"zone-a", "zone-b"}, "other": {"other"}} {
		cluster := newPart("db").cluster
		cluster.Namespace = namespace
		survey := s.survey(t.Context(), cluster, nil)
		require.Equal(t, want[0]+"/universe", survey.Identity)
		require.Equal(t, want, survey.Namespaces)
	}
}
