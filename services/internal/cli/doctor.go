package cli

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/services/internal/cli/display"
	"github.com/handover-dev/handover/services/internal/cli/doctor"
	"github.com/handover-dev/handover/services/internal/service"
)

func (a *app) doctorCommand(services []service.Service) *cobra.Command {
	var (
		d         doctor.Doctor
		uninstall bool
		output    format
		timeout   = timeoutFlag(2 * time.Minute)
	)
	for _, s := range services {
		d.Services = append(d.Services, s.Name())
		if _, optional := s.(service.Optional); optional {
			d.Optional = append(d.Optional, s.Name())
		}
	}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check NATS, the CRDs, permissions, services and drivers",
		Long: `Check NATS, the CRDs, permissions and services, and show what each driver sees.

It changes nothing. A check that you may not make is skipped, with the reason.
The exit status is 1 if a check fails.

With --uninstall it lists what is still in flight or depends on Handover, in all
namespaces. The exit status is 0 only if it is known to be safe to uninstall now.`,
		Example: a.examples("doctor", "doctor -n demo -o json", "doctor --uninstall"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := timeout.bound(cmd.Context())
			defer cancel()
			namespace, err := a.namespace()
			if errors.As(err, new(misuse)) {
				return err
			}
			// A kubeconfig that cannot be read is a finding, not the end.
			d.Namespace, d.OnlyNamespace = cmp.Or(namespace, "default"), *a.kube.Namespace != ""
			d.Command, d.Bus = a.name, a.nats
			if d.Kube, d.KubeError = a.readerConfig(kubeCallTimeout); errors.Is(d.KubeError, errNoKubeconfig) {
				d.KubeError = doctor.NotGiven{Cause: d.KubeError}
			}
			session, err := a.connect(ctx)
			if d.NATSError = err; err == nil {
				defer session.Close()
				d.NATS = session.conn
			}

			examine := d.Examine
			if uninstall {
				examine = d.BeforeUninstall
			}
			report := examine(ctx)
			if output == forPeople {
				report.Print(display.Colored(os.Stdout), display.Width(os.Stdout))
			} else if err := output.print(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			return report.Err()
		},
	}
	output.addTo(cmd)
	timeout.addTo(cmd, "give up after this long")
	cmd.Flags().BoolVar(&uninstall, "uninstall", false, "list what stands against uninstalling Handover now")
	cmd.Flags().StringSliceVar(&d.Monitors, "nats-monitor", nil, "URL of a NATS server's monitoring port, which shows its sync_interval; may be repeated")
	return cmd
}
