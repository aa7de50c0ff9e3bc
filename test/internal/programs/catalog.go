package programs

// KubernetesVersion is the release that both kinds of test cluster run.
const KubernetesVersion = "1.34.3"

var (
	// Kubernetes is the control plane and kubectl.
	Kubernetes = Package{
		Name: "kubernetes", Version: KubernetesVersion,
		Commands: []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"},
		Conda:    []string{"kubernetes-server", "kubernetes-client"},
		Go: &GoBuild{
			Module: "tools/kubernetes",
			Mains: map[string]string{
				"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
				"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
				"kube-scheduler":          "k8s.io/kubernetes/cmd/kube-scheduler",
				"kubectl":                 "k8s.io/kubernetes/cmd/kubectl",
			},
			// Without a version, `kubectl version` fails and Helm refuses charts that name a kubeVersion.
			LinkFlags: append(
				kubernetesVersionFlags("k8s.io/component-base/version"),
				kubernetesVersionFlags("k8s.io/client-go/pkg/version")...),
			Takes: "nine minutes",
		},
	}

	// Etcd is the control plane's store.
	Etcd = Package{
		Name: "etcd", Version: "3.7.5", Commands: []string{"etcd"},
		Go: &GoBuild{Module: "tools/etcd", Mains: map[string]string{"etcd": "go.etcd.io/etcd/server/v3"}, Takes: "a minute or two"},
	}

	// NATSServer is built from the product's module, to share compiled packages with the tests that embed it.
	NATSServer = Package{
		Name: "nats-server", Version: "2.15.3", Commands: []string{"nats-server"},
		Go: &GoBuild{Module: ".", Mains: map[string]string{"nats-server": "github.com/nats-io/nats-server/v2"}, Takes: "about a minute"},
	}

	// NATSCLI is the `nats` command.
	NATSCLI = Package{
		Name: "natscli", Version: "0.5.0", Commands: []string{"nats"},
		Go: &GoBuild{Module: "tools/natscli", Mains: map[string]string{"nats": "github.com/nats-io/natscli/nats"}, Takes: "a minute or two"},
	}

	// Helm is optional: see ErrNotAvailable.
	Helm = Package{Name: "helm", Version: "4.2.0", Commands: []string{"helm"}, AnyVersion: true, Conda: []string{"kubernetes-helm"}}

	// Valkey is optional: see ErrNotAvailable.
	Valkey = Package{
		Name: "valkey", Version: "9.1.0", Commands: []string{"valkey-server", "valkey-cli"},
		AnyVersion: true, Conda: []string{"valkey-server"},
	}

	// DockerCompose is for the test of the playground.
	DockerCompose = Package{Name: "docker-compose", Version: "5.5.1", Commands: []string{"docker-compose"}, Conda: []string{"docker-compose"}}

	// YurtHub stands in for OpenYurt's hub.
	YurtHub = Main{Command: "yurthub", Dir: "test/cmd/yurthub-stand-in"}

	// Handover is the product, as it stands in the checkout.
	Handover = Main{Command: "handover", Dir: "services/cmd/handover"}
)

func kubernetesVersionFlags(pkg string) []string {
	return []string{
		"-X", pkg + ".gitVersion=v" + KubernetesVersion,
		"-X", pkg + ".gitMajor=1",
		"-X", pkg + ".gitMinor=34",
	}
}
