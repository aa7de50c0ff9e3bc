package valkey

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzNoNodeOrSlotIsOverlooked(f *testing.F) {
	fuzztest.Run(f, []string{"" +
		"aa fd00::1:6379@16379,valkey-0.valkey myself,master - 0 0 1 connected 0-99 200 [7->-bb] [300-<-bb]\n" +
		"bb 10.0.0.2:6379@16379 master,fail? - 0 0 2 disconnected 100-199\n" +
		"cc :0@0 slave,noaddr aa 0 0 1 disconnected\n",
	}, func(t *testing.T, text string) {
		self, others, err := parseNodes(text)
		if err != nil || strings.Count(text, "myself") > 1 {
			return
		}
		require.True(t, self.myself)
		words := 0
		for _, n := range append(others, self) {
			words += 8 + len(n.slots) + len(n.open)
			for _, r := range n.slots {
				require.True(t, 0 <= r.first && r.first <= r.last && r.last < totalSlots, r)
			}
		}
		require.Len(t, strings.Fields(text), words)
	})
}

func FuzzKeysAreNeverTakenForNone(f *testing.F) {
	fuzztest.Run(f, []string{"" +
		"master_repl_offset:1\r\nused_memory:9\r\nmaxmemory:0\r\naof_enabled:1\r\naof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0\r\n" +
		"used_memory_startup:1\r\nmem_replication_backlog:1\r\nmem_clients_normal:1\r\n# Keyspace\r\ndb0:keys=5,expires=0\r\ndb3:keys=2,expires=0\r\n",
	}, func(t *testing.T, text string) {
		// Whatever comes before it, a database's own line counts.
		if i, err := parseInfo(text + "\r\ndb9:keys=7,expires=0\r\n"); err == nil && !strings.Contains(text, "keys=-") && i.keys >= 0 {
			require.GreaterOrEqual(t, i.keys, int64(7))
			require.GreaterOrEqual(t, i.dataMemory, int64(0))
		}
	})
}
