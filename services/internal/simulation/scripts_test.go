package simulation

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
)

var (
	update  = flag.Bool("update", false, "write the transcripts in testdata anew")
	tracing = flag.Bool("trace-writes", false, "log every write of a scripted or failing scenario")
)

// randomNames are those of game servers, rollouts and the guard's operations. Any new use of crypto/rand would change them.
var randomNames = regexp.MustCompile(`(arena-)[a-z0-9]{8}\b|(-g\d+-)[a-z2-7]{5}\b|(scale-)[a-z2-7]{10}\b`)

func tracer(t *testing.T) io.Writer {
	if *tracing {
		return t.Output()
	}
	return nil
}

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			require.NoError(t, err)
			require.NotEmpty(t, archive.Files, "it needs a section -- script --")

			transcript, err := Run(t, string(archive.Files[0].Data), tracer(t))
			require.NoError(t, err, transcript)
			transcript = randomNames.ReplaceAllString(transcript, "$1$2$3*")
			if *update {
				archive.Files = append(archive.Files[:1], txtar.File{Name: "transcript", Data: []byte(transcript)})
				require.NoError(t, os.WriteFile(path, txtar.Format(archive), 0o644))
			}
			require.Equal(t, 2, len(archive.Files), "write its transcript with -update")
			require.Equal(t, string(archive.Files[1].Data), transcript, "if this change is meant, run with -update")
		})
	}
}
