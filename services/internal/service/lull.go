package service

import (
	"sync"
	"time"
)

// Lull has loops leave the processor to an answer that someone waits for. It lasts for Length, and begins at most once in Every.
type Lull struct {
	Length, Every time.Duration

	mu    sync.Mutex
	began time.Time
}

// Begin starts a lull, unless it is too soon after the last.
func (l *Lull) Begin(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.began) >= l.Every {
		l.began = now
	}
}

// Left returns how much longer it lasts.
func (l *Lull) Left(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(0, l.began.Add(l.Length).Sub(now))
}
