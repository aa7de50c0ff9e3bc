package events_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzNamesAreCheckedAsTheirPatternsSay(f *testing.F) {
	id, namespace := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), regexp.MustCompile(`^(_|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)$`)
	fuzztest.Run(f, []string{
		"", "_", "a", "-a", "a-", "a-0", "A_z", "a.b", "é", "a\n", strings.Repeat("a", 63), strings.Repeat("a", 64), strings.Repeat("a", 65),
	}, func(t *testing.T, name string) {
		require.Equal(t, id.MatchString(name), events.CheckID(name) == nil, "%q as an id", name)
		require.Equal(t, namespace.MatchString(name), events.CheckNamespace(name) == nil, "%q as a namespace", name)
	})
}
