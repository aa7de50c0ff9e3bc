//go:build faults

package rules

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// variable names the rule that is out. Only the overlay reads it: the product has no such switch.
const variable = "HANDOVER_TEST_WITHOUT"

// All edits are compiled in at once, so that twelve removals cost one build of each test program.
func TestEachRuleIsMissedWhenTakenOut(t *testing.T) {
	services, err := filepath.Abs("../../services")
	require.NoError(t, err)
	dir := t.TempDir()
	overlay := writeOverlay(t, services, dir)

	for _, r := range removals {
		t.Run(string(r.rule), func(t *testing.T) {
			folder, program := filepath.Join(services, r.folder), filepath.Join(dir, filepath.Base(r.folder)+".test")
			if _, err := os.Stat(program); err != nil {
				output, err := run(t, folder, "", "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program)
				require.NoError(t, err, output)
			}
			only := "-test.run=^" + strings.ReplaceAll(r.test, "/", "$/^") + "$"

			output, err := run(t, folder, "", program, only, "-test.v")
			require.NoError(t, err, output)
			require.Contains(t, output, "--- PASS: "+r.test+" ", "with the rule in")

			output, err = run(t, folder, string(r.rule), program, only)
			require.Error(t, err, "%s passes without the rule", r.test)
			require.Contains(t, output, "--- FAIL: "+r.test+" ")
			require.Contains(t, output, r.says, "it fails for another reason")
		})
	}
}

func run(t *testing.T, dir, without, program string, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env = dir, append(os.Environ(), variable+"="+without)
	output, err := command.CombinedOutput()
	return string(output), err
}

// writeOverlay returns the file for go's -overlay flag. It has the edited sources, and the function that they call.
func writeOverlay(t *testing.T, services, dir string) string {
	sources := map[string]string{}
	for _, r := range removals {
		path := filepath.Join(services, r.file)
		original, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NotContains(t, sources, path, "two removals cannot edit one file")
		require.Equal(t, 1, strings.Count(string(original), r.find), "%s must have %q once: point the removal of %s at the code as it is now", r.file, r.find, r.rule)
		put := strings.NewReplacer("WITHOUT", fmt.Sprintf("ruleIsOut(%q)", string(r.rule)), "FOUND", r.find).Replace(r.put)
		sources[path] = strings.Replace(string(original), r.find, put, 1)

		file, err := parser.ParseFile(token.NewFileSet(), path, original, parser.PackageClauseOnly)
		require.NoError(t, err)
		sources[filepath.Join(filepath.Dir(path), "rule_is_out.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nfunc ruleIsOut(rule string) bool { return os.Getenv(%q) == rule }\n", file.Name, variable)
	}

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range sources {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		require.NoError(t, os.WriteFile(overlay.Replace[path], []byte(source), 0o600))
	}
	encoded, err := json.Marshal(overlay)
	require.NoError(t, err)
	path := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(path, encoded, 0o600))
	return path
}
