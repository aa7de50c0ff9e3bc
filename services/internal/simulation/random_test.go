package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	seeds     = flag.Int("seeds", 48, "how many random scenarios to run")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first random scenario")
	shrinking = flag.Bool("shrink", true, "cut a failing scenario down to the lines that matter")
)

func TestMain(m *testing.M) {
	// A run is one thread of control with a small heap and much garbage.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
	m.Run()
}

func TestRandomScenarios(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(themeOf(seed).name, "/", seed), func(t *testing.T) {
			lines := scenario(seed)
			if _, err := Run(t, strings.Join(lines, "\n"), nil); err != nil {
				script := strings.Join(shrink(t, lines, err), "\n")
				transcript, err := Run(t, script, tracer(t))
				t.Fatalf("seed %d breaks %v\n\n-- script --\n%s\n-- transcript --\n%s", seed, err, script, transcript)
			}
		})
	}
}

func TestASeedAlwaysRunsTheSameWay(t *testing.T) {
	for seed := range len(themes) {
		var traces [2]strings.Builder
		for i := range traces {
			_, err := Run(t, strings.Join(scenario(seed), "\n"), &traces[i])
			require.NoError(t, err)
		}
		require.Equal(t, traces[0].String(), traces[1].String())
	}
}

// shrink leaves out every line, after the seed and the installation, without which the same rule is still broken.
func shrink(t *testing.T, lines []string, failure error) []string {
	rule, _, _ := strings.Cut(failure.Error(), ":")
	fixed := 1 + slices.IndexFunc(lines[1:], func(line string) bool {
		return !strings.HasPrefix(line, "with ") && !strings.HasPrefix(line, "install ")
	})
	for chunk := len(lines) / 2; chunk > 0 && *shrinking; chunk /= 2 {
		for end := len(lines); end-chunk >= fixed; end -= chunk {
			fewer := slices.Delete(slices.Clone(lines), end-chunk, end)
			if _, err := Run(t, strings.Join(fewer, "\n"), nil); err != nil && strings.HasPrefix(err.Error(), rule+":") {
				lines = fewer
			}
		}
	}
	return lines
}
