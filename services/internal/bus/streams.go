package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/events"
)

// The streams that keep the private subjects.
const (
	CommandStream = "HANDOVER_COMMANDS"
	ResultStream  = "HANDOVER_RESULTS"
	FactStream    = "HANDOVER_FACTS"
	ClaimStream   = "HANDOVER_CLAIMS"
	PermitStream  = "HANDOVER_PERMITS"
	// AssignmentStream keeps which members have each managed partition.
	AssignmentStream = "HANDOVER_ASSIGNMENTS"
)

// Retention is how long the record of an ended operation, and a dead letter, are kept.
const Retention = 30 * 24 * time.Hour

// MaxQueued is how many requests of one verb a namespace may have waiting to be accepted. Even at their
// largest, and under each of a namespace's seven verbs, they leave room for others'.
const MaxQueued = 1000

const (
	mebibyte = 1 << 20
	// streamCheckInterval is how soon a lost stream is made again.
	streamCheckInterval = time.Second
)

// Streams are all of Handover's streams. Only dead letters and availability events, on which nothing
// rests, are ever dropped to make room. None allows direct reads, which a replica that is behind may answer.
var Streams = []jetstream.StreamConfig{
	latestOnly(ClaimStream, "handover.claim.>", 32*mebibyte),
	latestOnly(FactStream, "handover.fact.>", 512*mebibyte),
	latestOnly(PermitStream, "handover.permit.>", 32*mebibyte),
	latestOnly(AssignmentStream, "handover.assignment.>", 64*mebibyte),
	latestOnly(CommandStream, "handover.command.>", 64*mebibyte),
	latestOnly(ResultStream, "handover.result.>", 64*mebibyte),
	{Name: events.DeadStream, Subjects: []string{"handover.dead.>"}, MaxAge: Retention, MaxBytes: 64 * mebibyte},
	{Name: events.AvailabilityStream, Subjects: []string{"handover.availability.>"}, MaxAge: 24 * time.Hour, MaxBytes: 128 * mebibyte},
	{
		Name: events.ProgressStream, Subjects: []string{"handover.progress.>"}, Discard: jetstream.DiscardNew, MaxBytes: 1024 * mebibyte,
		AllowAtomicPublish: true, AllowMsgTTL: true,
	},
	{Name: events.LedgerStream, Subjects: []string{"handover.allocation.>"}, Discard: jetstream.DiscardNew, MaxBytes: 1024 * mebibyte},
	// Last, so that a request is accepted only once all else is there.
	{
		Name: events.RequestStream, Subjects: []string{"handover.request.>"}, Retention: jetstream.WorkQueuePolicy,
		Discard: jetstream.DiscardNew, MaxBytes: 512 * mebibyte, MaxMsgSize: 64 << 10, MaxMsgsPerSubject: MaxQueued, DiscardNewPerSubject: true,
	},
}

func latestOnly(name, subject string, maxBytes int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: []string{subject}, MaxMsgsPerSubject: 1,
		Discard: jetstream.DiscardNew, MaxBytes: maxBytes, AllowMsgTTL: true,
	}
}

func streamOf(subject string) string {
	for _, stream := range Streams {
		if strings.HasPrefix(subject, strings.TrimSuffix(stream.Subjects[0], ">")) {
			return stream.Name
		}
	}
	panic("no stream keeps " + subject)
}

// KeepStreams makes the streams, and makes them again if they are lost, until ctx ends.
// With replicas 0 they have three copies on a cluster, and one on a single server.
func (c *Conn) KeepStreams(ctx context.Context, replicas int) {
	var reported string
	for {
		delay := streamCheckInterval
		if err := c.EnsureStreams(ctx, replicas); err == nil {
			reported = ""
		} else if delay = retryDelay; ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			c.log.Warn().Err(err).Msg("cannot make the streams yet")
		}
		if !pause(ctx, delay) {
			return
		}
	}
}

// EnsureStreams makes the streams that are missing, adds copies to those that have too few, gives the requests a limit for
// each subject if they have none, and lets records be begun together and expire. It changes nothing else, so an administrator may raise the limits.
func (c *Conn) EnsureStreams(ctx context.Context, replicas int) error {
	if err := c.Connected(); err != nil {
		return err
	}
	if replicas == 0 {
		replicas = 1
		if c.conn.ConnectedClusterName() != "" {
			replicas = 3
		}
	}
	for _, config := range Streams {
		config.Replicas = replicas
		stream, err := call(ctx, c, config.Name, func(ctx context.Context) (jetstream.Stream, error) { return c.ensure(ctx, config) })
		if err != nil {
			return fmt.Errorf("making stream %s: %w", config.Name, err)
		}
		c.metrics.measure(stream.CachedInfo())
	}
	return nil
}

func (c *Conn) ensure(ctx context.Context, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := c.js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		c.log.Info().Str("stream", want.Name).Int("replicas", want.Replicas).Msg("making a stream")
		if want.Name == events.LedgerStream || want.Name == AssignmentStream || want.Name == events.RequestStream {
			// This puts the stream's creation time into every fence: a sequence read from a lost stream matches nothing in this one.
			want.FirstSeq = uint64(time.Now().UnixMicro())
		}
		return c.js.CreateStream(ctx, want)
	}
	if err != nil {
		return nil, err
	}
	config := stream.CachedInfo().Config
	switch {
	case config.Replicas < want.Replicas:
		config.Replicas = want.Replicas
	// NATS drops what is over a new limit, so the stream must be empty.
	case want.DiscardNewPerSubject && config.MaxMsgsPerSubject <= 0 && stream.CachedInfo().State.Msgs == 0:
		config.MaxMsgsPerSubject, config.DiscardNewPerSubject = want.MaxMsgsPerSubject, true
	case want.AllowMsgTTL && !config.AllowMsgTTL:
		config.AllowMsgTTL = true
	case want.AllowAtomicPublish && !config.AllowAtomicPublish && hasAtomicWrites(config) && c.askedForAtomicWrites.CompareAndSwap(false, true):
		// All works without them, so a refusal is not tried again, and keeps no other stream from being made.
		config.AllowAtomicPublish = true
		if _, err := c.js.UpdateStream(ctx, config); err != nil {
			c.log.Warn().Err(err).Str("stream", want.Name).Msg("cannot allow atomic writes, so requests are accepted one by one; a restart tries again")
		}
		return stream, nil
	default:
		return stream, nil
	}
	return c.js.UpdateStream(ctx, config)
}

// hasAtomicWrites reads the API level of the stream's server. They came with level 2, in NATS 2.12.
func hasAtomicWrites(config jetstream.StreamConfig) bool {
	level, _ := strconv.Atoi(config.Metadata["_nats.level"])
	return level >= 2
}
