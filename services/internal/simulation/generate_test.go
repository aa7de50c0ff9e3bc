package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// scenario makes the script for a seed: something is installed and asked for, and then anything may happen.
func scenario(seed int) []string {
	g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), theme: themeOf(seed), clusters: []string{"store"}}
	g.lines = []string{fmt.Sprint("seed ", seed, " hasty")}
	if g.add(g.installs); strings.Contains(strings.Join(g.lines, " "), "other") {
		g.clusters = append(g.clusters, "other")
	}
	g.add(faults)
	g.add(g.openings)
	for range 2 + g.IntN(12) {
		g.add([]string{"{gap}"})
		g.add([][]string{faults, g.faults, g.wishes, g.wishes}[g.IntN(4)])
	}
	return g.lines
}

type generator struct {
	*rand.Rand
	theme
	lines    []string
	clusters []string
	requests int
}

func (g *generator) oneOf(choices []string) string { return choices[g.IntN(len(choices))] }

// add fills in one of the templates. A blank that it has twice gets the same value.
func (g *generator) add(templates []string) {
	text := g.oneOf(templates)
	for strings.Contains(text, "{") {
		name := text[strings.Index(text, "{")+1 : strings.Index(text, "}")]
		text = strings.ReplaceAll(text, "{"+name+"}", g.fill(name))
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			g.lines = append(g.lines, strings.Join(words, " "))
		}
	}
}

func (g *generator) fill(blank string) string {
	switch blank {
	case "cluster":
		return g.oneOf(g.clusters)
	case "new", "next":
		g.requests++
		return fmt.Sprint("r", g.requests)
	case "old":
		return fmt.Sprint("r", max(g.requests-g.IntN(3), 1))
	}
	if own, found := g.blanks[blank]; found {
		return g.oneOf(own)
	}
	return g.oneOf(blanks[blank])
}
