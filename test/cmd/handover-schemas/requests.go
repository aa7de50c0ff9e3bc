package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/handover-dev/handover/events"
)

// request describes a verb from the table that the planner reads requests by.
func (src *source) request(verb events.Verb) (channel, error) {
	data := src.strict(events.RequestData{})
	between(at(data, "replicas"), 0, events.MaxReplicas)
	between(at(data, "deadlineSeconds"), 0, math.MaxInt32)
	for _, field := range slices.Collect(data.Properties.KeysFromOldest()) {
		if !verb.Takes(field) {
			data.Properties.Delete(field)
		}
	}

	scope := namespace
	required, possible := requiredFields(verb, "demo", data)
	if !possible {
		scope = events.ClusterScope
		if required, possible = requiredFields(verb, scope, data); !possible {
			return channel{}, errors.New("no request made of sample values is valid: teach sampleOf a value for its new field")
		}
	}
	data.Required = required

	schema := cloudEvent("A request to "+string(verb), fmt.Sprintf("The %s to act on.", verb.Target()), data, verb.Type())
	tighten(schema, "The operation's id. Sending the same request under it again joins that operation.")
	schema.Required = append(schema.Required, "subject")
	return channel{Name: "request-" + string(verb), Address: events.RequestSubject(scope, verb), Stream: events.RequestStream, Received: true, Schema: schema}, nil
}

// requiredFields tries each set of the fields on [events.Request.Validate], and returns those that every valid set has.
func requiredFields(verb events.Verb, namespace string, data *jsonschema.Schema) (required []string, possible bool) {
	fields := slices.Collect(data.Properties.KeysFromOldest())
	required = slices.Clone(fields)
	for set := range 1 << len(fields) {
		given := map[string]any{}
		for i, field := range fields {
			if set&(1<<i) != 0 {
				given[field] = sampleOf(at(data, field))
			}
		}
		request := events.Request{ID: "id", Namespace: namespace, Verb: verb, Target: "target"}
		if encoded, err := json.Marshal(given); err == nil && json.Unmarshal(encoded, &request.Data) == nil && request.Validate() == nil {
			required, possible = slices.DeleteFunc(required, func(field string) bool { return given[field] == nil }), true
		}
	}
	return required, possible
}

func sampleOf(field *jsonschema.Schema) any {
	switch {
	case len(field.Enum) > 0:
		return field.Enum[0]
	case field.Type == "boolean":
		return true
	case field.Type == "integer":
		return 1
	}
	return "name"
}

func (src *source) allocationRequest() *jsonschema.Schema {
	data := src.strict(events.AllocationRequest{})
	at(at(data, "selectors").Items, "state").Enum = values(events.ServerReady, events.ServerAllocated)
	between(at(data, "timeoutMillis"), 0, events.IdempotencyWindow.Milliseconds())
	between(at(data, "leaseSeconds"), 0, int64(events.IdempotencyWindow.Seconds()))

	schema := cloudEvent("A request for a game server", "The Fleet. Without one, the data must have selectors.", data, events.AllocateType)
	tighten(schema, "The idempotency key.")
	return schema
}

// tighten adds what all requests share.
func tighten(request *jsonschema.Schema, idMeans string) {
	*at(request, "id") = jsonschema.Schema{Type: "string", Pattern: fmt.Sprintf("^[A-Za-z0-9_-]{1,%d}$", events.MaxIDLength), Description: idMeans}
	request.PropertyNames = &jsonschema.Schema{Not: &jsonschema.Schema{Enum: values("dryRun", "dryrun")}}
	if data := at(request, "data"); len(data.Required) == 0 {
		request.Required = slices.DeleteFunc(request.Required, func(name string) bool { return name == "data" })
		orNull(data)
	}
}
