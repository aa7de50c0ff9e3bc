package record

import (
	"context"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/handover-dev/handover/services/internal/bus"
)

// roomInterval is short beside the hours that a namespace needs, at its pace, to fill the stream's last fifth.
const roomInterval = time.Minute

// WatchRoom keeps [Store.IsCrowding] up to date until ctx ends.
func (s *Store) WatchRoom(ctx context.Context, conn *bus.Conn, log zerolog.Logger) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, roomInterval)
		defer cancel()
		if err := s.MeasureRoom(ctx, conn); err != nil {
			log.Debug().Err(err).Msg("cannot tell how full the stream of records is")
		}
	}, roomInterval)
}

// MeasureRoom looks once.
func (s *Store) MeasureRoom(ctx context.Context, conn *bus.Conn) error {
	crowding, err := conn.Crowding(ctx, "handover.progress.>")
	if err == nil {
		s.crowding.Store(&crowding)
	}
	return err
}

// IsCrowding reports whether a namespace's records are about to leave no room for others'.
func (s *Store) IsCrowding(namespace string) bool {
	crowding := s.crowding.Load()
	return crowding != nil && (*crowding)[namespace]
}
