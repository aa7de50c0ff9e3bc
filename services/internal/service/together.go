package service

import "golang.org/x/sync/errgroup"

const atOnce = 8

// Together makes calls that do not depend on each other, and returns when all have.
func (e Env) Together(calls ...func()) {
	if e.Order != nil {
		for _, i := range e.Order(len(calls)) {
			calls[i]()
		}
		return
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, call := range calls {
		group.Go(func() error {
			call()
			return nil
		})
	}
	_ = group.Wait() // None returns an error.
}
