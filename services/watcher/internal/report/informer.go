package report

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
)

// add gives a kind its informer, its mirror and the loop that keeps them equal.
func add[T any, P kube.Object[T]](parts *service.Parts, env service.Env, kind facts.Kind[T, P]) error {
	informer := cache.NewSharedInformer(listWatch(env.Kube, kind.NewList), P(new(T)), 0)
	r := &reporter[T, P]{env: env, kind: kind, informer: informer, stored: kind.Table()}
	loop := &service.Loop{Name: kind.Name, Reconcile: r.reconcile}

	wake := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			loop.Wake(name.AsNamespacedName())
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: wake, UpdateFunc: func(_, object any) { wake(object) },
		DeleteFunc: func(object any) {
			// What is only missing from a new list has another type.
			if gone, told := object.(P); told {
				r.deleted.Store(client.ObjectKeyFromObject(gone), gone.GetUID())
			}
			wake(object)
		},
	})
	// Trimming on the way in keeps the cache small, and free of secrets.
	err = errors.Join(err, informer.SetTransform(func(object any) (any, error) {
		if typed, ok := object.(P); ok {
			return kind.Trim(typed), nil
		}
		return object, nil
	}))
	// This is what repairs a lost stream, and a deletion that no watcher saw.
	r.stored.OnChange(func(key bus.Key, _ P) { loop.Wake(key) })

	parts.Feeds = append(parts.Feeds, r.stored)
	parts.Loops = append(parts.Loops, loop)
	parts.Tasks = append(parts.Tasks, func(ctx context.Context, _ *bus.Conn) error {
		informer.RunWithContext(ctx)
		return nil
	})
	if kind.Optional {
		return errors.Join(err, informer.SetWatchErrorHandlerWithContext(unlessAbsent))
	}
	others := parts.Ready
	parts.Ready = func() error {
		if !informer.HasSynced() {
			return fmt.Errorf("has not listed every %s yet: check that the API server answers, the CRDs are installed and the watcher may read them", kind.Name)
		}
		if others != nil {
			return others()
		}
		return nil
	}
	return err
}

// unlessAbsent logs nothing about a kind that is not installed, or not ours to read. The informer goes on trying.
func unlessAbsent(ctx context.Context, reflector *cache.Reflector, err error) {
	if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}
}

func listWatch(c client.WithWatch, newList func() client.ObjectList) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			return list, c.List(ctx, list, &client.ListOptions{Raw: &options, Limit: options.Limit, Continue: options.Continue})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, newList(), &client.ListOptions{Raw: &options})
		},
	}
}
