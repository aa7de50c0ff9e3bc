package http

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzAMemberIsEmptyOnlyIfItSaysSo(f *testing.F) {
	fuzztest.Run(f, []string{
		`{"name":"http-4","state":"draining","holds":0,"healthy":true,"minMembers":1,"unit":"blobs","message":"a\u001b[2J"}`,
		`{"name":"http-4","state":"twin","twins":true,"of":"http-2","behind":12,"holds":100,"healthy":false,"minMembers":1}`,
	}, func(t *testing.T, body string) {
		s, err := parseStatus("http-4", []byte(body), func(text string) string { return text })
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(body), &fields))
		var said []int64
		for name, value := range fields {
			if holds := int64(-1); strings.EqualFold(name, "holds") && json.Unmarshal(value, &holds) == nil {
				said = append(said, holds)
			}
		}
		require.Contains(t, said, s.holds)
		require.GreaterOrEqual(t, s.holds, int64(0))
		require.False(t, strings.ContainsFunc(s.unit+s.message, unicode.IsControl), "it is shown on terminals")
	})
}
