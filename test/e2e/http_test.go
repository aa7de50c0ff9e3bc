package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHTTPApplicationShrinksAndRegrows(t *testing.T) {
	long(t)
	t.Parallel()
	s := shared.Get(t)
	namespace := s.Example(t, "http")
	call := func(ordinal int, method, path, content string) string {
		return s.MustCallMember(t, namespace, fmt.Sprint("http-", ordinal), method, path, content)
	}

	blobs := map[string]string{}
	for i := range 200 {
		blob := fmt.Sprint("blob ", i)
		blobs[call(0, http.MethodPost, "/blobs", blob)] = blob
	}

	for _, size := range []int{2, 5} {
		_, err := s.Run(t.Context(), "handover", "-n", namespace, "scale", "http", "--replicas", strconv.Itoa(size), "--timeout", "5m")
		require.NoError(t, err)

		held := 0
		for ordinal := range size {
			var status struct{ Holds int }
			require.NoError(t, json.Unmarshal([]byte(call(ordinal, http.MethodGet, "/handover/v1/status", "")), &status))
			require.Positive(t, status.Holds, "http-%d", ordinal)
			held += status.Holds
		}
		require.Equal(t, len(blobs), held)
		for id, blob := range blobs {
			require.Equal(t, blob, call(size-1, http.MethodGet, "/blobs/"+id, ""))
		}
	}
}
