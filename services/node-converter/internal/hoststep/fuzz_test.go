package hoststep

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/fuzztest"
	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
)

func FuzzTheDropInRepeatsTheKubeletsCommand(f *testing.F) {
	fuzztest.Run(f, []string{
		"[Unit]\nExecStart=/bin/false\n[Service]\nEnvironmentFile=-/etc/sysconfig/kubelet\nExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_KUBEADM_ARGS\n",
		"[Service]\n# ExecStart=/old\nExecStart = /usr/bin/kubelet \\\n; why\n  --v=2 \\\n  $KUBELET_KUBEADM_ARGS",
	}, func(t *testing.T, unit string) {
		read := func(content string) (layout, error) {
			return recognise([]file{{Path: "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", Content: content}}, "")
		}
		l, err := read(unit)
		fromWindows, windowsErr := read(strings.ReplaceAll(unit, "\n", "\r\n"))
		require.Equal(t, l, fromWindows)
		require.Equal(t, err, windowsErr)
		if err != nil {
			return
		}
		written := planRedirect(l.command, "http://127.0.0.1:10261", "1").DropIn.Content
		require.Equal(t, []string{"", l.command + " " + strings.Join(redirectFlags, " ")}, serviceSettings(written, "ExecStart"))
	})
}

func FuzzOurFlagsOverrideTheKubeletsOwn(f *testing.F) {
	fuzztest.Run(f, []string{"kubelet --kubeconfig=/a --v 2 --kubeconfig /b --bootstrap-kubeconfig=/c"}, func(t *testing.T, command string) {
		value, given := kubelet{hostmachine.Process{Args: slices.Concat(strings.Fields(command), redirectFlags)}}.flag("kubeconfig")
		require.True(t, given)
		require.Equal(t, redirectPath, value)

		own, _ := kubelet{hostmachine.Process{Args: strings.Fields(command)}}.flag("kubeconfig")
		require.Contains(t, command, own)
	})
}
