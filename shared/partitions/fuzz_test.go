package partitions_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/fuzztest"
	"github.com/handover-dev/handover/shared/partitions"
)

func FuzzAPartitionSurvivesPrinting(f *testing.F) {
	fuzztest.Run(f, []string{"orders/3", "a.b/007"}, func(t *testing.T, text string) {
		var read, again partitions.Partition
		if read.UnmarshalText([]byte(text)) != nil {
			return
		}
		require.GreaterOrEqual(t, read.Number, 0)
		require.NoError(t, again.UnmarshalText([]byte(read.String())))
		require.Equal(t, read, again)
	})
}
