package http

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/handover-dev/handover/services/internal/driver"
)

type state string

const (
	// joining is on its way to serving.
	joining state = "joining"
	serving state = "serving"
	// draining takes in nothing, and gives away what it holds.
	draining state = "draining"
	// left is empty, and no longer counted on by the others.
	left state = "left"
	// twin copies what another member holds, and is not counted on either.
	twin state = "twin"
)

// outside reports whether the others do without a member in this state.
func (s state) outside() bool { return s == left || s == twin }

func (s state) excluded() bool { return s == draining || s == left }

// status is a member's account of itself.
type status struct {
	name       string
	state      state
	holds      int64
	healthy    bool
	minMembers int
	unit       string
	message    string
	// soleCopies is nil if the member does not say.
	soleCopies *int64
	// twins means that it knows the state twin. In that state, of names its source, and behind is nil if it cannot tell.
	twins  bool
	of     string
	behind *int64
}

// statusBody has pointers so that a missing field cannot pass for zero.
type statusBody struct {
	Name       *string `json:"name"`
	State      *state  `json:"state"`
	Holds      *int64  `json:"holds"`
	Healthy    *bool   `json:"healthy"`
	MinMembers *int    `json:"minMembers"`
	SoleCopies *int64  `json:"soleCopies"`
	Unit       string  `json:"unit"`
	Message    string  `json:"message"`
}

// twinBody is read apart, since an application that knows nothing of twins may use these names for something else.
type twinBody struct {
	Twins  bool   `json:"twins"`
	Of     string `json:"of"`
	Behind *int64 `json:"behind"`
}

func parseStatus(pod string, body []byte, redact func(string) string) (status, error) {
	var b statusBody
	var wrongType *json.UnmarshalTypeError
	var problem string
	switch err := json.Unmarshal(body, &b); {
	case errors.As(err, &wrongType) && wrongType.Field != "":
		problem = fmt.Sprintf("has a %q of the wrong type", wrongType.Field)
	case err != nil:
		problem = "is not one JSON object"
	default:
		problem = b.problem()
	}
	if problem != "" {
		return status{}, breach(pod, "its status "+problem)
	}
	// For a moment after a pod ends, its address may lead to another.
	if *b.Name != pod {
		return status{}, fmt.Errorf("%s calls itself %q, and must give the name of its pod", pod, clip(redact(*b.Name)))
	}
	var t twinBody
	if json.Unmarshal(body, &t) != nil {
		if t = (twinBody{}); *b.State == twin {
			return status{}, breach(pod, `its status has a "twins", "of" or "behind" of the wrong type`)
		}
	}
	return status{
		twins: t.Twins, of: t.Of, behind: t.Behind,
		name: pod, state: *b.State, holds: *b.Holds, healthy: *b.Healthy, minMembers: *b.MinMembers,
		soleCopies: b.SoleCopies, unit: clip(redact(b.Unit)), message: clip(redact(b.Message)),
	}, nil
}

func (b statusBody) problem() string {
	switch {
	case b.Name == nil:
		return `has no "name"`
	case b.State == nil:
		return `has no "state"`
	case b.Holds == nil:
		return `has no "holds"`
	case b.Healthy == nil:
		return `has no "healthy"`
	case b.MinMembers == nil:
		return `has no "minMembers"`
	case !slices.Contains([]state{joining, serving, draining, left, twin}, *b.State):
		return `has a "state" other than joining, serving, draining, left and twin`
	case *b.Holds < 0:
		return `has a negative "holds"`
	case b.SoleCopies != nil && *b.SoleCopies < 0:
		return `has a negative "soleCopies"`
	case *b.MinMembers < 0:
		return `has a negative "minMembers"`
	}
	return ""
}

func (s status) count(n int64) string { return fmt.Sprintf("%d %s", n, cmp.Or(s.unit, defaultUnit)) }

// saying adds the member's own explanation to ours.
func (s status) saying(format string, args ...any) string {
	text := fmt.Sprintf(format, args...)
	if s.message != "" {
		text += ": " + s.message
	}
	return text
}

// clip makes an application's text fit for one line of a terminal.
func clip(text string) string {
	const most = 200
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

func breach(pod, problem string) error {
	return &driver.Fault{
		Reason: "ContractBroken", Message: pod + " breaks the HTTP contract: " + problem,
		Remedy: "check port and path in spec.driver.http, and the application against docs/drivers/http.md",
	}
}
