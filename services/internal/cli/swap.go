package cli

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/cli/display"
)

func (a *app) swapCommand() *cobra.Command {
	var data events.RequestData
	var deadline time.Duration
	cmd := a.requestCommand(&cobra.Command{
		Use:   "swap POD --in TWIN",
		Short: "Have a twin take a member's place, with no copy ever missing",
		Long: `Have a twin take a member's place: N -> N+1 -> N.

The twin is a pod with the label handover.dev/cluster, and with the member's
logical id, fault zone and capacity. It is filled first, and serves only after
the commit. The old member is then emptied, and its pod is yours to remove.`,
		Example:           a.examples("swap db-2 --in db-new-0", "swap db-2 --in db-new-0 --hold --id trial --deadline 1h"),
		ValidArgsFunction: a.nameCompletion(a.memberNames(false)),
	}, memberKind, func(namespace, name string) (request events.Request, err error) {
		if data.In == "" {
			return request, misusef("--in is missing: name the pod that is to take the place of %s, or use `%s replace %[1]s`", name, a.name)
		}
		request = events.Swap(namespace, name, "")
		request.Data = data
		if request.Data.In, err = memberKind.name([]string{data.In}); err == nil {
			request.Data.DeadlineSeconds, err = deadlineSeconds(deadline)
		}
		return request, err
	})
	cmd.Flags().StringVar(&data.In, "in", "", "the twin's pod (required)")
	cmd.Flags().BoolVar(&data.Hold, "hold", false, "fill the twin, but commit only on a complete request")
	cmd.Flags().DurationVar(&deadline, "deadline", 0, "undo the swap if it has not committed by then (default: never)")
	completeFlag(cmd, "in", a.completion(a.idleNames))
	return cmd
}

func (a *app) completeCommand() *cobra.Command {
	return a.requestCommand(&cobra.Command{
		Use:   "complete ID",
		Short: "Let a held swap commit",
		Long: `Let a held swap commit, and wait until it has. It is safe to repeat.

With --dry-run it lists what stands against the commit, partition by partition.`,
		Example:           a.examples("complete trial --dry-run", "complete trial"),
		ValidArgsFunction: a.nameCompletion(a.operationIDs(true)),
	}, operationKind, byNameAlone(events.Complete))
}

var replacedKind = kind{"member's pod, or a DataCluster with --all", append(memberKind.spellings, dataClusterKind.spellings...), "store-1"}

func (a *app) replaceCommand() *cobra.Command {
	var data events.RequestData
	var deadline time.Duration
	cmd := a.requestCommand(&cobra.Command{
		Use:   "replace POD | --all DATACLUSTER",
		Short: "Make a member again with empty volumes, while a stand-in holds its data",
		Long: `Make a StatefulSet's member again with empty volumes, in its zone.

Its data moves to a stand-in and back, so no copy is ever missing. The old
volumes are kept or deleted as the DataCluster's spec.volumes says.`,
		Example: a.examples("replace store-1", "replace store-1 --size 50Gi --dry-run", "replace --all store --storage-class fast"),
		ValidArgsFunction: a.nameCompletion(func(ctx context.Context, namespace string) ([]cobra.Completion, error) {
			if data.All {
				return a.dataClusterNames(ctx, namespace)
			}
			return a.memberNames(false)(ctx, namespace)
		}),
	}, replacedKind, func(namespace, name string) (request events.Request, err error) {
		request = events.Replace(namespace, name)
		request.Data = data
		request.Data.DeadlineSeconds, err = deadlineSeconds(deadline)
		return request, err
	})
	flags := cmd.Flags()
	flags.BoolVar(&data.All, "all", false, "replace every member of the named DataCluster, in turn")
	flags.StringVar(&data.StorageClass, "storage-class", "", "StorageClass of the new claims (default: as now)")
	flags.StringVar(&data.Size, "size", "", "size of each new claim, as in 20Gi (default: as now)")
	flags.DurationVar(&deadline, "deadline", 0, "undo a member's replacement if its stand-in has not taken over by then (default: never)")
	return cmd
}

func deadlineSeconds(deadline time.Duration) (int32, error) {
	seconds := math.Ceil(deadline.Seconds())
	if deadline < 0 || seconds > math.MaxInt32 {
		return 0, misusef("--deadline is %s: give a time such as 90s or 2h", deadline)
	}
	return int32(seconds), nil
}

func (a *app) idleNames(ctx context.Context, namespace string) (names []cobra.Completion, err error) {
	clusters, err := a.dataClusters(ctx, namespace, "")
	for _, cluster := range clusters {
		for _, m := range cluster.Status.Members {
			if m.State == "Idle" {
				names = append(names, display.Safe(m.Name))
			}
		}
	}
	return names, err
}
