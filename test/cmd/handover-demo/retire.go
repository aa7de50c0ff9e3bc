package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/handover-dev/handover/test/internal/guests"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/internal/wait"
	"github.com/handover-dev/handover/test/sandbox"
)

const match = 20 * time.Second

func retire(ctx context.Context, s *sandbox.Sandbox, load *streamload.Load) error {
	node, err := s.NodeOf(ctx, sandbox.Demo, "store-1")
	if err != nil {
		return err
	}
	heading(fmt.Sprintf("Giving %s, which runs store-1, a live game session, an idle game server and a web pod that is still warming", node))
	seated, err := guests.Seat(ctx, s, sandbox.Demo, node)
	if err != nil {
		return err
	}

	heading(fmt.Sprintf("Retiring %s, while the writer publishes and a player plays a match of %s", node, match))
	stopWriting, stopPlaying := load.KeepWriting(ctx), seated.Watch(ctx, match)
	stopCounting := wait.Stopwatch(ctx, streamload.Shortfall(s, sandbox.Demo))
	err = show(ctx, s, "handover", "retire", node)
	short, live, outcome := stopCounting(), stopWriting(), stopPlaying()
	if err != nil {
		return err
	}
	if err := errors.Join(
		show(ctx, s, "kubectl", "get", "nodes", "-L", "handover.dev/retired"),
		show(ctx, s, "kubectl", "get", "pods", "-n", sandbox.Demo, "-o", "custom-columns=NAME:.metadata.name,NODE:.spec.nodeName"),
		readBack(ctx, load, live, "retirement"),
	); err != nil {
		return err
	}
	if short > 0 || outcome.Cut || !outcome.Told || outcome.OverBudget > 0 {
		return fmt.Errorf("a stream lacked a copy for %s, and the guests fared so: %+v", short, outcome)
	}
	fmt.Println("No stream lacked a copy, the game was told and finished its match, and the web pods' budget held.")
	return nil
}
