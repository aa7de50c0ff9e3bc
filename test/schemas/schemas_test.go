// Package schemas tests events/schemas, with tools that took no part in making it. test/e2e checks live events too.
package schemas

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/eventschemas"
	"github.com/handover-dev/handover/test/internal/programs"
)

const dir = "../../events/schemas"

func load(t *testing.T) eventschemas.Channels {
	channels, err := eventschemas.Load(dir)
	require.NoError(t, err)
	return channels
}

func TestTheAsyncAPIParserReadsTheDocument(t *testing.T) {
	work := t.TempDir()
	err := programs.NodeProject(t.Context(), "testdata/parser", work)
	if errors.Is(err, programs.ErrNotAvailable) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	// The parser gets a copy, because `go test` forgets a cached result only for files that the test itself reads.
	require.NoError(t, os.CopyFS(work, os.DirFS(dir)))
	parser := exec.CommandContext(t.Context(), "node", "validate.js", filepath.Join(work, "asyncapi.yaml"))
	parser.Dir, parser.Stderr = work, t.Output()
	operations, err := parser.Output()
	require.NoError(t, err)

	require.Contains(t, string(operations), "receive handover.request.{namespace}.scale dev.handover.request.scale.v1\n")
	require.Contains(t, string(operations), "receive handover.request._.convert dev.handover.request.convert.v1\n")
	require.Contains(t, string(operations), "send handover.progress.{namespace}.{operation} dev.handover.progress.accepted.v1 ")
	for _, verb := range events.Verbs() {
		require.Contains(t, string(operations), verb.Type(), "run `make generate`")
	}
}

func TestRecordedEventsFit(t *testing.T) {
	channels := load(t)
	for _, name := range []string{"requests", "progress", "availability", "allocation", "dead"} {
		recorded, err := os.ReadFile("../../services/internal/formats/testdata/1/" + name + ".events")
		require.NoError(t, err)
		require.NotEmpty(t, recorded)
		for line := range strings.Lines(string(recorded)) {
			subject, body, _ := strings.Cut(line, " ")
			if strings.Contains(body, `"type":"`+events.AllocationType) {
				subject = eventschemas.Reply
			}
			_, err := channels.Check(subject, []byte(body))
			require.NoError(t, err, line)

			_, err = channels.Check(subject, []byte(strings.Replace(body, `"data":{`, `"data":{"addedLater":1,`, 1)))
			strict := strings.Contains(body, `"type":"dev.handover.request.`) && strings.Contains(body, `"data":{`)
			require.Equal(t, strict, err != nil, "with a field that is unknown: %v\n%s", err, line)
		}
	}
}

func TestTheSchemasAndTheReadersAgreeOnRequests(t *testing.T) {
	channels := load(t)
	for _, c := range []struct {
		subject, rest string
		valid         bool
	}{
		{"request.demo.scale", `"data":{"replicas":0,"dryRun":true}`, true},
		{"request.demo.scale", `"data":{"replicas":3},"comment":"an extension"`, true},
		{"request.demo.scale", `"data":{}`, false},
		{"request.demo.scale", `"time":"2026-01-01T00:00:00Z"`, false},
		{"request.demo.scale", `"data":{"replica":3}`, false},
		{"request.demo.scale", `"data":{"replicas":"3"}`, false},
		{"request.demo.scale", `"data":{"replicas":1001}`, false},
		{"request.demo.scale", `"data":{"replicas":3,"hold":true}`, false},
		{"request.demo.scale", `"data":{"replicas":3},"dryRun":true`, false},
		{"request.demo.evacuate", `"time":"2026-01-01T00:00:00Z"`, true},
		{"request.demo.evacuate", `"data":null`, true},
		{"request.demo.swap", `"data":{"in":"twin-0","hold":true,"deadlineSeconds":60}`, true},
		{"request.demo.swap", `"data":{"hold":true}`, false},
		{"request.demo.replace", `"data":{"all":true,"size":"20Gi"}`, true},
		{"request.demo.replace", `"data":{"deadlineSeconds":-1}`, false},
		{"request._.convert", `"data":{"role":"edge"}`, true},
		{"request._.convert", `"data":{"role":"fog"}`, false},
		{"request.demo.convert", `"data":{"role":"edge"}`, false},
		{"request._.rollout", `"data":{}`, false},
		{"allocate.demo", `"data":{"selectors":[{"state":"Allocated","counters":{"players":{"minAvailable":1}}}],"counters":{"players":{"add":1}}}`, true},
		{"allocate.demo", `"data":{"selectors":[{"state":"Reserved"}]}`, false},
		{"allocate.demo", `"data":{"selectors":[{"matchLabel":{}}]}`, false},
		{"allocate.demo", `"data":{"leaseSeconds":301}`, false},
	} {
		tokens := strings.Split(c.subject, ".")
		verb, read := tokens[len(tokens)-1], func(msg *nats.Msg) error { _, err := events.ReadRequest(msg); return err }
		if tokens[0] == "allocate" {
			verb, read = "allocate", func(msg *nats.Msg) error { _, err := events.ReadAllocationRequest(msg); return err }
		}
		msg := &nats.Msg{Subject: "handover." + c.subject, Data: fmt.Appendf(nil,
			`{"specversion":"1.0","id":"a-1","source":"test","type":%q,"subject":"store",%s}`, events.Verb(verb).Type(), c.rest)}
		_, err := channels.Check(msg.Subject, msg.Data)
		require.Equal(t, c.valid, err == nil, "the schema of %s, for %s: %v", c.subject, c.rest, err)
		require.Equal(t, c.valid, read(msg) == nil, "the reader of %s, for %s", c.subject, c.rest)
	}
}
