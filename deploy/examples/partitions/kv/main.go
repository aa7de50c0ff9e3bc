// Kv is a small replicated key-value store that lets Handover place its partitions. See transitions.go for that part.
//
//	PUT /keys/{key}   stores the body, and answers once every replica has it on disk
//	GET /keys/{key}   reads it back
//	GET /status       says what this member holds
//
// Any member takes a request, and redirects it to the partition's leader. After a 503, try again.
// It is an example: it asks nobody for a password, deletes no key, and never compacts its files.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/shared/partitions/participant"
	"github.com/handover-dev/handover/shared/partitions/spectator"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var config participant.Config
	cluster := flag.String("cluster", "", "the DataCluster, as namespace/name")
	flag.StringVar(&config.Member, "name", "", "the name of this pod")
	address := flag.String("address", "", "host:port to listen on, at which others reach this member")
	dir := flag.String("dir", "", "where to keep the data")
	flag.Parse()
	if *cluster == "" || config.Member == "" || *address == "" || *dir == "" {
		return errors.New("give -cluster, -name, -address and -dir, and set NATS_URL")
	}
	config.Cluster.Namespace, config.Cluster.Name, _ = strings.Cut(*cluster, "/")
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	config.Address = listener.Addr().String()

	conn, err := connect(config.Member)
	if err != nil {
		return err
	}
	defer conn.Close()
	m, err := openMember(config.Member, config.Address, *dir)
	if err != nil {
		return err
	}
	if m.participant, err = participant.New(conn, config, m); err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	go func() {
		routes, err := spectator.Watch(ctx, conn, config.Cluster)
		if m.routes.Store(routes); err != nil {
			log.Print(err)
		}
	}()
	mux := http.NewServeMux()
	m.serveClients(mux)
	m.servePeers(mux)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	go func() { log.Fatal(server.Serve(listener)) }()
	return m.participant.Run(ctx) // Whatever was acknowledged is on disk, so there is nothing else to shut down.
}

// connect never gives up: a member that has lost NATS stops leading, and must find it again.
func connect(name string) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name(name), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3), nats.ReconnectBufSize(-1),
	}
	if cert := os.Getenv("NATS_CERT"); cert != "" {
		options = append(options, nats.ClientCert(cert, os.Getenv("NATS_KEY")), nats.RootCAs(os.Getenv("NATS_CA")))
	}
	return nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), options...)
}
