package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/ui"
)

func (a *app) uiCommand() *cobra.Command {
	var (
		address string
		names   []string
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live, read-only page of nodes, operations and budgets",
		Long: `Serve a live, read-only page of nodes, operations and budgets, until Ctrl-C.

It shows every namespace, or with -n just one. If the NATS user may not read them
all, it shows that of the kubeconfig context. The page has no login: whoever can
connect to it sees what that user may.`,
		Example: a.examples("ui", "ui -n demo --listen 127.0.0.1:0"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, _, err := net.SplitHostPort(address)
			if err != nil {
				return misusef("--listen is %q: give an address and a port, as in 127.0.0.1:7420", address)
			}
			session, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			defer session.Close()
			scope, err := a.uiScope(cmd, session)
			if err != nil {
				return err
			}
			board, err := ui.NewBoard(session.conn, scope)
			if err != nil {
				return err
			}
			go board.Run(cmd.Context())
			return servePage(cmd, address, board.Handler(append(names, host)))
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7420", "address to serve on; port 0 takes a free one")
	cmd.Flags().StringSliceVar(&names, "allow-host", nil, "host name by which browsers may ask for the page, beside localhost and any address")
	return cmd
}

// uiScope is the namespace of -n, or else all of them, or else the one that a limited user most likely has.
func (a *app) uiScope(cmd *cobra.Command, session *session) (ui.Scope, error) {
	scope := ui.Scope{Namespace: events.Any}
	if *a.kube.Namespace == "" {
		if ui.CheckAccess(cmd.Context(), session.conn, scope) == nil {
			return scope, nil
		}
		scope.Narrowed = true
	}
	var err error
	if scope.Namespace, err = a.namespace(); err != nil {
		return scope, err
	}
	if err := ui.CheckAccess(cmd.Context(), session.conn, scope); err != nil {
		return scope, explainBus(err, scope.Namespace)
	}
	if scope.Narrowed {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: this NATS user may not read every namespace, so the page shows %s alone.\n", scope.Namespace)
	}
	return scope, nil
}

func servePage(cmd *cobra.Command, address string, page http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen, such as 127.0.0.1:0", err)
	}
	bound := *listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the page has no login, and whoever can reach %s sees all that this NATS user may.\n", &bound)
	}
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "http://%s/\n", &bound)
	fmt.Fprintln(cmd.ErrOrStderr(), "Open that in a browser. Ctrl-C stops serving it.")

	server := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(cmd.Context(), func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
