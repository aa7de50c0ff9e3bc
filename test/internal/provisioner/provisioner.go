// Package provisioner serves a test cluster's two StorageClasses: it makes a
// volume for each claim, and deletes the data when the volume is deleted.
package provisioner

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
)

// The StorageClasses. They differ only in name, and in which is the default.
const (
	DefaultClass = "standard"
	OtherClass   = "fast"
)

const (
	// provisionerName is also the finalizer that keeps a volume until its data is gone.
	provisionerName = "sandbox.handover.dev/folder"
	provisionedBy   = "pv.kubernetes.io/provisioned-by"
	selectedNode    = "volume.kubernetes.io/selected-node"
	isDefault       = "storageclass.kubernetes.io/is-default-class"
	retryPause      = time.Second
)

// Storage holds the volumes' data. Both methods may be repeated.
type Storage interface {
	// Create makes room for a volume. The node is empty unless volumes are NodeLocal.
	Create(volume, node string) (corev1.PersistentVolumeSource, error)
	Delete(volume string) error
}

// Options describe a provisioner.
type Options struct {
	Client  kubernetes.Interface
	Storage Storage
	// NodeLocal makes a volume only when its first pod is scheduled, and ties it to that node.
	NodeLocal bool
	Log       zerolog.Logger
}

type provisioner struct {
	Options
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	queue   workqueue.TypedDelayingInterface[cache.ObjectName] // claims, and volumes with no namespace
}

// Start makes the StorageClasses and serves them until stop is called; ctx only bounds the start.
func Start(ctx context.Context, options Options) (stop func(), err error) {
	for _, name := range []string{DefaultClass, OtherClass} {
		class := &storagev1.StorageClass{
			ObjectMeta:  metav1.ObjectMeta{Name: name, Annotations: map[string]string{isDefault: strconv.FormatBool(name == DefaultClass)}},
			Provisioner: provisionerName,
		}
		if options.NodeLocal {
			class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		}
		if _, err := options.Client.StorageV1().StorageClasses().Create(ctx, class, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}

	factory := informers.NewSharedInformerFactory(options.Client, 0)
	claims, volumes := factory.Core().V1().PersistentVolumeClaims(), factory.Core().V1().PersistentVolumes()
	p := &provisioner{options, claims.Lister(), volumes.Lister(), workqueue.NewTypedDelayingQueue[cache.ObjectName]()}
	enqueue := func(object any) { p.queue.Add(cache.MetaObjectToName(object.(metav1.Object))) }
	handler := cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }}
	for _, informer := range []cache.SharedIndexInformer{claims.Informer(), volumes.Informer()} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			p.queue.ShutDown()
			return nil, err
		}
	}

	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	factory.StartWithContext(life)
	var running sync.WaitGroup
	running.Go(func() { p.run(life) })
	return func() {
		cancel()
		p.queue.ShutDown()
		factory.Shutdown()
		running.Wait()
	}, nil
}

func (p *provisioner) run(ctx context.Context) {
	for {
		name, closed := p.queue.Get()
		if closed {
			return
		}
		handle := p.provision
		if name.Namespace == "" {
			handle = p.reclaim
		}
		err := handle(ctx, name)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
			p.Log.Warn().Err(err).Stringer("object", name).Msg("cannot make or remove a volume")
			p.queue.AddAfter(name, retryPause)
		}
		p.queue.Done(name)
	}
}

func (p *provisioner) provision(ctx context.Context, name cache.ObjectName) error {
	claim, err := p.claims.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	if err != nil || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return err
	}
	class := ptr.Deref(claim.Spec.StorageClassName, "")
	if class != DefaultClass && class != OtherClass {
		return nil
	}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID), Annotations: map[string]string{provisionedBy: provisionerName}, Finalizers: []string{provisionerName}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              class,
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
		},
	}
	var node string
	if p.NodeLocal {
		if node = claim.Annotations[selectedNode]; node == "" {
			return nil
		}
		volume.Spec.NodeAffinity = tiedTo(node)
	}
	if volume.Spec.PersistentVolumeSource, err = p.Storage.Create(volume.Name, node); err != nil {
		return err
	}
	_, err = p.Client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	return err
}

func tiedTo(node string) *corev1.VolumeNodeAffinity {
	hostname := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{hostname}}},
	}}
}

func (p *provisioner) reclaim(ctx context.Context, name cache.ObjectName) error {
	volume, err := p.volumes.Get(name.Name)
	if err != nil || !slices.Contains(volume.Finalizers, provisionerName) {
		return err
	}
	volumes := p.Client.CoreV1().PersistentVolumes()
	switch {
	case volume.DeletionTimestamp != nil && len(volume.Finalizers) == 1: // Kubernetes has let go, so no claim holds it
		if err := p.Storage.Delete(volume.Name); err != nil {
			return err
		}
		volume = volume.DeepCopy()
		volume.Finalizers = nil
		_, err = volumes.Update(ctx, volume, metav1.UpdateOptions{})
	case volume.DeletionTimestamp == nil && volume.Status.Phase == corev1.VolumeReleased &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		err = volumes.Delete(ctx, volume.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &volume.ResourceVersion}})
	}
	return err
}
