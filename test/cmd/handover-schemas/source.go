package main

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/handover-dev/handover/events"
)

// source is what reflection cannot tell of package events.
type source struct {
	comments map[string]string
	// constants has the values of each string type, by its name.
	constants map[string][]string
}

func readSource(dir string) (*source, error) {
	var commented jsonschema.Reflector
	if err := commented.AddGoComments(strings.TrimSuffix(reflect.TypeFor[events.Verb]().PkgPath(), dir), dir); err != nil {
		return nil, err
	}
	src, plain := &source{comments: commented.CommentMap, constants: map[string][]string{}}, strings.NewReplacer("\n", " ", "[", "", "]", "")
	for name, comment := range src.comments {
		src.comments[name] = plain.Replace(comment)
	}
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				src.noteConstant(spec)
			}
		}
	}
	return src, nil
}

func (src *source) noteConstant(spec *ast.ValueSpec) {
	kind, typed := spec.Type.(*ast.Ident)
	literal, isLiteral := spec.Values[0].(*ast.BasicLit)
	if !typed || !isLiteral {
		return
	}
	if value, err := strconv.Unquote(literal.Value); err == nil {
		src.constants[kind.Name] = append(src.constants[kind.Name], value)
	}
}

// strict is for what Handover reads: a field or a value that it does not know is refused.
func (src *source) strict(data any) *jsonschema.Schema { return src.reflect(data, false) }

// tolerant is for what it writes: a later version may add fields and values, so the known ones are only examples.
func (src *source) tolerant(data any) *jsonschema.Schema { return src.reflect(data, true) }

func (src *source) reflect(data any, open bool) *jsonschema.Schema {
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: true, AllowAdditionalProperties: open, CommentMap: src.comments,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			switch known := values(src.constants[t.Name()]...); {
			case known == nil:
				return nil
			case open:
				return &jsonschema.Schema{Type: "string", Examples: known}
			default:
				return &jsonschema.Schema{Type: "string", Enum: known}
			}
		},
	}
	schema := reflector.Reflect(data)
	schema.Version = ""
	return schema
}

// at returns the schema of a field.
func at(schema *jsonschema.Schema, field string) *jsonschema.Schema {
	return schema.Properties.Value(field)
}

func orNull(schema *jsonschema.Schema) {
	schema.Extras = map[string]any{"type": []string{schema.Type, "null"}}
	schema.Type = ""
}

func between(schema *jsonschema.Schema, least, most int64) {
	schema.Minimum, schema.Maximum = json.Number(strconv.FormatInt(least, 10)), json.Number(strconv.FormatInt(most, 10))
}

func values[T ~string](texts ...T) (all []any) {
	for _, text := range texts {
		all = append(all, text)
	}
	return all
}
