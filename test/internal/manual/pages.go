// Package manual reads README.md and docs/, and knows how each of their shell blocks is run.
package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is one Markdown file. Its path is from the root of the checkout.
type Page struct {
	Path string
	// Anchors are those that GitHub gives its headings.
	Anchors []string
	// Links are the targets of links and images, Spans the inline code, and Blocks the commands of each shell block.
	Links, Spans, Blocks []Passage
}

// A Passage is some text of a page.
type Passage struct {
	// Where is the page and the line, as in "docs/cli.md:61".
	Where string
	Text  string
}

// Read reads every page of a checkout.
func Read(root string) ([]Page, error) {
	files := os.DirFS(root)
	paths := []string{"README.md"}
	if err := fs.WalkDir(files, "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			paths = append(paths, path)
		}
		return err
	}); err != nil {
		return nil, err
	}
	var pages []Page
	for _, path := range paths {
		source, err := fs.ReadFile(files, path)
		if err != nil {
			return nil, err
		}
		pages = append(pages, Parse(path, source))
	}
	return pages, nil
}

// Parse reads one page.
func Parse(path string, source []byte) Page {
	page := Page{Path: path}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // The visitor never fails.
		if !entering {
			return ast.WalkContinue, nil
		}
		here := func(text string) Passage {
			return Passage{fmt.Sprintf("%s:%d", path, 1+bytes.Count(source[:max(node.Pos(), 0)], []byte("\n"))), text}
		}
		switch node := node.(type) {
		case *ast.Heading:
			page.addAnchor(textOf(node, source))
		case *ast.Link:
			page.Links = append(page.Links, here(string(node.Destination)))
		case *ast.Image:
			page.Links = append(page.Links, here(string(node.Destination)))
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, here(strings.ReplaceAll(textOf(node, source), "\n", " ")))
		case *ast.CodeBlock: // With no language to say otherwise, it may be commands.
			page.Blocks = append(page.Blocks, here(string(node.Lines().Value(source))))
		case *ast.FencedCodeBlock:
			switch body := string(node.Lines().Value(source)); string(node.Language(source)) {
			case "sh", "bash", "shell":
				page.Blocks = append(page.Blocks, here(body))
			case "console":
				page.Blocks = append(page.Blocks, here(typed(body)))
			}
		}
		return ast.WalkContinue, nil
	})
	return page
}

func textOf(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

func (p *Page) addAnchor(heading string) {
	stem := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := stem
	for i := 1; slices.Contains(p.Anchors, anchor); i++ {
		anchor = fmt.Sprintf("%s-%d", stem, i)
	}
	p.Anchors = append(p.Anchors, anchor)
}

// typed picks the commands out of a transcript.
func typed(transcript string) (commands string) {
	for line := range strings.Lines(transcript) {
		if command, prompted := strings.CutPrefix(line, "$ "); prompted || strings.HasSuffix(commands, "\\\n") {
			commands += command
		}
	}
	return commands
}
