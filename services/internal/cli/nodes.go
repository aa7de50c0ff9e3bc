package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/cli/display"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

var nodeKind = kind{"node", []string{"node", "nodes", "no"}, "node-1"}

func (a *app) nodeCommands() []*cobra.Command {
	return []*cobra.Command{a.retireCommand(), a.convertCommand(), a.revertCommand()}
}

func (a *app) convertCommand() *cobra.Command {
	var role string
	cmd := a.requestCommand(&cobra.Command{
		Use:   "convert NODE --role edge|cloud",
		Short: "Make a node one of OpenYurt's edge or cloud nodes",
		Long: `Put a node into the YurtCluster's set for a role, and wait until it is converted.

The node gets its turn in a rollout, as any other does. One that has failed is
tried again, and one that is converted is checked and, if it has drifted, repaired.`,
		Example:           a.examples("convert node-1 --role edge", "convert node-2 --role cloud --dry-run"),
		ValidArgsFunction: a.nameCompletion(a.nodeNames),
	}, nodeKind, func(_, name string) (events.Request, error) {
		if role := events.NodeRole(role); role == events.EdgeNode || role == events.CloudNode {
			return events.Convert(name, role), nil
		}
		return events.Request{}, misusef("say what %s should be, with --role edge or --role cloud", name)
	})
	cmd.Flags().StringVar(&role, "role", "", "edge or cloud (required)")
	completeFlag(cmd, "role", cobra.FixedCompletions([]string{string(events.EdgeNode), string(events.CloudNode)}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) revertCommand() *cobra.Command {
	return a.requestCommand(&cobra.Command{
		Use:               "revert NODE",
		Short:             "Make a converted node a plain one again",
		Long:              "Take a node out of the YurtCluster's sets, and wait until it is as it was before its conversion.",
		Example:           a.examples("revert node-1"),
		ValidArgsFunction: a.nameCompletion(a.nodeNames),
	}, nodeKind, func(_, name string) (events.Request, error) { return events.Revert(name), nil })
}

func (a *app) nodesCommand() *cobra.Command {
	cmd := a.queryCommand(&cobra.Command{
		Use:               "nodes [NODE]",
		Aliases:           []string{"node", "no"},
		Short:             "List nodes, and how each compares with the YurtCluster",
		Example:           a.examples("get nodes", "get nodes node-1 -o yaml"),
		ValidArgsFunction: a.nameCompletion(a.nodeNames),
	}, nodeKind.name, a.getNodes)
	cmd.Flags().Lookup("all-namespaces").Hidden = true
	return cmd
}

type nodeRow struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Role is the one that it has, and Wanted the one that the YurtCluster gives it.
	Role    events.NodeRole `json:"role,omitempty"`
	Wanted  events.NodeRole `json:"wanted,omitempty"`
	State   yurt.State      `json:"state,omitempty"`
	Message string          `json:"message,omitempty"`
}

func (a *app) getNodes(ctx context.Context, cmd *cobra.Command, q query) error {
	reader, err := a.kubeReader(ctx)
	if err != nil {
		return err
	}
	nodes, err := listNodes(ctx, reader, q.name)
	if err != nil {
		return err
	}
	cluster, err := yurt.Find(ctx, reader)
	if err != nil {
		return explainKube(err)
	}
	config, why := (*yurt.Config)(nil), errors.New("there is no YurtCluster")
	if cluster != nil && cluster.Status.Phase == v1alpha1.PhaseInvalid {
		why = fmt.Errorf("the YurtCluster is invalid: %s", cluster.Status.FailureMessage)
	} else if cluster != nil {
		config, why = yurt.Resolve(cluster)
	}
	if why != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: %s.\n", display.Safe(why.Error()))
	}

	all, table := make([]nodeRow, len(nodes)), [][]string{{"", "NAME", "READY", "ROLE", "WANTED", "STATE", "MESSAGE"}}
	for i, node := range nodes {
		row := nodeRow{Name: node.Name, Ready: kube.IsNodeReady(node)}
		if record := yurt.RecordOf(node); record != nil {
			row.Role = record.Role
		}
		if config != nil {
			s := config.Assess(node)
			row.Wanted, row.State, row.Message = s.Goal.Role, s.State, s.Explain()
		}
		all[i] = row
		table = append(table, []string{"", row.Name, strconv.FormatBool(row.Ready), string(row.Role), string(row.Wanted), string(row.State), row.Message})
	}
	switch {
	case q.output == forPeople:
		return printTable(cmd.OutOrStdout(), false, table)
	case q.name != "":
		return q.output.print(cmd.OutOrStdout(), all[0])
	}
	return q.output.print(cmd.OutOrStdout(), listOf(all))
}

// listNodes reads all nodes or, given a name, just that one.
func listNodes(ctx context.Context, reader client.Reader, name string) ([]*corev1.Node, error) {
	if name == "" {
		var list corev1.NodeList
		err := reader.List(ctx, &list)
		return kube.Pointers(list.Items), explainKube(err)
	}
	node, err := kube.Find[corev1.Node](ctx, reader, client.ObjectKey{Name: name})
	if node == nil && err == nil {
		err = fmt.Errorf("there is no node %s: list them with 'kubectl get nodes'", name)
	}
	return []*corev1.Node{node}, explainKube(err)
}

func (a *app) nodeNames(ctx context.Context, _ string) (names []cobra.Completion, _ error) {
	reader, err := a.kubeReader(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := listNodes(ctx, reader, "")
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names, err
}
