package manual

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

//go:embed blocks.yaml
var directions []byte

const directionsFile = "test/internal/manual/blocks.yaml"

// A Block is a shell block, with the directions that blocks.yaml has for it.
type Block struct {
	Passage
	Directions
}

// Directions say how a block is run, or why it is not. blocks.yaml describes the fields.
type Directions struct {
	Starts string `json:"starts"`

	Needs string `json:"needs"`
	RunBy string `json:"runBy"`

	Examples []string          `json:"examples"`
	Sandbox  Sandbox           `json:"sandbox"`
	Tools    []string          `json:"tools"`
	Twin     *Twin             `json:"twin"`
	Before   string            `json:"before"`
	Replace  map[string]string `json:"replace"`
	After    string            `json:"after"`
	Prints   string            `json:"prints"`
}

// Sandbox says where a block runs. By default it has a namespace in one that is shared.
type Sandbox string

const (
	// Alone is for a block that changes something outside its namespace.
	Alone Sandbox = "alone"
	// ItsOwn is for a block that starts a sandbox itself, from the checkout.
	ItsOwn Sandbox = "its own"
)

// A Twin is a StatefulSet to be brought for a member of a DataCluster.
type Twin struct {
	DataCluster string `json:"dataCluster"`
	Member      string `json:"member"`
	Name        string `json:"name"`
}

// Runs reports whether the test of the manual runs the block.
func (d Directions) Runs() bool { return d.Needs == "" && d.RunBy == "" }

// Blocks pairs the shell blocks with their directions, in the order of the page. Any of either that is left over is an error.
func Blocks(pages []Page) ([]Block, error) {
	var byPage map[string][]Directions
	if err := yaml.UnmarshalStrict(directions, &byPage); err != nil {
		return nil, fmt.Errorf("%s: %w", directionsFile, err)
	}
	var blocks []Block
	var flaws []error
	for _, page := range pages {
		for _, passage := range page.Blocks {
			left := byPage[page.Path]
			i := slices.IndexFunc(left, func(d Directions) bool { return strings.HasPrefix(passage.Text, d.Starts) })
			if i < 0 {
				flaws = append(flaws, fmt.Errorf("%s: say in %s how the block %.50q is run, or what it needs", passage.Where, directionsFile, passage.Text))
				continue
			}
			block := Block{passage, left[i]}
			blocks, flaws, byPage[page.Path] = append(blocks, block), append(flaws, block.check()), slices.Delete(left, i, i+1)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPage)) {
		for _, d := range byPage[path] {
			flaws = append(flaws, fmt.Errorf("%s: %s has no block that starts with %q", directionsFile, path, d.Starts))
		}
	}
	return blocks, errors.Join(flaws...)
}

func (b Block) check() error {
	for old := range b.Replace {
		if !strings.Contains(b.Text, old) {
			return fmt.Errorf("%s: the block has no %q, which %s replaces", b.Where, old, directionsFile)
		}
	}
	switch {
	case b.Sandbox != "" && b.Sandbox != Alone && b.Sandbox != ItsOwn:
		return fmt.Errorf("%s: in %s, its sandbox must be %q or %q", b.Where, directionsFile, Alone, ItsOwn)
	case b.Runs() && b.Prints == "":
		return fmt.Errorf("%s: say in %s what the block prints, or what it needs", b.Where, directionsFile)
	}
	return nil
}

// Script is the block as it is run, between its preparation and its check.
func (b Block) Script() string {
	text := b.Text
	for _, old := range slices.Sorted(maps.Keys(b.Replace)) {
		text = strings.ReplaceAll(text, old, b.Replace[old])
	}
	return b.Before + "\n" + text + "\n" + b.After + "\n"
}
