package supervisor

import (
	"context"
	"io"
	"net"
	"path/filepath"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/test/internal/controlplane"
	"github.com/handover-dev/handover/test/internal/pki"
)

const plannerUser = "handover-planner"

// A webhook's port stands in for its Service. Replica n listens on that port plus n.
type webhook struct {
	name string
	// flags is how its flags begin.
	flags string
	port  int
}

var (
	guard        = webhook{"handover-guard", "--webhook-", 19900}
	evictions    = webhook{"handover-evictions", "--eviction-webhook-", 19800}
	replacements = webhook{"handover-replacements", "--replacement-webhook-", 19700}
)

// prepareWebhooks does for them what the chart does on a real cluster.
func (s *Supervisor) prepareWebhooks(ctx context.Context, plane *controlplane.ControlPlane) error {
	// The guard tells the planner from other administrators by its name.
	if err := plane.WriteKubeconfig(s.plannerKubeconfig(), pki.Identity{User: plannerUser, Groups: []string{"system:masters"}}); err != nil {
		return err
	}
	api := plane.Client.AdmissionregistrationV1()
	for _, w := range []webhook{guard, replacements} {
		if _, err := api.MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: w.meta()}, metav1.CreateOptions{}); err != nil {
			return err
		}
		if err := s.standInForService(w.port); err != nil {
			return err
		}
	}
	if _, err := api.ValidatingWebhookConfigurations().Create(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: evictions.meta()}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return s.standInForService(evictions.port)
}

func (w webhook) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: w.name, Labels: map[string]string{"app.kubernetes.io/name": "handover"}}
}

// standInForService leads a port to the replicas, of which number n listens on that port plus n.
func (s *Supervisor) standInForService(port int) error {
	listener, err := net.Listen("tcp", s.address(port))
	if err != nil {
		return err
	}
	s.onStop(func() { listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go s.leadTo(port, caller, turn)
		}
	}()
	return nil
}

// leadTo connects a caller to the next replica that listens.
func (s *Supervisor) leadTo(port int, caller net.Conn, turn int) {
	defer caller.Close()
	for i := range s.options.Replicas {
		replica, err := net.Dial("tcp", s.address(port+1+(turn+i)%s.options.Replicas))
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(replica, caller)
			replica.Close()
		}()
		_, _ = io.Copy(caller, replica)
		return
	}
}

func (s *Supervisor) webhookFlags(w webhook, replica int) []string {
	return []string{w.flags + "listen", s.address(w.port + replica), w.flags + "url", "https://" + s.address(w.port), w.flags + "secret", "kube-system/" + w.name}
}

func (s *Supervisor) plannerKubeconfig() string {
	return filepath.Join(s.options.Dir, "pki", "planner.kubeconfig")
}
