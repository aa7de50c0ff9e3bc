// Package fuzztest makes a fuzz test search a little in every ordinary run, where Go would only replay its samples.
package fuzztest

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const mutants = 1500

var (
	token   = regexp.MustCompile(`(?s)"[^"]*"|\w+|.`)
	awkward = []string{
		"", " ", "\n", "\r\n", "\x00", "\xff", "\ufeff", "é", `\`, `"`, `""`, "null", "true", "{}", "[]", ".", "*", ">", "_", "=", ",",
		"0", "-1", "1.5", "4294967296", "99999999999999999999", strings.Repeat("a", 300),
	}
)

// Run checks a property of the samples and of mutants of them, which are the same in every run.
func Run(f *testing.F, samples []string, property func(t *testing.T, input string)) {
	var pool [][]string
	for _, sample := range samples {
		f.Add(sample)
		pool = append(pool, token.FindAllString(sample, -1))
	}
	random := rand.New(rand.NewPCG(1, 1))
	// The fuzzer makes its own, and would spend its time on these first.
	fuzzing := flag.Lookup("test.fuzz").Value.String() != ""
	for i := 0; i < mutants && !fuzzing; i++ {
		tokens := pool[i%len(pool)]
		for range 1 + random.IntN(2) {
			tokens = mutate(random, tokens, pool[random.IntN(len(pool))])
		}
		f.Add(strings.Join(tokens, ""))
	}
	f.Fuzz(func(t *testing.T, input string) {
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the input was %q", input)
			}
		})
		property(t, input)
	})
}

// mutate changes whole words, so that a mutant often gets past the syntax and reaches the meaning.
func mutate(random *rand.Rand, tokens, donor []string) []string {
	span := func(of []string, longest int) (from, to int) {
		from = random.IntN(len(of) + 1)
		return from, min(len(of), from+1+random.IntN(longest))
	}
	from, to := span(tokens, 4)
	var put []string
	switch random.IntN(5) {
	case 0: // The span is left out.
	case 1:
		put = slices.Repeat(tokens[from:to], 2)
	case 2:
		put = []string{strings.ToUpper(strings.Join(tokens[from:to], ""))}
	case 3:
		start, end := span(donor, 4)
		put = donor[start:end]
	default:
		put, to = []string{awkward[random.IntN(len(awkward))]}, min(to, from+1)
	}
	return slices.Concat(tokens[:from], put, tokens[to:])
}
