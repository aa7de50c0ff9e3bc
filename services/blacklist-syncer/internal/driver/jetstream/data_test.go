package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

const attemptTimeout = 3 * time.Second

// streamID names a stream, whose only subject is its name.
type streamID struct{ account, name string }

// ledger holds the body of every acknowledged message, by stream and sequence.
type ledger struct {
	sync.Mutex
	bodies map[streamID]map[uint64]string
}

func (l *ledger) record(id streamID, sequence uint64, body string) {
	l.Lock()
	defer l.Unlock()
	if l.bodies == nil {
		l.bodies = map[streamID]map[uint64]string{}
	}
	if l.bodies[id] == nil {
		l.bodies[id] = map[uint64]string{}
	}
	l.bodies[id][sequence] = body
}

func (l *ledger) streams() []streamID {
	l.Lock()
	defer l.Unlock()
	return slices.Collect(maps.Keys(l.bodies))
}

func (c *cluster) client(account string) js.JetStream {
	conn, err := nats.Connect(fmt.Sprintf("nats://%s:%d", c.pods[0].IP, clientPort),
		nats.UserInfo(account, account), nats.NoReconnect(), nats.Timeout(patience))
	require.NoError(c.t, err)
	c.t.Cleanup(conn.Close)
	client, err := js.New(conn, js.WithDefaultTimeout(attemptTimeout))
	require.NoError(c.t, err)
	return client
}

// add makes a stream with that many messages, and a consumer that has acknowledged the first.
func (c *cluster) add(account string, config js.StreamConfig, messages int) {
	client, ctx := c.client(account), context.Background()
	var consumer js.Consumer
	eventually(c.t, func() error {
		stream, err := client.CreateStream(ctx, config)
		if err == nil {
			consumer, err = stream.CreateConsumer(ctx, js.ConsumerConfig{Durable: "reader"})
		}
		return err
	})
	futures := make([]js.PubAckFuture, messages)
	for i := range futures {
		var err error
		futures[i], err = client.PublishAsync(config.Name, fmt.Appendf(nil, "%s %d", config.Name, i), js.WithStallWait(patience))
		require.NoError(c.t, err)
	}
	for _, future := range futures {
		select {
		case ack := <-future.Ok():
			c.acknowledged.record(streamID{account, config.Name}, ack.Sequence, string(future.Msg().Data))
		case err := <-future.Err():
			require.NoError(c.t, err)
		case <-time.After(patience):
			require.Fail(c.t, "a message was not acknowledged")
		}
	}
	first, err := consumer.Next()
	require.NoError(c.t, err)
	eventually(c.t, func() error { return first.DoubleAck(ctx) })
}

func (c *cluster) info(id streamID) *js.StreamInfo {
	client := c.client(id.account)
	var stream js.Stream
	eventually(c.t, func() (err error) {
		stream, err = client.Stream(context.Background(), id.name)
		return err
	})
	return stream.CachedInfo()
}

func (c *cluster) Load() { c.load(20) }

// load makes four R3 streams, and an R1 stream for each server, over two accounts.
func (c *cluster) load(messagesEach int) {
	c.awaitPlaceable()
	accounts := []string{"APP", "SHOP"}
	for i := range 4 {
		c.add(accounts[i%2], js.StreamConfig{Name: fmt.Sprint("R3-", i), Replicas: 3}, messagesEach)
	}
	for i := range c.size {
		c.add(accounts[i%2], js.StreamConfig{Name: fmt.Sprint("R1-", i), Replicas: 1}, messagesEach)
	}
}

// awaitPlaceable waits until the meta leader would place streams on every server.
func (c *cluster) awaitPlaceable() {
	c.operator()
	eventually(c.t, func() error {
		for _, s := range c.servers {
			if s != nil && s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == c.size {
				return nil
			}
		}
		return errors.New("the meta leader has not heard from every server")
	})
}

// write publishes to every stream in turn until stop is called, which returns how many messages were acknowledged.
func (c *cluster) write() (stop func() int) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var writers sync.WaitGroup
	counts := make([]int, len(c.acknowledged.streams()))
	for i, id := range c.acknowledged.streams() {
		client := c.client(id.account)
		writers.Go(func() {
			pace := time.NewTicker(20 * time.Millisecond)
			defer pace.Stop()
			for n := 0; ctx.Err() == nil; n++ {
				body := fmt.Sprint("live ", n)
				if ack, err := client.Publish(context.Background(), id.name, []byte(body)); err == nil {
					c.acknowledged.record(id, ack.Sequence, body)
					counts[i]++
				}
				<-pace.C
			}
		})
	}
	// Short-lived consumers, such as those of key-value watchers, keep the meta group busy.
	client := c.client("APP")
	writers.Go(func() {
		pace := time.NewTicker(50 * time.Millisecond)
		defer pace.Stop()
		for ; ctx.Err() == nil; <-pace.C {
			_, _ = client.CreateConsumer(context.Background(), "R3-0", js.ConsumerConfig{InactiveThreshold: time.Second})
		}
	})
	return func() (total int) {
		cancel()
		writers.Wait()
		for _, count := range counts {
			total += count
		}
		return total
	}
}

func (c *cluster) Verify() {
	for id, want := range c.acknowledged.bodies {
		client := c.client(id.account)
		var got map[uint64]string
		eventually(c.t, func() (err error) {
			got, err = readAll(client, id.name)
			return err
		})
		for sequence, body := range want {
			if got[sequence] != body {
				require.Failf(c.t, "an acknowledged message is lost", "message %d of %v is %q, not %q", sequence, id, got[sequence], body)
			}
		}
	}
}

// readAll returns a stream's messages, if it has all its copies and its consumer has kept its place.
func readAll(client js.JetStream, name string) (map[uint64]string, error) {
	ctx := context.Background()
	stream, err := client.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if copies := 1 + len(info.Cluster.Replicas); copies != info.Config.Replicas {
		return nil, fmt.Errorf("%s has %d copies", name, copies)
	}
	reader, err := stream.Consumer(ctx, "reader")
	if err != nil {
		return nil, err
	}
	if floor := reader.CachedInfo().AckFloor.Stream; floor != 1 {
		return nil, fmt.Errorf("the consumer of %s is at %d", name, floor)
	}

	all, err := stream.CreateConsumer(ctx, js.ConsumerConfig{AckPolicy: js.AckNonePolicy, MemoryStorage: true})
	if err != nil {
		return nil, err
	}
	batch, err := all.Fetch(int(max(info.State.Msgs, 1)), js.FetchMaxWait(3*attemptTimeout))
	if err != nil {
		return nil, err
	}
	bodies := map[uint64]string{}
	for msg := range batch.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			return nil, err
		}
		bodies[meta.Sequence.Stream] = string(msg.Data())
	}
	if uint64(len(bodies)) < info.State.Msgs {
		return nil, fmt.Errorf("read %d of the %d messages of %s", len(bodies), info.State.Msgs, name)
	}
	return bodies, stream.DeleteConsumer(ctx, all.CachedInfo().Name)
}
