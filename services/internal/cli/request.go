package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/events"
)

type requestBuilder func(namespace, name string) (events.Request, error)

type requestOptions struct {
	followOptions
	id     idFlag
	dryRun dryRunFlag
	wait   bool
}

func (o *requestOptions) addTo(cmd *cobra.Command) {
	o.followOptions.addTo(cmd)
	flags := cmd.Flags()
	flags.Var(&o.id, "id", "name for the operation; the same command under the same id joins it (default: a new one)")
	flags.VarPF(&o.dryRun, "dry-run", "", "print the plan, its warnings and its blockers, and change nothing").NoOptDefVal = "true"
	flags.BoolVar(&o.wait, "wait", true, "follow the operation to its end; with --wait=false, print its id and return")
}

// requestCommand gives cmd all that the verbs have in common: their flags, and sending and following a request.
func (a *app) requestCommand(cmd *cobra.Command, target kind, build requestBuilder) *cobra.Command {
	var options requestOptions
	options.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := target.name(args)
		if err != nil {
			return err
		}
		namespace, err := a.namespace()
		if err != nil {
			return err
		}
		request, err := build(namespace, name)
		if err != nil {
			return err
		}
		return a.submit(cmd, request, options)
	}
	return cmd
}

// submit completes a request from the flags, and sends and follows it.
func (a *app) submit(cmd *cobra.Command, request events.Request, options requestOptions) error {
	request.ID = cmp.Or(string(options.id), events.NewID(request.Verb))
	request.Source, request.Data.DryRun = source(), bool(options.dryRun)
	if err := request.Validate(); err != nil {
		return misuse{err}
	}
	return explainBus(a.request(cmd, request, options), request.Namespace)
}

func source() string {
	if me, err := user.Current(); err == nil {
		return "handover/cli/" + url.PathEscape(me.Username)
	}
	return "handover/cli"
}

func (a *app) request(cmd *cobra.Command, request events.Request, options requestOptions) error {
	ctx, cancel := options.timeout.bound(cmd.Context())
	defer cancel()
	session, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()

	if err := send(ctx, cmd, session, request); err != nil {
		return err
	}
	if options.wait {
		return a.follow(ctx, cmd, session, options.output, func(ctx context.Context, show func(events.Progress)) (*events.Operation, error) {
			return session.Await(ctx, request, show)
		})
	}

	if options.id != "" {
		if err := checkNotTaken(ctx, session, request); err != nil {
			return err
		}
	}
	if options.output != forPeople {
		return options.output.print(cmd.OutOrStdout(), request)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Requested: %s. Follow it with: %s\n", request, a.commandLine("watch", request.Namespace, request.ID))
	_, err = fmt.Fprintln(cmd.OutOrStdout(), request.ID)
	return err
}

func send(ctx context.Context, cmd *cobra.Command, session *session, request events.Request) error {
	slow := time.AfterFunc(silence, func() {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: %s. Still trying.\n", events.ErrUnavailable)
	})
	defer slow.Stop()
	_, err := session.Send(ctx, request)
	if err != nil && (ctx.Err() != nil || errors.Is(err, events.ErrUnavailable)) {
		return fmt.Errorf("%w\nNATS did not confirm the request, but may have stored it. To be sure that it runs only once, repeat it with --id %s", err, request.ID)
	}
	return err
}

// checkNotTaken catches what following would have: an earlier, different request under the same id.
func checkNotTaken(ctx context.Context, session *session, request events.Request) error {
	op, err := session.Get(ctx, request.Namespace, request.ID)
	switch {
	case errors.Is(err, events.ErrNotFound), errors.Is(err, events.ErrDenied): // A user may be allowed only to request.
		return nil
	case err != nil:
		return fmt.Errorf("%s was sent, but whether its id was free is unknown: %w", request.ID, err)
	case op.Request == nil || !op.Request.Same(request):
		return fmt.Errorf("%s: %w (%s): send this one under a new id", request.ID, events.ErrIDTaken, op.Events[0].Message)
	}
	return nil
}
