// Package outages runs each kind of operation under each kind of fault, with real processes, and
// requires the outcome of a clean run. Run it with `make test-outages`.
package outages
