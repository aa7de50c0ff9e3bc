// Package eventschemas checks messages as a user's program would: by the committed AsyncAPI document and its schemas.
package eventschemas

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

// Reply stands for the subject of an answer.
const Reply = ""

// Channel is a subject of the document, with its event's schema.
type Channel struct {
	Name    string
	subject *regexp.Regexp
	schema  *jsonschema.Schema
}

// Channels are all of the document's.
type Channels []Channel

var parameter = regexp.MustCompile(`\\\{\w+\\\}`)

// Load reads asyncapi.yaml in dir.
func Load(dir string) (Channels, error) {
	text, err := os.ReadFile(filepath.Join(dir, "asyncapi.yaml"))
	if err != nil {
		return nil, err
	}
	var document struct {
		Channels map[string]struct {
			Address  string
			Messages map[string]struct {
				Payload struct {
					Schema struct {
						File string `json:"$ref"`
					}
				}
			}
		}
	}
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	var all Channels
	for name, c := range document.Channels {
		schema, err := compiler.Compile(filepath.Join(dir, c.Messages[name].Payload.Schema.File))
		if err != nil {
			return nil, err
		}
		subject := regexp.MustCompile("^" + parameter.ReplaceAllString(regexp.QuoteMeta(c.Address), `[^.]+`) + "$")
		all = append(all, Channel{Name: name, subject: subject, schema: schema})
	}
	return all, nil
}

// Check returns the name of a message's channel, and what is wrong with the message.
func (all Channels) Check(subject string, body []byte) (channel string, err error) {
	for _, c := range all {
		if !c.subject.MatchString(subject) {
			continue
		}
		event, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
		if err != nil {
			return c.Name, err
		}
		return c.Name, c.schema.Validate(event)
	}
	return "", fmt.Errorf("no channel has the subject %s", subject)
}
