package yurttest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

// Order is the part of a Job's order that the puppets use.
type Order struct {
	Action, Node, Revision string
	Hub                    struct {
		Image     string
		ExtraArgs map[string]string
	}
}

// Report is what a puppet answers.
type Report struct {
	Format  int      `json:"format"`
	Outcome string   `json:"outcome"`
	Reason  string   `json:"reason,omitempty"`
	Message string   `json:"message,omitempty"`
	State   string   `json:"state"`
	Drift   []string `json:"drift,omitempty"`
}

// Puppets are Node objects with no kubelet. They stand in for the host step, so that a test can have many and choose what each reports.
type Puppets struct {
	Sandbox
	prefix string

	mu     sync.Mutex
	answer func(Order) *Report
	orders []Order
	seen   map[types.UID]bool
	most   int
}

// Succeed is how puppets answer at first.
func Succeed(order Order) *Report {
	if order.Action == "Revert" {
		return &Report{Outcome: "Done", State: "Plain"}
	}
	return &Report{Outcome: "Done", State: "Converted"}
}

// Puppets makes the nodes <prefix>-01 and so on, which go with the test.
func (s Sandbox) Puppets(t testing.TB, prefix string, count int) *Puppets {
	p := &Puppets{Sandbox: s, prefix: prefix, answer: Succeed, seen: map[types.UID]bool{}}
	for i := range count {
		require.NoError(t, p.Join(t.Context(), p.Name(i+1)))
	}
	var answering sync.WaitGroup
	answering.Go(func() { wait.UntilWithContext(t.Context(), p.answerAll, 50*time.Millisecond) })
	t.Cleanup(func() {
		answering.Wait()
		_ = s.Client.DeleteAllOf(context.Background(), &corev1.Node{}, client.MatchingLabels{"puppet": prefix})
	})
	return p
}

// Name returns that of the nth node.
func (p *Puppets) Name(n int) string { return fmt.Sprintf("%s-%02d", p.prefix, n) }

// Join registers a node that is Ready, and cordoned.
func (p *Puppets) Join(ctx context.Context, name string) error {
	return p.Client.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"puppet": p.prefix}},
		Spec:       corev1.NodeSpec{Unschedulable: true},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})
}

// SetStatus patches the status of the nth node.
func (p *Puppets) SetStatus(t testing.TB, n int, status string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.Name(n)}}
	require.NoError(t, p.Client.Status().Patch(t.Context(), node, client.RawPatch(types.StrategicMergePatchType, []byte(`{"status":`+status+`}`))))
}

// SetReady sets the Ready condition of the nth node.
func (p *Puppets) SetReady(t testing.TB, n int, status corev1.ConditionStatus) {
	p.SetStatus(t, n, fmt.Sprintf(`{"conditions":[{"type":"Ready","status":%q}]}`, status))
}

// AnswerWith sets what the nodes report from now on. For nil, a Job goes on running.
func (p *Puppets) AnswerWith(answer func(Order) *Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = answer
}

// Received returns the order of each pod so far.
func (p *Puppets) Received() []Order {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.orders)
}

// MostAtOnce returns the largest number of Jobs that were open together.
func (p *Puppets) MostAtOnce() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.most
}

// AwaitOrders returns the orders once there are n or more.
func (p *Puppets) AwaitOrders(t testing.TB, n int) []Order {
	t.Helper()
	sandbox.Eventually(t, fmt.Sprint(n, " orders"), func(context.Context) error {
		if orders := p.Received(); len(orders) < n {
			return fmt.Errorf("there are %v", orders)
		}
		return nil
	})
	return p.Received()
}

// answerAll ignores errors, since it comes again.
func (p *Puppets) answerAll(ctx context.Context) {
	var pods corev1.PodList
	_ = p.Client.List(ctx, &pods, client.InNamespace(metav1.NamespaceSystem), client.HasLabels{yurt.OwnedLabel})
	p.mu.Lock()
	defer p.mu.Unlock()
	open := 0
	for _, pod := range pods.Items {
		if !strings.HasPrefix(pod.Spec.NodeName, p.prefix+"-") || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if pod.DeletionTimestamp != nil {
			_ = p.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0))
			continue
		}
		var order Order
		_ = json.Unmarshal([]byte(pod.Spec.Containers[0].Env[0].Value), &order)
		if open++; !p.seen[pod.UID] {
			p.seen[pod.UID], p.orders = true, append(p.orders, order)
		}
		if report := p.answer(order); report != nil {
			report.Format = 1
			message, _ := json.Marshal(report)
			pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodSucceeded, []corev1.ContainerStatus{{
				Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(message)}},
			}}
			_ = p.Client.Status().Update(ctx, &pod)
		}
	}
	p.most = max(p.most, open)
}
