package events

import (
	"maps"
	"slices"
)

// Verbs returns the verbs that can be requested, in alphabetical order.
func Verbs() []Verb { return slices.Sorted(maps.Keys(shapes)) }

// Target says what the subject of the verb's requests names, as in "DataCluster". It is "" if the verb cannot be requested.
func (v Verb) Target() string { return shapes[v].target }

// Takes reports whether the data of the verb's requests may have the field with this JSON name.
func (v Verb) Takes(field string) bool {
	s, known := shapes[v]
	return known && s.takes(field)
}
