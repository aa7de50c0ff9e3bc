package datacluster

import (
	"context"
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// lockHolder is the operation that last took a data system's lock.
type lockHolder struct {
	Namespace string `json:"namespace"`
	Operation string `json:"operation"`
}

var lockEvent = bus.Event[lockHolder]{Type: "dev.handover.lock.v1", Source: wire.Planner}

// TakeLock asks for the lock that DataClusters of one data system share (rule OneAtATime).
// A lock is never given back: it is free once its holder's record has ended, so no crash can leak it.
type TakeLock struct{ Identity string }

func (a TakeLock) apply(ctx context.Context, sh *Shell, s *Situation) error {
	heldBy, err := sh.lock(ctx, s.Op, lockSubject("lock", a.Identity))
	if heldBy == "" && err == nil {
		heldBy, err = a.markedElsewhere(ctx, sh, s)
		s.Check = nil // What was found before the lock was ours may have changed since.
	}
	s.Lock = &Lock{HeldBy: heldBy}
	return err
}

// takeTurn waits for a place among the swaps of a zone, and returns nil once the operation has one or needs none.
func (s *Situation) takeTurn(swap *v1alpha1.SwapStatus) Action {
	switch {
	case swap == nil || swap.Identity.Zone == "":
	case s.Turn == nil:
		return TakeTurn{swap.Identity.Zone}
	case s.Turn.HeldBy != "":
		return s.Wait(events.Blocker{
			Reason: "ZoneBusy", Message: fmt.Sprintf("zone %s has as many swaps as it may: %s", swap.Identity.Zone, s.Turn.HeldBy),
			Remedy: "wait for one to end, or raise the planner's --swaps-per-zone",
		}, Recheck)
	}
	return nil
}

// TakeTurn asks for any one of a zone's locks. They are the namespace's own, so that no tenant can hold up another.
type TakeTurn struct{ Zone string }

func (a TakeTurn) apply(ctx context.Context, sh *Shell, s *Situation) error {
	var holders []string
	for place := range sh.swapsPerZone {
		heldBy, err := sh.lock(ctx, s.Op, lockSubject("zone", fmt.Sprint(s.Op.Namespace, "/", a.Zone, "/", place)))
		if heldBy == "" {
			s.Turn = &Lock{}
			return err
		}
		holders = append(holders, heldBy)
	}
	s.Turn = &Lock{HeldBy: record.List(holders)}
	return nil
}

func lockSubject(kind, name string) string {
	return fmt.Sprintf("handover.claim.%s.%s.%x", wire.Planner, kind, sha256.Sum256([]byte(name)))
}

// lock takes a lock for an operation, or names the one that has it.
func (sh *Shell) lock(ctx context.Context, op *record.Record, subject string) (heldBy string, _ error) {
	me := lockHolder{Namespace: op.Namespace, Operation: op.ID}
	holder, sequence, err := lockEvent.Last(ctx, sh.env.Bus, subject)
	if err != nil || holder == me {
		return "", err
	}
	if holder.Operation != "" {
		other, err := sh.records.Load(ctx, bus.Key{Namespace: holder.Namespace, Name: holder.Operation})
		if err != nil {
			return "", err
		}
		if other.Unfinished() && !other.DryRun() {
			return other.Key().String(), nil
		}
	}
	msg, err := lockEvent.Seal(ctx, subject, me)
	if err == nil {
		_, err = sh.env.Bus.Append(ctx, msg, sequence)
	}
	return "", err
}

// markedElsewhere finds an operation that runs on the data system although its lock was lost with the bus.
func (a TakeLock) markedElsewhere(ctx context.Context, sh *Shell, s *Situation) (string, error) {
	namespaces := s.Check.Survey.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		var clusters v1alpha1.DataClusterList
		if err := sh.env.Kube.List(ctx, &clusters, client.InNamespace(namespace)); err != nil {
			return "", fmt.Errorf("listing DataClusters: %w", err)
		}
		for _, c := range clusters.Items {
			if mark := c.Status.Operation; c.UID != s.Cluster.UID && mark.Active() && mark.Identity == a.Identity {
				return c.Namespace + "/" + mark.ID, nil
			}
		}
	}
	return "", nil
}
