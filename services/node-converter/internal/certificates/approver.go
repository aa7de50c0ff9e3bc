package certificates

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	// whileConverting is short, since a hub opens no port without its certificate.
	whileConverting = time.Second
	forRenewals     = 30 * time.Second
)

type approver struct {
	env      service.Env
	nodes    *bus.Table[*corev1.Node]
	approved prometheus.Counter
	// told has the pending requests whose objection was posted.
	told map[types.UID]bool
}

// Loop returns the loop that approves. The caller feeds the mirrors.
func Loop(env service.Env, clusters *bus.Table[*v1alpha1.YurtCluster], nodes *bus.Table[*corev1.Node]) *service.Loop {
	a := &approver{env: env, nodes: nodes, approved: promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "handover_yurt_certificates_approved_total", Help: "Certificates of hubs that this replica approved.",
	})}
	loop := &service.Loop{Name: "certificates", Reconcile: a.reconcile, Wanted: clusters.Has}
	clusters.OnChange(func(bus.Key, *v1alpha1.YurtCluster) { loop.Wake(yurt.Key) })
	nodes.OnChange(func(_ bus.Key, node *corev1.Node) {
		if converting(node) {
			loop.Wake(yurt.Key)
		}
	})
	return loop
}

func converting(node *corev1.Node) bool {
	r := yurt.RecordOf(node)
	return r != nil && r.Change != nil && r.Change.Stage == yurt.Converting
}

func (a *approver) reconcile(ctx context.Context, _ bus.Key) (time.Duration, error) {
	cluster, err := yurt.Find(ctx, a.env.Kube)
	if cluster == nil {
		return 0, err
	}
	config, _ := spec.Resolve(cluster)
	if config == nil || !config.ApproveCertificates {
		return 0, nil
	}
	all, err := list(ctx, a.env.Kube)
	if err != nil {
		return 0, err
	}
	pending := map[types.UID]bool{}
	for _, csr := range all {
		if node, request := pendingHub(csr); request != nil {
			if pending[csr.UID], err = a.consider(ctx, config, csr, node, request); err != nil {
				return 0, err
			}
		}
	}
	a.told = pending
	if slices.ContainsFunc(a.nodes.All(), func(row bus.Row[*corev1.Node]) bool { return converting(row.Value) }) {
		return whileConverting, nil
	}
	return forRenewals, nil
}

func (a *approver) consider(ctx context.Context, config *yurt.Config, csr *certificatesv1.CertificateSigningRequest, name string, request *x509.CertificateRequest) (objected bool, _ error) {
	node, err := kube.Find[corev1.Node](ctx, a.env.Kube, bus.Key{Name: name})
	if node == nil {
		return false, err
	}
	var api corev1.Service
	if err := a.env.Kube.Get(ctx, bus.Key{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &api); err != nil {
		return false, fmt.Errorf("reading the Service kubernetes: %w", err)
	}
	if why := objection(csr, request, node, config, api.Spec.ClusterIPs); why != nil {
		if !a.told[csr.UID] {
			kube.Event{Warning: true, Reason: "CertificateNotApproved", Message: fmt.Sprintf("%s is left pending: %s", csr.Name, why)}.Post(ctx, a.env.Kube, wire.Converter, node)
		}
		return true, nil
	}
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "HandoverApproved",
		Message: "the hub of " + name + ", as the YurtCluster's spec.yurtHub.approveCertificates allows",
	}}
	if err := a.env.Kube.SubResource("approval").Update(ctx, csr); err != nil {
		return false, fmt.Errorf("approving %s: %w", csr.Name, err)
	}
	a.approved.Inc()
	return false, nil
}

// Unapproved names the requests of a node's hub that nobody has decided.
func Unapproved(ctx context.Context, c client.Reader, node string) (names []string, _ error) {
	all, err := list(ctx, c)
	for _, csr := range all {
		if sender, request := pendingHub(csr); request != nil && sender == node {
			names = append(names, csr.Name)
		}
	}
	return names, err
}

func list(ctx context.Context, c client.Reader) ([]*certificatesv1.CertificateSigningRequest, error) {
	var all certificatesv1.CertificateSigningRequestList
	if err := c.List(ctx, &all, client.MatchingFields{"spec.signerName": certificatesv1.KubeletServingSignerName}); err != nil {
		return nil, fmt.Errorf("listing certificate signing requests: %w", err)
	}
	return kube.Pointers(all.Items), nil
}
