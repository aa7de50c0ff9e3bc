package datacluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// ReadClaims fills in the situation's Claims.
type ReadClaims struct{}

func (ReadClaims) apply(ctx context.Context, sh *Shell, s *Situation) error {
	return sh.readClaims(ctx, s)
}

// ReadVolume adds a PersistentVolume to the situation's Volumes.
type ReadVolume struct{ Name string }

func (a ReadVolume) apply(ctx context.Context, sh *Shell, s *Situation) error {
	volume, err := kube.Find[corev1.PersistentVolume](ctx, sh.env.Kube, client.ObjectKey{Name: a.Name})
	s.Volumes = with(s.Volumes, a.Name, volume)
	return err
}

// RetainVolume has a volume outlive its claim, and notes on it whose it was.
type RetainVolume struct {
	Volume *corev1.PersistentVolume
	Claim  *corev1.PersistentVolumeClaim
}

func (a RetainVolume) apply(ctx context.Context, sh *Shell, s *Situation) error {
	return kube.Change(ctx, sh.env.Kube, a.Volume, func(volume *corev1.PersistentVolume) {
		volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		metav1.SetMetaDataAnnotation(&volume.ObjectMeta, v1alpha1.ReplacedAnnotation, client.ObjectKeyFromObject(a.Claim).String())
		metav1.SetMetaDataAnnotation(&volume.ObjectMeta, v1alpha1.OperationAnnotation, s.Op.ID)
	})
}

// CreateClaim makes a volume claim, unless the StatefulSet was quicker.
type CreateClaim struct{ Claim *corev1.PersistentVolumeClaim }

func (a CreateClaim) apply(ctx context.Context, sh *Shell, s *Situation) error {
	if err := sh.env.Kube.Create(ctx, a.Claim); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("making claim %s: %w", a.Claim.Name, err)
	}
	return sh.readClaims(ctx, s)
}

// DeletePod deletes that very pod, and no later one of its name.
type DeletePod struct{ Pod *corev1.Pod }

func (a DeletePod) apply(ctx context.Context, sh *Shell, s *Situation) error {
	ctx, cancel := context.WithTimeout(ctx, resizeTimeout)
	defer cancel()
	if err := sh.env.Kube.Delete(ctx, a.Pod, client.Preconditions{UID: &a.Pod.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting pod %s: %w", a.Pod.Name, err)
	}
	a.Pod.DeletionTimestamp = new(metav1.NewTime(s.Now))
	return nil
}
