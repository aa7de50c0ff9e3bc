// Package faults kills Handover's processes and its bus in the middle of real operations, and has the tests
// of swaps and replacements that are too long for test/e2e. Run it with `make test-faults`.
package faults
