package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/service"
)

// app is what every command shares: the global flags, and the name to use in hints.
type app struct {
	name string
	kube *genericclioptions.ConfigFlags
	nats bus.Options
}

func newApp(name string) *app {
	kube := genericclioptions.NewConfigFlags(true)
	kube.CacheDir = nil // Nothing is cached.
	return &app{name: name, kube: kube}
}

func (a *app) rootCommand(services []service.Service) *cobra.Command {
	root := &cobra.Command{
		Use: "handover",
		Long: `Handover runs the risky moments in the life of stateful workloads on Kubernetes.
Nothing leaves before it has handed over.

Requests and their progress travel over NATS: set NATS_URL. All of kubectl's
connection flags work too, such as --as, --server and --token.

Exit status: 0 succeeded; 1 failed, rejected, cancelled or timed out; 2 misuse.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		Version:       service.BuildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("handover {{.Version}}\n")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	a.addGlobalFlags(root)

	addGroup(root, "Change:", a.scaleCommand(), a.evacuateCommand(), a.restoreCommand(), a.swapCommand(), a.completeCommand(), a.replaceCommand(),
		a.cancelCommand(), a.allocateCommand())
	addGroup(root, "Nodes:", a.nodeCommands()...)
	addGroup(root, "Look:", a.getCommand(), a.watchCommand(), a.explainCommand(), a.uiCommand(), a.doctorCommand(services))
	addGroup(root, "Dead letters:", a.resendCommand(), a.discardCommand())
	root.AddCommand(a.runCommand(services), a.setupCommand(), importCommand(), versionCommand())
	for _, s := range services {
		if helped, ok := s.(service.Helped); ok {
			root.AddCommand(helped.Helper())
		}
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.HasSubCommands() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		}
	}
	return root
}

func (a *app) addGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	a.kube.AddFlags(flags)
	// The rest work, but would bury our own in every help page.
	flags.VisitAll(func(f *pflag.Flag) {
		f.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, f.Name)
	})
	flags.Lookup("namespace").Usage = "namespace to work in (default: that of the kubeconfig context)"
	flags.Lookup("kubeconfig").Usage = "kubeconfig file (default $KUBECONFIG, or ~/.kube/config)"
	flags.Lookup("context").Usage = "kubeconfig context to use"
	a.nats.AddFlags(flags)

	completeFlag(root, "namespace", a.completion(a.namespaceNames))
	completeFlag(root, "context", a.completion(a.contextNames))
	for _, file := range []string{"kubeconfig", "nats-creds", "nats-ca", "nats-cert", "nats-key"} {
		completeFlag(root, file, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	}
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// needSubcommand replaces cobra's answer to a misspelt subcommand, which is help and status 0.
func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	choices := strings.Join(names, ", ")
	if len(args) == 0 {
		return misusef("%s needs one of: %s", cmd.Name(), choices)
	}
	return misusef("%s does not know %q: use one of: %s", cmd.Name(), args[0], choices)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), "handover", service.BuildVersion())
		},
	}
}
