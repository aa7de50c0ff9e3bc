package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/envelope"
)

// MaxReplicas is the largest size that a request may ask for.
const MaxReplicas = 1000

// shape is what a verb's request must hold.
type shape struct {
	target string
	// fields are those of the data that it may have, beside dryRun.
	fields []string
	check  func(Request) error
}

const (
	anOperation = "operation"
	someNodes   = "node, or of several"
)

var shapes = map[Verb]shape{
	VerbScale:    {target: "DataCluster", fields: []string{"replicas"}, check: checkScale},
	VerbEvacuate: {target: "pod"},
	VerbRestore:  {target: "pod"},
	VerbSwap:     {target: "pod", fields: []string{"in", "hold", "deadlineSeconds"}, check: checkSwap},
	VerbComplete: {target: anOperation},
	VerbReplace:  {target: "pod or DataCluster", fields: []string{"all", "storageClass", "size", "deadlineSeconds"}, check: checkReplace},
	VerbCancel:   {target: anOperation},
	VerbConvert:  {target: "node", fields: []string{"role"}, check: checkConvert},
	VerbRevert:   {target: "node", check: checkClusterScope},
	VerbRetire:   {target: someNodes, fields: []string{"selector", "deadlineSeconds", "force"}, check: checkRetire},
}

func (s shape) takes(name string) bool { return name == "dryRun" || slices.Contains(s.fields, name) }

// listFields words the fields, as in `"replicas" and "dryRun"`.
func (s shape) listFields() string {
	if len(s.fields) == 0 {
		return `"dryRun"`
	}
	return `"` + strings.Join(s.fields, `", "`) + `" and "dryRun"`
}

// field is one of a request's data. Its value points into that.
type field struct {
	name  string
	value any
	want  string
}

func (d *RequestData) fields() []field {
	const number, boolean, text = "a whole number, without quotes", "true or false, without quotes", "text, in quotes"
	return []field{
		{"dryRun", &d.DryRun, boolean},
		{"replicas", &d.Replicas, number},
		{"role", &d.Role, text},
		{"in", &d.In, text},
		{"hold", &d.Hold, boolean},
		{"deadlineSeconds", &d.DeadlineSeconds, number},
		{"all", &d.All, boolean},
		{"storageClass", &d.StorageClass, text},
		{"size", &d.Size, text},
		{"selector", &d.Selector, text},
		{"force", &d.Force, boolean},
	}
}

func shapeOf(verb Verb) (shape, error) {
	s, known := shapes[verb]
	if !known {
		return s, fmt.Errorf("unknown verb %.80q: use one of %q", verb, slices.Sorted(maps.Keys(shapes)))
	}
	return s, nil
}

// ReadRequest reads a request strictly: an unknown, repeated or missing field is an
// error that names it. The namespace and verb come from the NATS subject, which is
// what permissions guard. On error the result holds as much as could be read.
func ReadRequest(msg *nats.Msg) (Request, error) {
	namespace, verb := splitSubject(msg.Subject)
	e, err := envelope.Open(msg)
	r := Request{ID: e.ID, Namespace: namespace, Verb: Verb(verb), Target: e.Subject, Source: e.Source}
	if err != nil {
		return r, fmt.Errorf(`%w; a request needs "specversion":"1.0", "id", "source", "type", "subject" and its "data"`, err)
	}
	shape, err := shapeOf(r.Verb)
	if err != nil {
		return r, err
	}
	if e.Type != r.Verb.Type() {
		return r, fmt.Errorf("type %.80q does not belong on %s: use %q", e.Type, msg.Subject, r.Verb.Type())
	}
	// Unknown attributes are legal CloudEvents, but ignoring these would make a dry run real, or commit a swap that was to be held.
	for _, f := range r.Data.fields() {
		if shape.takes(f.name) && slices.ContainsFunc(e.Extensions, func(name string) bool { return strings.EqualFold(name, f.name) }) {
			return r, fmt.Errorf(`%q stands beside the data: move it into "data"`, f.name)
		}
	}
	if r.Data, err = shape.read(e.Data); err != nil {
		return r, err
	}
	return r, r.Validate()
}

// read walks the fields itself, because encoding/json forgives wrong case, repeats and null.
func (s shape) read(raw json.RawMessage) (RequestData, error) {
	var data RequestData
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return data, nil
	}
	known, fields := s.listFields(), data.fields()
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') || !json.Valid(raw) {
		return data, fmt.Errorf(`"data" is %.40s: it must be a JSON object, whose fields are %s`, raw, known)
	}
	seen := map[json.Token]bool{}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err = errors.Join(err, decoder.Decode(&value)); err != nil {
			return data, fmt.Errorf(`reading "data": %w`, err)
		}
		i := slices.IndexFunc(fields, func(f field) bool { return name == f.name && s.takes(f.name) })
		switch {
		case seen[name]:
			return data, fmt.Errorf("%q is given twice: keep one", name)
		case i < 0:
			return data, fmt.Errorf("unknown field %.80q in the data, which takes %s", name, known)
		case string(value) == "null" || json.Unmarshal(value, fields[i].value) != nil:
			return data, fmt.Errorf("%q is %.40s: it must be %s", name, value, fields[i].want)
		}
		seen[name] = true
	}
	return data, nil
}
