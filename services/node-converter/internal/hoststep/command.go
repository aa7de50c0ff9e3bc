package hoststep

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// standInVariable is set by the sandbox, whose nodes are folders. It holds the node's loopback address.
const standInVariable = "HANDOVER_STAND_IN_NODE"

// Command is what the node-converter's Jobs run.
func Command() *cobra.Command {
	command := &cobra.Command{Use: hostwork.Command, Short: "Convert or revert the node that this runs on", Hidden: true}
	command.AddCommand(runCommand(), guardCommand(), copyCommand())
	return command
}

func runCommand() *cobra.Command {
	var root, hubProgram, reportPath string
	command := &cobra.Command{
		Use: "run", Short: "Carry out the order in $" + hostwork.OrderVariable, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var order hostwork.Order
			decoder := json.NewDecoder(strings.NewReader(os.Getenv(hostwork.OrderVariable)))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&order); err != nil {
				return fmt.Errorf("reading the order in $%s: %w", hostwork.OrderVariable, err)
			}
			s, err := newStep(cmd, root)
			if err != nil {
				return err
			}
			s.hubProgram = hubProgram
			report, err := s.carryOut(cmd.Context(), order)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s\n", report.Encode())
			if reportPath == "" {
				return nil
			}
			return os.WriteFile(reportPath, report.Encode(), 0o644)
		},
	}
	command.Flags().StringVar(&root, "root", "", "where the node's root is mounted")
	command.Flags().StringVar(&hubProgram, "hub-program", "", "the yurthub to install, if it is to run as a service")
	command.Flags().StringVar(&reportPath, "report", "", "a file for the report, which is printed too")
	_ = command.MarkFlagRequired("root")
	return command
}

func guardCommand() *cobra.Command {
	return &cobra.Command{
		Use: "guard", Short: "Finish or roll back the change that a Job has left", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Its node is the one that it was installed on, so no other copy can be made to touch a machine.
			self, err := os.Executable()
			if err != nil {
				return err
			}
			root, installed := strings.CutSuffix(self, guardProgram)
			if !installed {
				return fmt.Errorf("the guard runs only from %s, where a Job puts it", guardProgram)
			}
			s, err := newStep(cmd, cmp.Or(root, "/"))
			if err != nil {
				return err
			}
			return s.guard(cmd.Context())
		},
	}
}

func newStep(cmd *cobra.Command, root string) (*step, error) {
	if !filepath.IsAbs(root) {
		return nil, fmt.Errorf("the node's root %q is not an absolute path", root)
	}
	root = filepath.Clean(root)
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	machine := hostmachine.At(root)
	if address := os.Getenv(standInVariable); address != "" {
		loopback, err := netip.ParseAddr(address)
		if err != nil {
			return nil, fmt.Errorf("$%s: %w", standInVariable, err)
		}
		if machine, err = hostmachine.StandIn(root, loopback); err != nil {
			return nil, err
		}
	}
	return &step{machine: machine, ownProgram: self, log: zerolog.New(cmd.ErrOrStderr()).With().Timestamp().Logger()}, nil
}

func copyCommand() *cobra.Command {
	var program, to string
	command := &cobra.Command{
		Use: "copy", Short: "Copy a program out of the image that this runs in", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			source, err := os.Executable()
			if program != "" {
				source, err = exec.LookPath(program)
			}
			if err != nil {
				return fmt.Errorf("the image does not have the program: %w", err)
			}
			folder := &step{machine: hostmachine.At(filepath.Dir(to))}
			return folder.install(source, "/"+filepath.Base(to))
		},
	}
	command.Flags().StringVar(&program, "program", "", "a program on PATH, if not this one")
	command.Flags().StringVar(&to, "to", "", "the path of the copy")
	_ = command.MarkFlagRequired("to")
	return command
}
