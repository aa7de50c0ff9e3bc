// Command handover-schemas writes events/schemas from package events: a JSON Schema
// for each public event, and an AsyncAPI document. Run it from the root of the checkout.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"text/template"
)

const (
	sourceDir = "events"
	outputDir = "events/schemas"
)

//go:embed asyncapi.yaml.tmpl
var asyncAPI string

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "handover-schemas:", err)
		os.Exit(1)
	}
}

func generate() error {
	src, err := readSource(sourceDir)
	if err != nil {
		return fmt.Errorf("%w; run this from the root of the checkout", err)
	}
	channels, err := src.channels()
	if err != nil {
		return err
	}
	var document bytes.Buffer
	if err := template.Must(template.New("").Parse(asyncAPI)).Execute(&document, channels); err != nil {
		return err
	}
	files := map[string][]byte{"asyncapi.yaml": document.Bytes()}
	for _, c := range channels {
		encoded, err := json.MarshalIndent(c.Schema, "", "  ")
		if err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
		files[c.Name+".json"] = append(encoded, '\n')
	}

	// An event that is gone takes its schema with it.
	if err := os.RemoveAll(outputDir); err != nil {
		return err
	}
	if err := os.Mkdir(outputDir, 0o755); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(outputDir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
