package datacluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzAWishHasAValidIDWhateverItsObjectIsCalled(f *testing.F) {
	fuzztest.Run(f, []string{"store-4", strings.Repeat("eu.", 84) + "1"}, func(t *testing.T, name string) {
		if len(validation.IsDNS1123Subdomain(name)) == 0 {
			id := WishID(events.VerbEvacuate, name, "1")
			require.NoError(t, events.CheckID(AttemptID(id, 99999)))
			require.NotEqual(t, id, WishID(events.VerbEvacuate, name+"x", "1"))
		}
	})
}
