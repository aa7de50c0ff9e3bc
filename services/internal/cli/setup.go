package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/setup"
)

// setupCommand is hidden because the chart runs it, not a person.
func (a *app) setupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "setup", Short: "Steps of an installation", Hidden: true}
	cmd.AddCommand(&cobra.Command{
		Use: "crds", Short: "Apply this version's CRDs", Args: cobra.NoArgs,
		RunE: a.setupStep(func(ctx context.Context, cluster client.Client, _ []string) error {
			return setup.ApplyCRDs(ctx, cluster)
		}),
	}, &cobra.Command{
		Use: "openyurt", Short: "Apply this version's CRD of YurtCluster, unless the cluster has someone else's", Args: cobra.NoArgs,
		RunE: a.setupStep(func(ctx context.Context, cluster client.Client, _ []string) error {
			return setup.ApplyYurtClusterCRD(ctx, cluster)
		}),
	}, &cobra.Command{
		Use: "certificates FILE", Short: "Issue the certificates that FILE lists, and keep renewing them", Args: cobra.ExactArgs(1),
		RunE: a.setupStep(func(ctx context.Context, cluster client.Client, args []string) error {
			config, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			issuer, err := setup.ReadIssuer(config)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			issuer.Run(ctx, cluster)
			return nil
		}),
	})
	return cmd
}

func (a *app) setupStep(step func(context.Context, client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		log := zerolog.New(os.Stderr).Level(zerolog.InfoLevel).With().Timestamp().Logger()
		ctrllog.SetLogger(zerologr.New(&log))
		config, err := a.kubeConfig()
		if err != nil {
			return err
		}
		config.Timeout = kubeCallTimeout
		cluster, err := kube.NewClient(config, "handover-setup")
		if err != nil {
			return err
		}
		return step(log.WithContext(cmd.Context()), cluster, args)
	}
}
