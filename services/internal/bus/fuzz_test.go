package bus_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/handover-dev/handover/internal/fuzztest"
	"github.com/handover-dev/handover/services/internal/bus"
)

func FuzzAnObjectsNameSurvivesASubject(f *testing.F) {
	fuzztest.Run(f, []string{"demo/store-0", "/ip-10-0-0-1.eu-west-1.compute.internal", "a/" + strings.Repeat("b.", 126) + "c"}, func(t *testing.T, input string) {
		bus.KeyOf(input) // Any subject has one.
		namespace, name, _ := strings.Cut(input, "/")
		if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return
		}
		key := bus.Key{Namespace: namespace, Name: name}
		subject := "handover.fact.pod." + bus.Tokens(key)
		require.True(t, server.IsValidLiteralSubject(subject))
		require.Equal(t, 4, strings.Count(subject, "."))
		require.Equal(t, key, bus.KeyOf(subject))
	})
}
