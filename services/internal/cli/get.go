package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/explain"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// query is what a `get` command was asked for.
type query struct {
	namespace string // or events.Any
	name      string // or "" for all
	output    format
}

func (a *app) getCommand() *cobra.Command {
	get := &cobra.Command{Use: "get", Short: "List operations, members, game servers, nodes or dead letters"}
	get.AddCommand(
		a.queryCommand(&cobra.Command{
			Use:               "operations [ID]",
			Aliases:           []string{"operation", "ops", "op"},
			Short:             "List operations, oldest first",
			Example:           a.examples("get operations -A", "get operations shrink-1 -o yaml"),
			ValidArgsFunction: a.nameCompletion(a.operationIDs(false)),
		}, operationID, a.getOperations),
		a.queryCommand(&cobra.Command{
			Use:               "members [DATACLUSTER]",
			Aliases:           []string{"member"},
			Short:             "List members, and what the data system last said they hold",
			Example:           a.examples("get members store", "get members -A -o json"),
			ValidArgsFunction: a.nameCompletion(a.dataClusterNames),
		}, dataClusterKind.name, a.getMembers),
		a.serversCommand(),
		a.nodesCommand(),
		a.deadLettersCommand(),
	)
	return get
}

func (a *app) queryCommand(cmd *cobra.Command, readName func([]string) (string, error), run func(context.Context, *cobra.Command, query) error) *cobra.Command {
	var (
		q          query
		everywhere bool
		timeout    timeoutFlag
	)
	q.output.addTo(cmd)
	timeout.addTo(cmd, "give up after this long, such as 10s")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list those of every namespace")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			if everywhere {
				return misusef("a name belongs to one namespace: use -n in place of -A")
			}
			if q.name, err = readName(args); err != nil {
				return err
			}
		}
		if q.namespace = events.Any; !everywhere {
			if q.namespace, err = a.namespace(); err != nil {
				return err
			}
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		return run(ctx, cmd, q)
	}
	return cmd
}

// printRows prints a table whose first row is its header, or says that there are no others.
func (q query) printRows(cmd *cobra.Command, rows [][]string) error {
	if len(rows) > 1 {
		return printTable(cmd.OutOrStdout(), q.namespace == events.Any, rows)
	}
	where := "namespace " + q.namespace
	if q.namespace == events.Any {
		where = "any namespace"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "No %s found in %s.\n", cmd.Name(), where)
	return nil
}

func (a *app) getOperations(ctx context.Context, cmd *cobra.Command, q query) error {
	operations, err := a.operations(ctx, q.namespace, q.name)
	switch {
	case err != nil:
		return explainBus(a.explainMissing(err), q.namespace)
	case q.output != forPeople && q.name != "":
		return q.output.print(cmd.OutOrStdout(), operations[0])
	case q.output != forPeople:
		return q.output.print(cmd.OutOrStdout(), listOf(operations))
	}
	// STARTED, and not kubectl's AGE: the time is from the planner's clock (rule NoForeignClocks).
	rows := [][]string{{"NAMESPACE", "ID", "REQUEST", "STATE", "STARTED", "MESSAGE"}}
	for _, op := range operations {
		rows = append(rows, []string{op.Namespace, op.ID, explain.RequestOf(op), string(explain.StateOf(op)), op.Started.Local().Format(time.RFC3339), op.Message})
	}
	return q.printRows(cmd, rows)
}

// operations reads those of a namespace or of [events.Any] or, given an id, just that one.
func (a *app) operations(ctx context.Context, namespace, id string) ([]*events.Operation, error) {
	session, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if id == "" {
		return session.List(ctx, namespace)
	}
	op, err := session.Get(ctx, namespace, id)
	return []*events.Operation{op}, err
}

type member struct {
	Namespace   string `json:"namespace"`
	DataCluster string `json:"dataCluster"`
	v1alpha1.MemberStatus
	// Available is missing for a user who may not read the pod.
	Available *bool `json:"available,omitempty"`
	// Operation is the one that has marked it, if any.
	Operation string `json:"operation,omitempty"`
}

func (a *app) getMembers(ctx context.Context, cmd *cobra.Command, q query) error {
	clusters, err := a.dataClusters(ctx, q.namespace, q.name)
	if err != nil {
		return err
	}
	reader, err := a.kubeReader(ctx)
	if err != nil {
		return err
	}
	var members []member
	for _, cluster := range clusters {
		if len(cluster.Status.Members) == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: DataCluster %s reports no members: '%s doctor -n %s' shows why.\n", cluster.Name, a.name, cluster.Namespace)
		}
		for _, status := range cluster.Status.Members {
			m := member{Namespace: cluster.Namespace, DataCluster: cluster.Name, MemberStatus: status}
			if intent := cluster.Status.Intent.Member(status.Name); intent != nil {
				m.Operation = intent.Operation
			}
			switch pod, err := kube.Find[corev1.Pod](ctx, reader, client.ObjectKey{Namespace: m.Namespace, Name: m.Name}); {
			case err == nil:
				m.Available = new(pod != nil && kube.IsAvailable(pod))
			case !apierrors.IsForbidden(err):
				return explainKube(err)
			}
			members = append(members, m)
		}
	}
	if q.output != forPeople {
		return q.output.print(cmd.OutOrStdout(), listOf(members))
	}
	rows := [][]string{{"NAMESPACE", "NAME", "DATACLUSTER", "STATE", "AVAILABLE", "ROLE", "HOLDS", "OPERATION"}}
	for _, m := range members {
		available := ""
		if m.Available != nil {
			available = strconv.FormatBool(*m.Available)
		}
		rows = append(rows, []string{m.Namespace, m.Name, m.DataCluster, m.State, available, m.Role, m.Holds, m.Operation})
	}
	return q.printRows(cmd, rows)
}
