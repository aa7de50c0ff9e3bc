// Package doctor examines an installation of Handover, and says what to do about each thing that is wrong.
//
// It only reads and asks. What this user may not see is skipped, with the reason, and is never called good or bad.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// callTimeout bounds a call that a healthy NATS answers at once.
const callTimeout = 10 * time.Second

// The labels of what the chart installs.
const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
)

var ours = client.MatchingLabels{nameLabel: "handover"}

// Doctor holds the ways to reach an installation. Of each connection and its error, one is set.
type Doctor struct {
	NATS      *nats.Conn
	NATSError error
	// Bus is how NATS was reached, for putting questions to the services.
	Bus bus.Options
	// Monitors are URLs of the NATS servers' monitoring ports.
	Monitors []string

	Kube      *rest.Config
	KubeError error

	// Services are the names of those that should run.
	Services []string
	// Optional are those of them that may be turned off.
	Optional []string
	// Namespace is the user's own. DataClusters of all namespaces are examined, unless OnlyNamespace is set or that is forbidden.
	Namespace     string
	OnlyNamespace bool
	// Command is how the user starts the CLI.
	Command string
}

// NotGiven is the KubeError of a user who has no kubeconfig, which is no fault.
type NotGiven struct{ Cause error }

func (n NotGiven) Error() string { return n.Cause.Error() }

// Examine checks everything.
func (d *Doctor) Examine(ctx context.Context) Report {
	var (
		onNATS, onKube, permissions, services, drivers, fleets []Finding
		asker                                                  *bus.Conn
		both                                                   sync.WaitGroup
	)
	if d.NATS == nil {
		onNATS = []Finding{failed("connection", d.NATSError.Error(), "")}
	} else {
		// One call at a time: a connection remembers only the last thing that it was denied.
		both.Go(func() { onNATS = d.checkNATS(ctx) })
		if asker, _ = bus.Connect(d.Bus, "doctor", zerolog.Nop(), prometheus.NewRegistry()); asker != nil {
			defer asker.Close()
		}
	}
	services = d.checkServices(ctx, asker)

	kube, connection := d.connectKube()
	if onKube = []Finding{connection}; kube != nil {
		onKube = slices.Concat(onKube, checkCRDs(ctx, kube), d.checkOpenYurt(ctx, kube))
		permissions = append(d.checkOwnAccess(ctx, kube), d.checkServiceAccounts(ctx, kube)...)
		drivers, fleets = d.checkDrivers(ctx, kube, asker), d.checkFleets(ctx, kube)
	} else {
		permissions = []Finding{skipped("all", "needs Kubernetes")}
		drivers = permissions
	}
	both.Wait()

	report := Report{Findings: slices.Concat(
		in("NATS", onNATS), in("Kubernetes", onKube), in("Permissions", permissions), in("Services", services), in("Drivers", drivers), in("Fleets", fleets))}
	report.OK = report.count(Failed) == 0
	report.Verdict = report.tally()
	return report
}

// connectKube returns a client, or nil, and a finding that says which.
func (d *Doctor) connectKube() (client.Client, Finding) {
	const check = "connection"
	if errors.As(d.KubeError, new(NotGiven)) {
		return nil, skipped(check, d.KubeError.Error())
	} else if d.KubeError != nil {
		return nil, failed(check, d.KubeError.Error(), "")
	}
	kube, version, err := dial(d.Kube)
	if err != nil {
		return nil, failed(check, err.Error(), "check the kubeconfig and its context")
	}
	return kube, passed(check, fmt.Sprintf("%s, Kubernetes %s", d.Kube.Host, version))
}

func dial(config *rest.Config) (_ client.Client, version string, _ error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The default would spread the access reviews over ten seconds.
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, "", err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, "", err
	}
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(appsv1.AddToScheme, corev1.AddToScheme, admissionv1.AddToScheme, authorizationv1.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	types.Register(yurtv1alpha1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, "", err
	}
	kube, err := client.New(config, client.Options{Scheme: scheme})
	return kube, info.GitVersion, err
}

// listClusters finds none where there is no CRD.
func listClusters(ctx context.Context, kube client.Reader, namespace string) ([]v1alpha1.DataCluster, error) {
	var list v1alpha1.DataClusterList
	if err := kube.List(ctx, &list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return list.Items, nil
}

// unanswered is the finding for a call that went wrong: skipped if the user may not make it, and otherwise failed.
func unanswered(check string, err error, remedy string) Finding {
	if errors.Is(err, events.ErrDenied) || apierrors.IsForbidden(err) {
		return skipped(check, err.Error())
	}
	return failed(check, err.Error(), remedy)
}
