// Package rules shows that the checks bite: with any one safety rule taken out of the product, a named test fails.
// Its tests have the build tag faults, and run with: make test-rules
package rules
