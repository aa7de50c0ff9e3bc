package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/handover-dev/handover/events"
)

func (a *app) retireCommand() *cobra.Command {
	var options requestOptions
	var data events.RequestData
	var deadline time.Duration
	cmd := &cobra.Command{
		Use:   "retire NODE... | --selector SELECTOR",
		Short: "Empty nodes, with no copy missing and no session cut, so that they can be removed",
		Long: `Cordon nodes, move their data members and idle game servers, let their
sessions finish, evict the rest within the budgets, and label them
handover.dev/retired. To have a node back, use kubectl uncordon.`,
		Example:           a.examples("retire node-2 --dry-run", "retire node-2", "retire -l pool=old --deadline 2h --force"),
		ValidArgsFunction: a.completion(a.nodeNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := retirement(args, data.Selector)
			if err != nil {
				return err
			}
			if data.Force && deadline == 0 {
				return misusef("--force ends live sessions at the deadline: say how long they get, as in --deadline 30m")
			}
			request.Data = data
			if request.Data.DeadlineSeconds, err = deadlineSeconds(deadline); err != nil {
				return err
			}
			return a.submit(cmd, request, options)
		},
	}
	options.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&data.Selector, "selector", "l", "", "retire the nodes that match this label selector")
	flags.DurationVar(&deadline, "deadline", 0, "stop, and say what is left, if a session outlasts this (default: never)")
	flags.BoolVar(&data.Force, "force", false, "end the sessions that outlast the deadline")
	return cmd
}

func retirement(args []string, selector string) (events.Request, error) {
	if selector != "" {
		if len(args) > 0 {
			return events.Request{}, misusef("name nodes or give --selector, not both")
		}
		if _, err := labels.Parse(selector); err != nil {
			return events.Request{}, misusef("--selector: %v", err)
		}
		return events.RetireSelected(selector), nil
	}
	if len(args) > 1 && nodeKind.spelt(args[0]) {
		args = args[1:]
	}
	var nodes []string
	for arg := range strings.SplitSeq(strings.Join(args, ","), ",") {
		name, err := nodeKind.name([]string{arg})
		if err != nil {
			return events.Request{}, err
		}
		nodes = append(nodes, name)
	}
	if slices.Contains(nodes, events.Any) {
		return events.Request{}, misusef("name each node, or choose them with --selector")
	}
	return events.Retire(nodes...), nil
}
