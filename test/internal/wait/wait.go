// Package wait polls for a condition, and says what was still missing if it gives up.
package wait

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A check is repeated less often as the wait goes on, which adds at most a tenth to it.
const fastest, slowest = 50 * time.Millisecond, time.Second

// A Check returns nil once its condition holds, and otherwise why it does not.
type Check func(ctx context.Context) error

type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// GiveUp marks the error of a Check as final.
func GiveUp(err error) error { return hopeless{err} }

// For repeats check until it passes, gives up, or ctx ends.
func For(ctx context.Context, what string, check Check) error {
	var last error
	began := time.Now()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if errors.As(err, new(hopeless)) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), last)
		case <-time.After(min(max(time.Since(began)/10, fastest), slowest)):
		}
	}
}

// Sleep reports whether the time passed before ctx ended. It is for a stand-in's own pace: a test waits with [For].
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// direct ignores proxy settings, which would send local traffic elsewhere.
var direct = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// HTTP passes when url answers 200.
func HTTP(url string) Check {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return GiveUp(err)
		}
		response, err := direct.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			body, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
			return fmt.Errorf("%s answers %s: %s", url, response.Status, body)
		}
		return nil
	}
}
