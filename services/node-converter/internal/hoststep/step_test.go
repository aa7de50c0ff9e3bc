package hoststep

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

const debDropIn = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"

// Each layout is found on its own node, and ends with the flags that OpenYurt's tools give.
func TestEachLayoutConvertsAndRevertsByteForByte(t *testing.T) {
	for layout, name := range map[string]string{"deb": "kubeadm-deb", "rpm": "kubeadm-rpm", "kind": "kind", "minikube": "minikube"} {
		for _, version := range []string{asService, asStaticPod} {
			t.Run(layout+"/"+version, func(t *testing.T) {
				onNode(t, layout, func(t *testing.T, n *node) {
					original, ownArgs := n.files(), n.kubelet.args

					require.Equal(t, name, n.do(convert("1", version)).Layout)
					require.Equal(t, slices.Concat(ownArgs, []string{"--kubeconfig=/var/lib/openyurt/kubelet.conf", "--bootstrap-kubeconfig="}), n.kubelet.args)
					converted := n.files()
					for path, content := range original {
						require.Equal(t, content, converted[path], "%s is not Handover's to change", path)
					}
					require.Contains(t, converted, authorityPath, "the hub reads it")
					require.NotContains(t, converted, guardProgram)

					n.boot()
					n.requireConverted()
					n.do(revert)
					n.requirePlain(original)
					require.Equal(t, ownArgs, n.kubelet.args)
				})
			})
		}
	}
}

func TestDropInUnderEtcCountsOverThePackages(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		n.write("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", strings.Replace(n.read(debDropIn), "kubelet $", "kubelet \\\n  --v=4 $", 1))
		n.boot()
		n.do(convert("1", asService))
		require.Contains(t, n.kubelet.args, "--v=4")
	})
}

func TestKubeadmConfPathNamesAnOddDropIn(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		order := convert("1", asService)
		order.KubeadmConfPath = "/etc/systemd/system/kubelet.service.d/20-site.conf"
		n.write(order.KubeadmConfPath, n.read(debDropIn))
		n.remove(debDropIn)
		n.boot()
		n.expect(convert("1", asService), hostwork.Refused, hostwork.UnsupportedLayout)
		n.do(order)
		n.requireConverted()
	})
}

func TestIPv6APIServer(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		n.edit(kubeconfigPath, "api.test", "[fd00::1]")
		n.do(convert("1", asService))
		require.Contains(t, n.hub.args, "--server-addr=https://[fd00::1]:6443")
	})
}

// A kubelet that has a bootstrap kubeconfig writes over one with no certificate.
func TestBootstrapKubeconfigStaysOffOverRestarts(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		n.write("/etc/kubernetes/bootstrap-kubelet.conf", "valid")
		n.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig "+kubeconfigPath)
		n.boot()
		n.do(convert("1", asService))
		for range 2 {
			n.boot()
			require.Empty(t, n.kubelet.last("--bootstrap-kubeconfig"))
			n.requireConverted()
		}
	})
}

func TestRefusalsWriteNothing(t *testing.T) {
	writes := func(name, content string) func(*node) { return func(n *node) { n.write(name, content) } }
	edits := func(name, old, replacement string) func(*node) {
		return func(n *node) { n.edit(name, old, replacement) }
	}
	removes := func(name string) func(*node) { return func(n *node) { n.remove(name) } }
	sets := func(change func(*simulation)) func(*node) { return func(n *node) { n.set(change) } }
	good := convert("1", asService)
	for _, c := range []struct {
		layout  string
		prepare func(*node)
		order   hostwork.Order
		reason  hostwork.Reason
		says    string
	}{
		{"k3s", func(*node) {}, good, hostwork.UnsupportedLayout, "no kubelet.service"},
		{"k3s", removes(kubeletFolder), good, hostwork.UnsupportedLayout, "no /var/lib/kubelet"},
		{"deb", removes("/run/systemd"), good, hostwork.UnsupportedLayout, "does not run systemd"},
		{"deb", edits(debDropIn, "=/usr/bin/kubelet $", "=/opt/wrapper $"), good, hostwork.UnsupportedLayout, "not the kubelet itself"},
		{"deb", edits(debDropIn, " $KUBELET_KUBEADM_ARGS", ""), good, hostwork.UnsupportedLayout, "does not use $KUBELET_KUBEADM_ARGS"},
		{"deb", edits(debDropIn, "=/etc/kubernetes/kubelet.conf", "=/var/lib/kubelet/kubeconfig"), good, hostwork.UnsupportedLayout, "yurthub reads only"},
		{"deb", writes(unitFolder+"/kubelet.service.d/zzz.conf", "[Service]\nExecStart=/usr/bin/kubelet"), good, hostwork.UnsupportedLayout, "would override"},
		{"deb", writes(kubeletFolder+"/config.yaml", "kind: KubeletConfiguration"), convert("1", asStaticPod), hostwork.UnsupportedLayout, "no static pods"},
		{"deb", edits(kubeletFolder+"/kubeadm-flags.env", `""`, `"--kubeconfig=`+redirectPath+` --bootstrap-kubeconfig="`), good, hostwork.ForeignHub, "another tool"},
		{"deb", writes("/etc/kubernetes/manifests/yurthub.yaml", ""), good, hostwork.ForeignHub, "yurthub.yaml"},
		{"deb", writes("/usr/lib/systemd/system/yurthub.service", ""), convert("1", asStaticPod), hostwork.ForeignHub, "yurthub.service"},
		{"deb", sets(func(s *simulation) { s.squatter = "127.0.0.1:10261" }), good, hostwork.PortInUse, "127.0.0.1:10261"},
		{"deb", sets(func(s *simulation) { s.kubeletDies = func([]string) bool { return true } }), good, hostwork.KubeletNotRunning, "not running"},
		{"deb", sets(func(s *simulation) { s.notReady = true }), good, hostwork.KubeletNotRunning, "not Ready"},
		{"deb", sets(func(s *simulation) { s.apiDown = true }), good, hostwork.APIUnreachable, "api.test"},
		{"deb", func(n *node) { n.issueCredentials(-time.Hour) }, good, hostwork.BadCredentials, "lasts until 1999"},
		{"deb", removes(certificatePath), good, hostwork.BadCredentials, "no client certificate"},
		{"deb", func(*node) {}, convert("1", asService, "root-dir=/etc/kubernetes/manifests"), hostwork.InvalidOrder, "holds something"},
		{"deb", func(*node) {}, convert("1", asService, "root-dir=/usr/local"), hostwork.InvalidOrder, "overlaps"},
		{"deb", func(*node) {}, convert("1", asService, "disk-cache-path=/"), hostwork.InvalidOrder, "path of its own"},
		{"deb", func(*node) {}, convert("1", "v1.2.2"), hostwork.InvalidOrder, "needs a bootstrap token"},
		{"deb", writes(journalPath, `{"format":2,"current":7}`), revert, hostwork.UnreadableJournal, "has format 2"},
		{"deb", writes(journalPath, `{"form`), revert, hostwork.UnreadableJournal, "by hand"},
		{"deb", writes(dropInPath, ""), revert, hostwork.UnreadableJournal, "is there but"},
	} {
		t.Run(c.says, func(t *testing.T) {
			onNode(t, c.layout, func(t *testing.T, n *node) {
				c.prepare(n)
				n.boot()
				original := n.files()
				require.Contains(t, n.expect(c.order, hostwork.Refused, c.reason).Message, c.says)
				require.Zero(t, n.writes)
				require.Equal(t, original, n.files())
			})
		})
	}
}

func TestRedeliveryChangesNothing(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		for _, order := range []hostwork.Order{convert("1", version, "drops-kubelet"), convert("2", version), order(hostwork.Bypass, "3"), revert} {
			first, _ := n.try(order)
			writes := n.writes
			again, _ := n.try(order)
			require.Equal(t, writes, n.writes, order.Revision)
			require.Equal(t, []any{first.Outcome, first.State, first.Message}, []any{again.Outcome, again.State, again.Message})
		}
	})
}

func TestUpgradeRestartsOnlyWhatDiffers(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		original := n.files()
		n.do(convert("0", asStaticPod))
		for _, c := range []struct {
			order        hostwork.Order
			hub, kubelet int
		}{
			{convert("same", asStaticPod), 0, 0},
			{convert("flag", asStaticPod, "--v=4"), 1, 0},
			{convert("launcher", asService), 1, 0},
			{convert("program", "v1.7.1"), 1, 0},
			{convert("port", "v1.7.1", "proxy-port=20261"), 1, 1},
			{convert("downgrade", asStaticPod, "proxy-port=20261"), 1, 0},
		} {
			hub, kubelet := n.hubStarts, n.kubeletStarts
			require.Equal(t, c.order.Revision, n.do(c.order).Applied)
			require.Equal(t, []int{c.hub, c.kubelet}, []int{n.hubStarts - hub, n.kubeletStarts - kubelet}, c.order.Revision)
			programs, _ := n.machine.List(programFolder)
			require.LessOrEqual(t, len(programs), 1)
			n.requireConverted()
		}
		n.do(revert)
		n.requirePlain(original)
	})
}

// The old hub is still answering when the new one's manifest is written.
func TestFailedUpgradeReturnsToTheOldHub(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		n.do(convert("1", version))
		converted := n.files()
		bad := convert("2", version, "unknown")
		bad.PatienceSeconds = 300
		began := time.Now()
		report := n.expect(bad, hostwork.RolledBack, hostwork.HubNotReady)
		require.Equal(t, "the hub did not become ready: it keeps exiting; its log says: unknown flag: --unknown", report.Message)
		require.Less(t, time.Since(began), 10*time.Second, "on the simulated clock")
		require.Equal(t, "1", report.Applied)
		n.requireConverted()
		converted[journalPath] = n.files()[journalPath]
		require.Equal(t, converted, n.files())
	})
}

func TestHubThatFailsNeverCostsAKubeletRestart(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		original, starts := n.files(), n.kubeletStarts
		n.expect(convert("1", version, "unknown"), hostwork.RolledBack, hostwork.HubNotReady)
		n.requirePlain(original, journalPath)

		n.set(func(s *simulation) { s.unapproved = true })
		report := n.expect(convert("2", version), hostwork.RolledBack, hostwork.CertificatePending)
		require.Equal(t, "the hub waited 2s for CertificateSigningRequest csr-hub to be approved and signed", report.Message)
		n.requirePlain(original, journalPath)
		require.Equal(t, starts, n.kubeletStarts)

		n.do(revert)
		n.requirePlain(original)
	})
}

func TestHealthyHubThatNothingUsesIsNoConversion(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		original := n.files()
		report := n.expect(convert("1", version, "drops-kubelet"), hostwork.RolledBack, hostwork.KubeletNotBack)
		require.Equal(t, "the kubelet did not come back through the hub: the hub's metrics show no watch of the kubelet's", report.Message)
		require.True(t, report.RedirectedAt.Before(report.BypassedAt))
		n.requirePlain(original, journalPath)
	})
}

func TestComeBackOrRollBackWithNoJobAndNoAPIServer(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		original := n.files()
		n.killWhen(convert("1", version), n.isRedirected)
		require.Equal(t, hostwork.Changing, n.do(inspect).State)
		n.set(func(s *simulation) { s.apiDown = true })
		n.leaveAlone()
		n.requirePlain(original, journalPath)

		report := n.expect(convert("1", version), hostwork.RolledBack, hostwork.HubNotReady)
		require.Contains(t, report.Message, "can not cache")
	})
}

func TestGuardFinishesAChangeThatWorks(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		starts := n.kubeletStarts
		n.killWhen(convert("1", version), n.isRedirected)
		n.leaveAlone()
		n.requireConverted()
		require.Equal(t, starts+1, n.kubeletStarts)
		require.NotContains(t, n.files(), guardProgram)
	})
}

func TestGuardWaitsForTheJob(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		n.killWhen(convert("1", asService), n.isRedirected)
		release, err := n.machine.Lock(t.Context(), kubeletFolder)
		require.NoError(t, err)
		defer release()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		writes := n.writes
		require.ErrorIs(t, (&step{machine: n.machine}).guard(ctx), context.DeadlineExceeded)
		require.Equal(t, writes, n.writes)
	})
}

func TestNoChangeWithoutAGuard(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		original := n.files()
		n.set(func(s *simulation) { s.noExec = true })
		require.Contains(t, n.expect(convert("1", asService), hostwork.RolledBack, hostwork.HostError).Message, "could not roll itself back")
		require.Zero(t, n.hubStarts)
		n.requirePlain(original, journalPath)
	})
}

func TestChangeThatKeepsBeingCutShortIsGivenUp(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		original := n.files()
		n.killWhen(convert("1", asService), n.isRedirected)
		for range maxTries - 1 {
			require.True(t, n.killAfter(3, convert("1", asService)))
		}
		n.expect(convert("1", asService), hostwork.RolledBack, hostwork.Interrupted)
		n.requirePlain(original, journalPath)
	})
}

func TestStuckRollbackIsTriedUntilItWorks(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		original := n.files()
		n.set(func(s *simulation) { s.kubeletDies = func([]string) bool { return true } })
		report := n.expect(convert("1", asService), hostwork.Stuck, hostwork.KubeletNotBack)
		require.Contains(t, report.Message, "its log says: failed to run Kubelet")
		require.Error(t, (&step{machine: n.machine}).guard(t.Context()))

		n.set(func(s *simulation) { s.kubeletDies = nil })
		n.leaveAlone()
		n.requirePlain(original, journalPath)
	})
}

func TestStateOfAnEarlierHubIsSetAsideAndPutBack(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		n.write(hubStateFolder+"/pki/ca.crt", "of another cluster")
		n.write(redirectPath, "left by the operator")
		require.NoError(t, os.Mkdir(n.root+hubCacheFolder, 0o700))
		original := n.files()
		n.do(convert("1", version))
		n.do(revert)
		n.requirePlain(original)
	})
}

func TestHubFoldersOfOnesOwnAreRemovedToo(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		original := n.files()
		n.do(convert("1", version, "root-dir=/data/hub/state", "disk-cache-path=/data/hub/cache/"))
		require.FileExists(t, filepath.Join(n.root, "data/hub/state/pki/server.pem"))
		n.do(revert)
		n.requirePlain(original)
	})
}

// A stale order is superseded, and the new one needs a proof of its own.
func TestInterruptedCyclesConverge(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		original := n.files()
		for _, cycle := range []string{"a", "b", "c"} {
			n.killWhen(convert(cycle+"1", version, "drops-kubelet"), n.isRedirected)
			n.killWhen(order(hostwork.Revert, cycle+"2"), func() bool { return !n.isRedirected() })
			n.do(convert(cycle+"3", version))
			n.requireConverted()
			n.do(revert)
			n.requirePlain(original)
		}
	})
}

func TestRevertKeepsWhatOthersChangedMeanwhile(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		n.do(convert("1", asService))
		n.edit(kubeletFolder+"/kubeadm-flags.env", `""`, `"--max-pods=20"`)
		const theirs = unitFolder + "/kubelet.service.d/override.conf"
		n.write(theirs, "[Service]\nEnvironment=GOGC=50")
		n.boot()
		require.Contains(t, n.kubelet.args, "--max-pods=20")
		n.requireConverted()
		n.do(revert)
		require.Contains(t, n.kubelet.args, "--max-pods=20")
		require.FileExists(t, n.root+theirs)
	})
}

func TestRevertKeepsTheHubIfTheKubeletNeedsIt(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		n.do(convert("1", version))
		n.issueCredentials(-time.Minute)
		n.expect(revert, hostwork.Refused, hostwork.BadCredentials)

		n.issueCredentials(time.Hour)
		hubStarts := n.hubStarts
		n.set(func(s *simulation) {
			s.kubeletDies = func(args []string) bool { return !slices.Contains(args, redirectFlags[0]) }
		})
		n.expect(revert, hostwork.RolledBack, hostwork.KubeletNotBack)
		n.requireConverted()
		require.Equal(t, hubStarts, n.hubStarts)
	})
}

func TestBypassKeepsTheHubForPods(t *testing.T) {
	eachLauncher(t, func(t *testing.T, n *node, version string) {
		original := n.files()
		converted := n.do(convert("1", version))
		hub := n.hub
		report := n.do(order(hostwork.Bypass, "2"))
		require.Equal(t, hostwork.Bypassed, report.State)
		require.Equal(t, converted.RedirectedAt, report.RedirectedAt)
		require.True(t, report.BypassedAt.After(report.RedirectedAt))
		require.False(t, n.isRedirected())
		require.Same(t, hub, n.hub)

		starts := n.kubeletStarts
		n.do(revert)
		require.Equal(t, starts, n.kubeletStarts)
		n.requirePlain(original)
	})
}

func TestDriftIsReportedAndRepaired(t *testing.T) {
	for name, c := range map[string]struct {
		cause func(n *node)
		drift []string
	}{
		"redirect removed":  {func(n *node) { n.remove(dropInPath) }, []string{dropInPath + " is missing", "the kubelet runs without Handover's flags"}},
		"redirect replaced": {func(n *node) { n.write(redirectPath, "bootstrapped") }, []string{redirectPath + " was changed"}},
		"hub disabled":      {func(n *node) { n.remove(bootFolder) }, []string{bootFolder + "/yurthub.service is missing", "the hub is not running"}},
		"kubelet's command": {
			func(n *node) { n.edit(debDropIn, "kubelet $", "kubelet --v=4 $") },
			[]string{"the kubelet's own command has changed, and Handover's drop-in still repeats the old one"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, "deb", func(t *testing.T, n *node) {
				n.do(convert("1", asService))
				c.cause(n)
				n.boot()
				writes := n.writes
				require.Equal(t, c.drift, n.do(inspect).Drift)
				require.Equal(t, c.drift, n.do(convert("1", asService)).Drift, "a redelivered order hides none")
				require.Equal(t, writes, n.writes)
				n.do(convert("2", asService))
				n.requireConverted()
			})
		})
	}
}

func TestNodeRebuiltUnderTheSameNameIsPlain(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		report := n.do(inspect)
		require.Equal(t, hostwork.Plain, report.State)
		require.Empty(t, report.Applied)
		n.do(revert)
		require.Zero(t, n.writes)
	})
}
