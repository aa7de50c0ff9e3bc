package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/cli/display"
	"github.com/handover-dev/handover/services/internal/explain"
)

func (a *app) explainCommand() *cobra.Command {
	var (
		output  format
		timeout timeoutFlag
	)
	cmd := &cobra.Command{
		Use:   "explain ID",
		Short: "Say why an operation waits, and on what evidence it acted",
		Long: `Say why an operation waits or ended badly, with the way out, and on what evidence
each of its irreversible steps was taken. The operations that it started are explained too.

The exit status is 0 whatever became of the operation.`,
		Example:           a.examples("explain shrink-1", "explain shrink-1 -o json"),
		ValidArgsFunction: a.nameCompletion(a.operationIDs(false)),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := operationID(args)
			if err != nil {
				return err
			}
			namespace, err := a.namespace()
			if err != nil {
				return err
			}
			ctx, cancel := timeout.bound(cmd.Context())
			defer cancel()
			explanation, err := a.explain(ctx, namespace, id)
			if err != nil {
				return explainBus(a.explainMissing(err), namespace)
			}
			if output != forPeople {
				return output.print(cmd.OutOrStdout(), explanation)
			}
			_, err = fmt.Fprint(display.Colored(os.Stdout), display.Explanation(explanation, display.Width(os.Stdout), a.commandLine))
			return err
		},
	}
	output.addTo(cmd)
	timeout.addTo(cmd, "give up after this long, such as 10s")
	return cmd
}

func (a *app) explain(ctx context.Context, namespace, id string) (explain.Explanation, error) {
	session, err := a.connect(ctx)
	if err != nil {
		return explain.Explanation{}, err
	}
	defer session.Close()
	op, err := session.Get(ctx, namespace, id)
	if err != nil {
		return explain.Explanation{}, err
	}
	others, err := session.relatives(ctx, op)
	return explain.Of(op, others), err
}

// relatives lists the operations among which op's children are. Reading each child would take a consumer, and a rollout has thousands.
func (s *session) relatives(ctx context.Context, op *events.Operation) ([]*events.Operation, error) {
	if len(op.Children) == 0 {
		return nil, nil
	}
	if op.Namespace == events.ClusterScope {
		if all, err := s.List(ctx, events.Any); !errors.Is(err, events.ErrDenied) {
			return all, err
		}
	}
	return s.List(ctx, op.Namespace)
}
