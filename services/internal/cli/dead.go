package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/cli/dead"
	"github.com/handover-dev/handover/services/internal/cli/display"
)

func (a *app) deadLettersCommand() *cobra.Command {
	var (
		output  format
		timeout timeoutFlag
	)
	cmd := &cobra.Command{
		Use:     "dead-letters [NUMBER]",
		Aliases: []string{"dead-letter", "dead"},
		Short:   "List the messages that no service could act on, or show one",
		Example: a.examples("get dead-letters", "get dead-letters 7"),
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			numbers, err := letterNumbers(args)
			if err != nil {
				return err
			}
			return a.withDeadLetters(cmd, timeout, func(ctx context.Context, box *dead.Box) error {
				if len(numbers) == 0 {
					return listLetters(ctx, cmd, box, output)
				}
				letter, err := box.Get(ctx, numbers[0])
				switch {
				case err != nil:
					return err
				case output != forPeople:
					return output.print(cmd.OutOrStdout(), letter)
				}
				return printLetter(cmd.OutOrStdout(), letter)
			})
		},
	}
	output.addTo(cmd)
	timeout.addTo(cmd, "give up after this long, such as 10s")
	return cmd
}

func listLetters(ctx context.Context, cmd *cobra.Command, box *dead.Box, output format) error {
	letters, err := box.List(ctx)
	switch {
	case err != nil:
		return err
	case output != forPeople:
		return output.print(cmd.OutOrStdout(), listOf(letters))
	case len(letters) == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "No dead letters found.")
		return nil
	}
	rows := [][]string{{"", "NUMBER", "TIME", "SERVICE", "SUBJECT", "CAUSE"}}
	for _, l := range letters {
		rows = append(rows, []string{"", strconv.FormatUint(l.Number, 10), l.Time.Local().Format(time.RFC3339), l.Service, l.Subject, l.Cause})
	}
	return printTable(cmd.OutOrStdout(), false, rows)
}

func printLetter(out io.Writer, l dead.Letter) error {
	rows := [][]string{{"", "Time:", l.Time.Local().Format(time.RFC3339)}, {"", "Service:", l.Service}, {"", "Cause:", l.Cause}, {"", "Subject:", l.Subject}}
	for _, key := range slices.Sorted(maps.Keys(l.Header)) {
		rows = append(rows, []string{"", "Header:", key + ": " + strings.Join(l.Header[key], ", ")})
	}
	if err := printTable(out, false, rows); err != nil {
		return err
	}
	fmt.Fprintln(out)
	for line := range strings.Lines(string(l.Body)) {
		fmt.Fprintln(out, display.Safe(strings.TrimSuffix(line, "\n")))
	}
	return nil
}

func (a *app) resendCommand() *cobra.Command {
	var options requestOptions
	cmd := &cobra.Command{
		Use:   "resend NUMBER",
		Short: "Send the request in a dead letter again, under a new id",
		Long: `Send the request in a dead letter again, to the namespace that it was meant for, and follow it.

A request dies when its id is missing, unusable or another's, so it gets a new one.
Nothing else is mended. What it asks for may be out of date: --dry-run shows what it
would do now. The letter stays until it is discarded.`,
		Example: a.examples("resend 7 --dry-run", "resend 7"),
		RunE: func(cmd *cobra.Command, args []string) error {
			numbers, err := letterNumbers(args)
			if err != nil || len(numbers) != 1 {
				return cmp.Or(err, misusef("give the number of one dead letter, as '%s get dead-letters' lists it", a.name))
			}
			var letter dead.Letter
			if err := a.withDeadLetters(cmd, options.timeout, func(ctx context.Context, box *dead.Box) error {
				letter, err = box.Get(ctx, numbers[0])
				return err
			}); err != nil {
				return err
			}
			request, err := a.revive(letter, options)
			if err != nil {
				return err
			}
			return explainBus(a.request(cmd, request, options), request.Namespace)
		},
	}
	options.addTo(cmd)
	cmd.Flags().Lookup("id").Usage = "name for the operation (default: one that is made from the letter, so that it runs only once)"
	return cmd
}

func (a *app) revive(letter dead.Letter, options requestOptions) (events.Request, error) {
	request, err := letter.Request(cmp.Or(string(options.id), letter.ID()))
	switch {
	case errors.Is(err, dead.ErrNoRequest):
		return request, fmt.Errorf("dead letter %d cannot be sent again: %w; remove it with '%s discard %[1]d'", letter.Number, err, a.name)
	case err != nil:
		return request, fmt.Errorf("dead letter %d would be refused again: %w\nShow it with '%s get dead-letters %[1]d', and send a corrected request", letter.Number, err, a.name)
	case *a.kube.Namespace != "" && *a.kube.Namespace != request.Namespace:
		return request, misusef("dead letter %d is a request for namespace %s, not %s: leave out -n", letter.Number, request.Namespace, *a.kube.Namespace)
	}
	if request.Source = source(); options.dryRun {
		request.ID, request.Data.DryRun = cmp.Or(string(options.id), events.NewID(request.Verb)), true
	}
	return request, nil
}

func (a *app) discardCommand() *cobra.Command {
	var (
		all     bool
		timeout timeoutFlag
	)
	cmd := &cobra.Command{
		Use:     "discard NUMBER... | --all",
		Short:   "Remove dead letters",
		Example: a.examples("discard 7 8", "discard --all"),
		RunE: func(cmd *cobra.Command, args []string) error {
			numbers, err := letterNumbers(args)
			switch {
			case err != nil:
				return err
			case all == (len(numbers) > 0):
				return misusef("give either the numbers that '%s get dead-letters' lists, or --all", a.name)
			case all && *a.kube.Namespace != "":
				return misusef("dead letters are in no namespace, so --all would remove those of every one: leave out -n")
			}
			return a.withDeadLetters(cmd, timeout, func(ctx context.Context, box *dead.Box) error {
				if !all {
					return discard(ctx, cmd.OutOrStdout(), box, numbers)
				}
				count, err := box.DiscardAll(ctx)
				if err == nil {
					fmt.Fprintln(cmd.OutOrStdout(), "dead letters discarded:", count)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "remove every dead letter")
	timeout.addTo(cmd, "give up after this long, such as 10s")
	return cmd
}

// discard removes nothing if one of the numbers is wrong.
func discard(ctx context.Context, out io.Writer, box *dead.Box, numbers []uint64) error {
	for _, number := range numbers {
		if _, err := box.Get(ctx, number); err != nil {
			return err
		}
	}
	for _, number := range numbers {
		if err := box.Discard(ctx, number); err != nil {
			return fmt.Errorf("discarding dead letter %d: %w", number, err)
		}
		fmt.Fprintf(out, "dead letter %d discarded\n", number)
	}
	return nil
}

func letterNumbers(args []string) ([]uint64, error) {
	var numbers []uint64
	for _, arg := range args {
		number, err := strconv.ParseUint(arg, 10, 63)
		if err != nil || number == 0 {
			return nil, misusef("%.40q is no number of a dead letter, which count from 1", arg)
		}
		if !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

func (a *app) withDeadLetters(cmd *cobra.Command, timeout timeoutFlag, use func(context.Context, *dead.Box) error) error {
	ctx, cancel := timeout.bound(cmd.Context())
	defer cancel()
	session, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	box, err := dead.Open(ctx, session.conn)
	if err == nil {
		err = use(ctx, box)
	}
	switch {
	case errors.Is(err, events.ErrDenied):
		return fmt.Errorf("%w; dead letters come from every namespace, so they take an administrator's NATS user", err)
	case errors.Is(err, dead.ErrNotFound):
		return fmt.Errorf("%w; list them with '%s get dead-letters'", err, a.name)
	}
	return err
}
