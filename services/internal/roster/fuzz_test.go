package roster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/handover-dev/handover/internal/fuzztest"
	"github.com/handover-dev/handover/services/internal/kube"
)

func FuzzADomainYieldsOnlyWhatItSays(f *testing.F) {
	fuzztest.Run(f, []string{"zone=z1, host=db-7,logicalId=slot-3|/zone/host/logicalId|zone", "zone=z1,instance=db-7,||"}, func(t *testing.T, input string) {
		parts := append(strings.SplitN(input, "|", 3), "", "")
		domain, topology, zoneKey := parts[0], parts[1], parts[2]
		id, zone, err := readDomain(domain, topology, zoneKey)
		if err != nil {
			require.Empty(t, id+zone)
			require.Contains(t, err.Error(), "handover.dev/", "it names the annotation")
			return
		}
		for _, value := range []string{id, zone} {
			require.Contains(t, domain, value)
			require.Equal(t, strings.TrimSpace(value), value)
			require.False(t, strings.ContainsAny(value, ",="))
		}
		if domain != "" && topology != "" {
			// A YAML block scalar ends in a line break.
			blockID, blockZone, err := readDomain(domain+"\n", topology+"\n", zoneKey+"\n")
			require.NoError(t, err)
			require.Equal(t, []string{id, zone}, []string{blockID, blockZone})
		}
	})
}

func FuzzACapacitySurvivesPrinting(f *testing.F) {
	fuzztest.Run(f, []string{"DISK=100, CPU=8,", "a=0"}, func(t *testing.T, text string) {
		capacity, err := ParseCapacity(text)
		if err != nil {
			return
		}
		again, err := ParseCapacity(capacity.String())
		require.NoError(t, err)
		require.Equal(t, capacity, again)
		for _, amount := range capacity {
			require.GreaterOrEqual(t, amount, int64(0))
		}
	})
}

func FuzzAStandInsNameFitsWhateverTheSetIsCalled(f *testing.F) {
	fuzztest.Run(f, []string{"store", strings.Repeat("a-", 30) + "b", strings.Repeat("eu.", 84) + "1"}, func(t *testing.T, set string) {
		if len(validation.IsDNS1123Subdomain(set)) > 0 {
			return
		}
		name := StandInName(set, "replace-1")
		require.Empty(t, validation.IsValidLabelValue(name+"-0123456789"), "the StatefulSet controller puts this in a label")
		pod := kube.PodName(name, 999)
		require.Empty(t, validation.IsDNS1123Subdomain(pod))
		if !strings.Contains(set, ".") { // A set with a dot can have no pods.
			require.Empty(t, validation.IsDNS1123Label(pod), "it is a host name")
		}
		require.True(t, IsStandIn(pod))
		require.NotEqual(t, name, StandInName(set+"x", "replace-1"))
	})
}
