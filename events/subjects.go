package events

import (
	"fmt"
	"strings"
)

// The streams that keep the public subjects.
const (
	RequestStream      = "HANDOVER_REQUESTS"
	ProgressStream     = "HANDOVER_PROGRESS"
	AvailabilityStream = "HANDOVER_AVAILABILITY"
	DeadStream         = "HANDOVER_DEAD"
)

const (
	// ClusterScope stands in for the namespace of nodes and other cluster-wide objects.
	ClusterScope = "_"
	// Any matches every namespace, verb, operation or service in a subject that is read.
	Any = "*"
)

// MaxIDLength is the length of the longest operation id.
const MaxIDLength = 64

const maxLabelLength = 63

// RequestSubject is where a request is published.
func RequestSubject(namespace string, verb Verb) string {
	return "handover.request." + namespace + "." + string(verb)
}

// ProgressSubject is where an operation's record is kept.
func ProgressSubject(namespace, id string) string {
	return "handover.progress." + namespace + "." + id
}

// AvailabilitySubject is where a namespace's pods are announced as available, and as no longer so.
func AvailabilitySubject(namespace string) string {
	return "handover.availability." + namespace
}

// DeadSubject is where a service puts what it could not read.
func DeadSubject(service string) string {
	return "handover.dead." + service
}

// CheckID reports why id cannot name an operation.
func CheckID(id string) error {
	if !isID(id) {
		return fmt.Errorf("%.80q is no operation id: use 1 to %d letters, digits, - and _", id, MaxIDLength)
	}
	return nil
}

// CheckNamespace reports why namespace is neither a Kubernetes namespace nor [ClusterScope].
func CheckNamespace(namespace string) error {
	if namespace != ClusterScope && !isLabel(namespace) {
		return fmt.Errorf("%.80q is no namespace: use up to 63 lower-case letters, digits and -", namespace)
	}
	return nil
}

// Each allocation is checked at both ends, and regular expressions took as long as reading it did.

func isID(s string) bool {
	return isMadeOf(s, MaxIDLength, func(r rune) bool { return inLabel(r) || 'A' <= r && r <= 'Z' || r == '_' })
}

// isLabel reports whether s is a DNS label, as the name of a namespace or a Fleet is.
func isLabel(s string) bool {
	return isMadeOf(s, maxLabelLength, inLabel) && s[0] != '-' && s[len(s)-1] != '-'
}

func inLabel(r rune) bool { return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' }

func isMadeOf(s string, maxLength int, allowed func(rune) bool) bool {
	return s != "" && len(s) <= maxLength && !strings.ContainsFunc(s, func(r rune) bool { return !allowed(r) })
}

// splitSubject takes apart handover.<family>.<namespace>.<rest>.
func splitSubject(subject string) (namespace, rest string) {
	tokens := append(strings.SplitN(subject, ".", 4), "", "", "")
	return tokens[2], tokens[3]
}
