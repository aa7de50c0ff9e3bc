package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/words"
)

const (
	safeCopies = 3
	// A stream is nearly full, and as good as full, at these percentages of its limit.
	nearlyFull, full = 80, 99
)

func checkStreams(ctx context.Context, js jetstream.JetStream) []Finding {
	var (
		findings        []Finding
		missing, denied []string
		fewest          = safeCopies
		dead            jetstream.Stream
	)
	for _, config := range bus.Streams {
		stream, err := call(ctx, js.Conn(), config.Name, func(ctx context.Context) (jetstream.Stream, error) { return js.Stream(ctx, config.Name) })
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			missing = append(missing, config.Name)
		case errors.Is(err, events.ErrDenied):
			denied = append(denied, config.Name)
		case err != nil:
			// The others would take as long to say the same.
			return append(findings, failed("streams", config.Name+": "+err.Error(),
				"check that JetStream is on for this account, and that most of the NATS servers run"))
		default:
			findings = append(findings, judgeStream(stream.CachedInfo()))
			fewest = min(fewest, stream.CachedInfo().Config.Replicas)
			if config.Name == events.DeadStream {
				dead = stream
			}
		}
	}
	if len(missing) > 0 {
		findings = append(findings, failed("streams", "missing: "+some(missing),
			"the planner makes them: check that it runs, that this is its NATS and account, and what it logs"))
	}
	if len(denied) > 0 {
		findings = append(findings, skipped("streams", "this NATS user may not look at "+some(denied)))
	}
	if fewest < safeCopies {
		findings = append(findings, warning("copies", fmt.Sprintf("with only %s of a stream, losing one server stops Handover", words.Count(fewest, "copy")),
			"for production, run three NATS servers"))
	}
	if dead != nil {
		findings = append(findings, checkDeadLetters(ctx, js.Conn(), dead))
	}
	return findings
}

func judgeStream(info *jetstream.StreamInfo) Finding {
	name, message := info.Config.Name, words.Count(info.Config.Replicas, "copy")
	var behind []string
	if info.Config.Replicas > 1 {
		if info.Cluster == nil || info.Cluster.Leader == "" {
			return failed(name, message+", and no leader", "bring back most of the NATS servers")
		}
		message += ", led by " + info.Cluster.Leader
		for _, peer := range info.Cluster.Replicas {
			// On a busy stream a healthy copy is often a message or two behind.
			if peer.Offline || !peer.Current && (peer.Active == 0 || peer.Active > callTimeout) {
				behind = append(behind, peer.Name)
			}
		}
	}
	message += ", " + words.Count(info.State.Msgs, "message")
	var percent int64
	if limit := info.Config.MaxBytes; limit > 0 {
		percent = 100 * int64(info.State.Bytes) / limit
		message += fmt.Sprintf(", %d%% of %d MiB", percent, limit>>20)
	}

	refusesWhenFull := info.Config.Discard == jetstream.DiscardNew
	raise := fmt.Sprintf("raise its limit with 'nats stream edit %s --max-bytes SIZE'", name)
	switch {
	case refusesWhenFull && percent >= full:
		return failed(name, message+": it refuses new messages", raise)
	case len(behind) > 0:
		return warning(name, message+"; offline or behind: "+some(behind), "bring that NATS server back before another one stops")
	case refusesWhenFull && percent >= nearlyFull:
		return warning(name, message+": when full it refuses new messages", raise)
	}
	return passed(name, message)
}

func checkDeadLetters(ctx context.Context, conn *nats.Conn, stream jetstream.Stream) Finding {
	const check = "dead letters"
	state := stream.CachedInfo().State
	if state.Msgs == 0 {
		return passed(check, "none")
	}
	finding := warning(check, fmt.Sprintf("%s could not be acted on, the last at %s", words.Count(state.Msgs, "message"), state.LastTime.Local().Format(time.RFC3339)),
		"list them with 'handover get dead-letters', mend the sender, and clear them with 'handover discard --all'")
	last, err := call(ctx, conn, events.DeadStream, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetMsg(ctx, state.LastSeq)
	})
	var letter events.DeadLetter
	if err == nil {
		letter, err = events.ReadDeadLetter(&nats.Msg{Subject: last.Subject, Header: last.Header, Data: last.Data})
	}
	if err != nil {
		finding.Details = []string{"the last cannot be shown: " + err.Error()}
	} else {
		finding.Details = []string{fmt.Sprintf("%s, on %s: %s", letter.Service, letter.Subject, letter.Cause)}
	}
	return finding
}
