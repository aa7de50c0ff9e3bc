// Command handover-demo shrinks a live JetStream cluster in a sandbox, retires a busy node, and shows that nothing was lost.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	messages = 50_000
	// patience starts once the sandbox is up: building its programs may take any time.
	patience = 10 * time.Minute
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "handover-demo-")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(dir, "logs"))
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()

	heading("Starting Kubernetes, NATS, Handover and a five-server JetStream cluster")
	s, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Examples: []string{"jetstream"}, Handover: filepath.Join(filepath.Dir(self), "handover")})
	if err != nil {
		return err
	}
	defer func() {
		heading("Cleaning up")
		err = errors.Join(err, s.Down(context.WithoutCancel(ctx)))
	}()

	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return tell(bounded, s)
}

func tell(ctx context.Context, s *sandbox.Sandbox) error {
	heading(fmt.Sprintf("Loading %d messages: three streams with three copies, and two whose only copy is on store-3 or store-4", messages))
	load, err := streamload.New(ctx, s, sandbox.Demo, messages)
	if err != nil {
		return err
	}
	defer load.Close()
	if err := shrink(ctx, s, load); err != nil {
		return err
	}
	return retire(ctx, s, load)
}

func shrink(ctx context.Context, s *sandbox.Sandbox, load *streamload.Load) error {
	heading("Shrinking to three servers, while a writer keeps publishing to every stream")
	stopWriting := load.KeepWriting(ctx)
	err := show(ctx, s, "handover", "scale", "store", "--replicas", "3", "-n", sandbox.Demo)
	live := stopWriting()
	if err != nil {
		return err
	}
	if err := show(ctx, s, "kubectl", "get", "datacluster,pods,pvc", "-n", sandbox.Demo); err != nil {
		return err
	}
	return readBack(ctx, load, live, "shrink")
}

func readBack(ctx context.Context, load *streamload.Load, live int, operation string) error {
	heading("Reading back every acknowledged message")
	counts, err := load.Verify(ctx)
	var acknowledged, found int
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "STREAM\tCOPIES ON\tACKNOWLEDGED\tREAD BACK")
	for _, count := range counts {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\n", count.Stream.Name, strings.Join(count.Servers, " "), count.Acknowledged, count.Found)
		acknowledged, found = acknowledged+count.Acknowledged, found+count.Found
	}
	err = errors.Join(err, table.Flush())
	fmt.Printf("\n%d acknowledged (%d of them during the %s), %d read back, %d lost\n", acknowledged, live, operation, found, acknowledged-found)
	return err
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// show runs a command as a user would type it.
func show(ctx context.Context, s *sandbox.Sandbox, name string, args ...string) error {
	fmt.Printf("\n$ %s %s\n", name, strings.Join(args, " "))
	command := s.Command(ctx, name, args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
