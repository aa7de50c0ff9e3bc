// Package manual checks README.md and docs/ as far as that takes no cluster. TestManual in test/faults runs their shell blocks.
package manual

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"

	"github.com/handover-dev/handover/test/internal/manual"
	"github.com/handover-dev/handover/test/internal/programs"
)

const root = "../.."

func pages(t *testing.T) []manual.Page {
	pages, err := manual.Read(root)
	require.NoError(t, err)
	return pages
}

func TestEveryBlockIsRunOrSaysWhatItNeeds(t *testing.T) {
	blocks, err := manual.Blocks(pages(t))
	require.NoError(t, err)
	require.NotEmpty(t, blocks)
}

func TestLinksResolve(t *testing.T) {
	all := pages(t)
	for _, page := range all {
		for _, link := range page.Links {
			if err := resolve(all, page.Path, link.Text); err != nil {
				t.Errorf("%s: %v", link.Where, err)
			}
		}
	}
	for _, broken := range []string{"nothing.md", "cli.md#nothing", "#nothing"} {
		assert.Error(t, resolve(all, "docs/ui.md", broken), broken)
	}
}

func resolve(pages []manual.Page, from, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	file := from
	if target.Path != "" {
		file = path.Join(path.Dir(from), target.Path)
	}
	if _, err := os.Stat(filepath.Join(root, file)); err != nil {
		return fmt.Errorf("there is no %s", file)
	}
	hasAnchor := func(p manual.Page) bool { return p.Path == file && slices.Contains(p.Anchors, target.Fragment) }
	if target.Fragment != "" && !slices.ContainsFunc(pages, hasAnchor) {
		return fmt.Errorf("%s has no heading for #%s", file, target.Fragment)
	}
	return nil
}

func TestCommandsParse(t *testing.T) {
	paths, err := programs.Handover.Install(t.Context())
	require.NoError(t, err)
	seen := map[string]bool{}
	for _, page := range pages(t) {
		inline := slices.DeleteFunc(page.Spans, func(span manual.Passage) bool { return !mention.MatchString(span.Text) })
		for i, span := range inline { // A sentence may name a flag without its value.
			inline[i].Text = lastFlag.ReplaceAllString(span.Text, "$0 "+filler)
		}
		for _, passage := range slices.Concat(page.Blocks, inline) {
			commands, err := commandsIn(passage.Text)
			assert.NoError(t, err, passage.Where)
			for _, args := range commands {
				if line := strings.Join(args, " "); !seen[line] {
					seen[line] = true
					assert.NoError(t, parse(paths["handover"], args), "%s: handover %s", passage.Where, line)
				}
			}
		}
	}
	require.True(t, seen["scale store --replicas 3 --dry-run"], "the README's first command was not found")
	for _, wrong := range []string{"scael store", "scale store --replica 3", "scale store --replicas many", "get pods"} {
		assert.Error(t, parse(paths["handover"], strings.Fields(wrong)), wrong)
	}
}

var (
	mention     = regexp.MustCompile(`^(kubectl )?handover `)
	lastFlag    = regexp.MustCompile(` --[a-z-]+$`)
	placeholder = regexp.MustCompile(`^[A-Z]+(\.\.\.)?$|^\.\.\.$`)
	angled      = regexp.MustCompile(`<[a-z-]+>`)
)

// filler stands for a placeholder or a variable. It passes for a name, an id, a number and a duration.
const filler = "0"

// commandsIn returns the arguments of each call of handover in a script.
func commandsIn(script string) (commands [][]string, _ error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(angled.ReplaceAllString(script, filler)), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			return true
		}
		var words []string
		for _, word := range call.Args {
			if words = append(words, word.Lit()); word.Lit() == "" || placeholder.MatchString(word.Lit()) {
				words[len(words)-1] = filler
			}
		}
		for _, start := range [][]string{{"handover"}, {"bin/handover"}, {"kubectl", "handover"}, {"docker", "compose", "exec", "shell", "handover"}} {
			if len(words) > len(start) && slices.Equal(words[:len(start)], start) {
				commands = append(commands, words[len(start):])
			}
		}
		return true
	})
	return commands, nil
}

var groupUsage = regexp.MustCompile(`(?m)^  handover (.*) \[command\]$`)

// parse has the real command read its command line. With --help, it does nothing else.
func parse(handover string, args []string) error {
	help, err := exec.Command(handover, append([]string{"--help=true"}, args...)...).CombinedOutput()
	if err != nil {
		return errors.New(string(help))
	}
	// For a subcommand that it does not know, it shows the help of the group.
	if group := groupUsage.FindSubmatch(help); group != nil {
		if next := slices.Index(args, string(group[1])) + 1; next < len(args) && args[next] != filler && !strings.HasPrefix(args[next], "-") {
			return fmt.Errorf("%s has no subcommand %q", group[1], args[next])
		}
	}
	return nil
}
