package events

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	maxSelectors     = 64
	maxTimeoutMillis = int64(IdempotencyWindow / time.Millisecond)
	maxLeaseSeconds  = int64(IdempotencyWindow / time.Second)
)

var (
	labelKey   = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)
	labelValue = regexp.MustCompile(`^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$`)
	// reservedKey matches what Handover, Kubernetes and the node autoscalers act on.
	reservedKey = regexp.MustCompile(`^agones\.dev/fleet$|(^|\.)(handover\.dev|kubernetes\.io|k8s\.io|karpenter\.sh)/`)
)

// Validate reports the first thing that is wrong with r, and how to put it right.
func (r AllocationRequest) Validate() error {
	if err := cmp.Or(CheckID(r.ID), CheckNamespace(r.Namespace), r.Metadata.Validate()); err != nil {
		return err
	}
	switch {
	case r.Fleet == "" && len(r.Selectors) == 0:
		return errors.New(`the request names no server: set "subject" to a Fleet, or give "selectors" in the data`)
	case r.Fleet != "" && !isLabel(r.Fleet):
		return fmt.Errorf("%.80q cannot name a Fleet: give its name alone, in lower case, with no kind or namespace", r.Fleet)
	case len(r.Selectors) > maxSelectors:
		return fmt.Errorf(`there are %d "selectors": use up to %d`, len(r.Selectors), maxSelectors)
	case r.Scheduling != "" && r.Scheduling != Packed && r.Scheduling != Distributed:
		return fmt.Errorf(`"scheduling" is %.40q: use %q or %q`, r.Scheduling, Packed, Distributed)
	case r.TimeoutMillis < 0 || r.TimeoutMillis > maxTimeoutMillis:
		return fmt.Errorf(`"timeoutMillis" is %d: use a number up to %d`, r.TimeoutMillis, maxTimeoutMillis)
	case r.LeaseSeconds < 0 || r.LeaseSeconds > maxLeaseSeconds:
		return fmt.Errorf(`"leaseSeconds" is %d: use a number up to %d`, r.LeaseSeconds, maxLeaseSeconds)
	}
	for i, selector := range r.Selectors {
		if err := selector.validate(); err != nil {
			return fmt.Errorf("selectors[%d]: %w", i, err)
		}
		if r.LeaseSeconds > 0 && selector.State == ServerAllocated {
			return fmt.Errorf(`selectors[%d] asks for an Allocated server, whose other players a lease would cut off: leave out "leaseSeconds"`, i)
		}
	}
	for i, priority := range r.Priorities {
		if (priority.Counter == "") == (priority.List == "") {
			return fmt.Errorf(`priorities[%d]: name either a "counter" or a "list"`, i)
		}
	}
	for name, change := range r.Counters {
		if change.Capacity != nil && *change.Capacity < 0 {
			return fmt.Errorf(`counter %.80q: "capacity" is %d: use a number from 0 up`, name, *change.Capacity)
		}
	}
	for name, change := range r.Lists {
		if err := change.Validate(); err != nil {
			return fmt.Errorf("list %.80q: %w", name, err)
		}
	}
	return nil
}

func (s ServerSelector) validate() error {
	if s.State != "" && s.State != ServerReady && s.State != ServerAllocated {
		return fmt.Errorf(`"state" is %.40q: use %q or %q`, s.State, ServerReady, ServerAllocated)
	}
	for name, c := range s.Counters {
		if err := cmp.Or(checkBounds("Count", c.MinCount, c.MaxCount), checkBounds("Available", c.MinAvailable, c.MaxAvailable)); err != nil {
			return fmt.Errorf("counter %.80q: %w", name, err)
		}
	}
	for name, l := range s.Lists {
		if err := checkBounds("Available", l.MinAvailable, l.MaxAvailable); err != nil {
			return fmt.Errorf("list %.80q: %w", name, err)
		}
	}
	return nil
}

func checkBounds(what string, least, most int64) error {
	if least < 0 || most < 0 || most != 0 && most < least {
		return fmt.Errorf(`"min%s" is %d and "max%[1]s" %[3]d: use numbers from 0 up, the smaller first`, what, least, most)
	}
	return nil
}

// Validate reports a capacity or a value that no list can have.
func (c ListChange) Validate() error {
	if c.Capacity != nil && (*c.Capacity < 0 || *c.Capacity > MaxListCapacity) {
		return fmt.Errorf(`"capacity" is %d: use a number from 0 to %d`, *c.Capacity, MaxListCapacity)
	}
	for _, value := range c.Add {
		if len(value) > MaxListValueLength {
			return fmt.Errorf("the value %.40q… has %d bytes: use up to %d", value, len(value), MaxListValueLength)
		}
	}
	return nil
}

// Validate reports what Kubernetes would refuse on a pod, and keys that are not the caller's to set.
func (m Metadata) Validate() error {
	for key, value := range m.Labels {
		if err := checkKey(key); err != nil {
			return fmt.Errorf("label %w", err)
		}
		if !labelValue.MatchString(value) {
			return fmt.Errorf("label %q cannot be %.80q: use up to 63 letters, digits, -, _ and ., or an annotation", key, value)
		}
	}
	for key := range m.Annotations {
		if err := checkKey(key); err != nil {
			return fmt.Errorf("annotation %w", err)
		}
	}
	return nil
}

func checkKey(key string) error {
	const maxPrefix = 253
	if !labelKey.MatchString(key) || strings.IndexByte(key, '/') > maxPrefix {
		return fmt.Errorf("%.80q is no valid key: use up to 63 letters, digits, -, _ and ., after an optional prefix such as example.com/", key)
	}
	if reservedKey.MatchString(key) {
		return fmt.Errorf("%q is reserved for Handover or Kubernetes: use a prefix of your own", key)
	}
	return nil
}
