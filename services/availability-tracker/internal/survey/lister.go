package survey

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// MaxLag is how far a hurried list can be behind etcd at the very worst. It is usually behind by a millisecond.
const MaxLag = time.Second

// lister lists pods.
//
// The API server answers a consistent list from its cache once etcd has confirmed that to be current, but asks etcd only every
// 100 ms. So that evictions do not wait for that, they share a bookmark: the version of a recent consistent list.
type lister struct {
	env      service.Env
	bookmark atomic.Pointer[bookmark]
	renewing *service.Loop
	budgets  *bus.Table[*v1alpha1.AvailabilityBudget]
}

type bookmark struct {
	version string
	// asked is from before the list was asked for, so all that had happened by then is in it.
	asked time.Time
}

func newLister(env service.Env, budgets *bus.Table[*v1alpha1.AvailabilityBudget]) *lister {
	l := &lister{env: env, budgets: budgets}
	l.renewing = &service.Loop{Name: "bookmark", Reconcile: l.renew}
	budgets.OnChange(func(bus.Key, *v1alpha1.AvailabilityBudget) { l.renewing.Wake(bus.Key{}) })
	return l
}

// list is a consistent read unless it is hurried and there is a bookmark younger than [MaxLag].
func (l *lister) list(ctx context.Context, namespace string, selector labels.Selector, hurried bool) ([]*corev1.Pod, error) {
	var list corev1.PodList
	err := l.listInto(ctx, &list, namespace, selector, hurried)
	return kube.Pointers(list.Items), err
}

func (l *lister) listInto(ctx context.Context, list client.ObjectList, namespace string, selector labels.Selector, hurried bool) error {
	options := &client.ListOptions{Namespace: namespace, LabelSelector: selector}
	mark := l.bookmark.Load()
	if !hurried || !l.younger(mark, MaxLag) {
		return l.consistently(ctx, list, options)
	}
	options.Raw = &metav1.ListOptions{ResourceVersion: mark.version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	return l.env.Kube.List(ctx, list, options)
}

func (l *lister) consistently(ctx context.Context, list client.ObjectList, options *client.ListOptions) error {
	asked := l.env.Clock.Now()
	err := l.env.Kube.List(ctx, list, options)
	if err == nil && list.GetResourceVersion() != "" {
		l.bookmark.Store(&bookmark{version: list.GetResourceVersion(), asked: asked})
	}
	return err
}

// renew keeps the bookmark from running out while there is any budget. Versions are the whole cluster's, so an empty list will do.
func (l *lister) renew(ctx context.Context, _ bus.Key) (time.Duration, error) {
	const interval = MaxLag / 2
	switch {
	case l.budgets.IsEmpty():
		return 0, nil
	case l.younger(l.bookmark.Load(), interval/2):
		return interval / 2, nil
	}
	return interval, l.consistently(ctx, &corev1.PodList{}, &client.ListOptions{Namespace: metav1.NamespacePublic, Limit: 1})
}

func (l *lister) younger(mark *bookmark, age time.Duration) bool {
	return mark != nil && l.env.Clock.Since(mark.asked) < age
}
