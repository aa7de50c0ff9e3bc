// Blobs is a small store for immutable blobs, spread over the pods of a StatefulSet,
// that implements Handover's HTTP contract. See contract.go for that part.
//
//	POST /blobs       stores the body, and answers with its id
//	GET  /blobs/{id}  reads it back, from any member
//
// It is an example: it keeps one copy of each blob, and needs its seed to be up.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	m := &member{token: os.Getenv("BLOBS_TOKEN"), client: &http.Client{Timeout: 5 * time.Second}}
	flag.StringVar(&m.name, "name", "", "the name of this pod")
	flag.StringVar(&m.id, "id", "", "the logical id, which decides this member's share (default: its name)")
	flag.StringVar(&m.address, "address", "", "host:port at which the others reach this member")
	flag.StringVar(&m.seed, "seed", "", "the address of the member that keeps the roster")
	listen := flag.String("listen", "", "host:port to listen on")
	dir := flag.String("dir", "", "where to keep the blobs")
	flag.Parse()
	if m.name == "" || m.address == "" || m.seed == "" || *listen == "" || *dir == "" || m.token == "" {
		return errors.New("give -name, -address, -seed, -listen and -dir, and set BLOBS_TOKEN")
	}
	m.id = cmp.Or(m.id, m.name)

	var err error
	if m.store, err = openStore(*dir); err != nil {
		return err
	}
	mux := http.NewServeMux()
	m.serveClients(mux)
	m.servePeers(mux)
	m.serveContract(mux)
	server := &http.Server{Addr: *listen, Handler: http.MaxBytesHandler(mux, maxBlob), ReadHeaderTimeout: 5 * time.Second}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	go m.keepPlacing(ctx)
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // Whatever was acknowledged is on disk.
		return nil
	}
}
