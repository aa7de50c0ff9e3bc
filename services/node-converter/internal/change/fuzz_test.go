package change

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzAJobsNameFitsWhateverItsNodeIsCalled(f *testing.F) {
	fuzztest.Run(f, []string{"ip-10-0-0-1.eu-west-1.compute.internal", strings.Repeat("eu.", 84) + "1"}, func(t *testing.T, node string) {
		if len(validation.IsDNS1123Subdomain(node)) == 0 {
			require.Empty(t, validation.IsDNS1123Label(jobKey(node).Name+"-abcde"), "that is its pod's name")
			require.NotEqual(t, jobKey(node), jobKey(node+"x"))
		}
	})
}
