package importer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzAFileIsReadAlikeFromWindows(f *testing.F) {
	fuzztest.Run(f, []string{
		"apiVersion: agones.dev/v1\nkind: Fleet\nmetadata: {name: arena}\nspec:\n  replicas: 2\n  template:\n    spec:\n      ports: [{containerPort: 7654}]\n" +
			"      template: {spec: {containers: [{name: game, image: game}]}}\n---\napiVersion: autoscaling.agones.dev/v1\nkind: FleetAutoscaler\n" +
			"metadata: {name: arena}\nspec: {fleetName: arena, policy: {type: Buffer, buffer: {bufferSize: 2, maxReplicas: 9}}}\n",
		`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Secret"}]}`,
	}, func(t *testing.T, text string) {
		documents, err := Read("file", []byte(text))
		if err != nil {
			require.Contains(t, err.Error(), "file")
			return
		}
		if !strings.ContainsAny(text, "\r\ufeff\ufffd") { // The last stands for any invalid UTF-8.
			again, err := Read("file", []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
			require.NoError(t, err)
			require.Equal(t, documents, again)
		}
		if _, err := Convert(documents); err != nil {
			require.Regexp(t, "(?i)file|Agones", err.Error(), "it says where to look")
		}
	})
}
