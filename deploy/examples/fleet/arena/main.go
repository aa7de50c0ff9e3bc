// Command arena is the smallest useful game server. It answers each UDP datagram
// with its name, its state and the datagram's text, and "END" ends its session.
//
// It needs nothing of Handover: it calls the REST form of the Agones SDK, and runs under either.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	healthInterval = 2 * time.Second
	retryInterval  = 100 * time.Millisecond
)

func main() {
	listen := flag.String("listen", "0.0.0.0:7654", "UDP address for the players")
	flag.Parse()
	players, err := net.ListenPacket("udp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	a := &arena{sdk: newSDK()}
	a.self.Store(new(gameServer))
	go a.play(ctx, players)
	go repeat(ctx, retryInterval, func() error { return a.sdk.watch(ctx, a.self.Store) })
	go repeat(ctx, healthInterval, func() error { return a.sdk.post(ctx, "/health") })

	// The sidecar may need a moment longer to start than we did.
	for a.sdk.post(ctx, "/ready") != nil && ctx.Err() == nil {
		time.Sleep(retryInterval)
	}
	log.Print("ready for players on ", players.LocalAddr())
	<-ctx.Done()
}

type arena struct {
	sdk  sdk
	self atomic.Pointer[gameServer]
}

func (a *arena) play(ctx context.Context, players net.PacketConn) {
	datagram := make([]byte, 1200)
	for {
		size, player, err := players.ReadFrom(datagram)
		if err != nil {
			log.Fatal(err)
		}
		text, self := strings.TrimSpace(string(datagram[:size])), a.self.Load()
		if _, err := players.WriteTo(fmt.Appendf(nil, "%s %s: %s\n", self.Meta.Name, self.state(), text), player); err != nil {
			log.Print(err)
		}
		if text == "END" {
			if err := a.sdk.post(ctx, "/shutdown"); err != nil {
				log.Print(err)
			}
		}
	}
}

func repeat(ctx context.Context, pause time.Duration, do func() error) {
	for ; ctx.Err() == nil; time.Sleep(pause) {
		if err := do(); err != nil && ctx.Err() == nil {
			log.Print(err)
		}
	}
}
