// Package words keeps counts and lists in messages readable, and short in a large cluster.
package words

import (
	"fmt"
	"strings"
)

// Count writes "1 copy" or "2 copies".
func Count[N int | int64 | uint64](n N, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "y"):
		return fmt.Sprintf("%d %sies", n, strings.TrimSuffix(noun, "y"))
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// First lists up to few names, and counts the rest.
func First(few int, names []string) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
