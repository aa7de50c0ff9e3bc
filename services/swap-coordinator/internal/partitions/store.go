package partitions

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions/control"
)

const (
	recordType = "dev.handover.assignment.record.v1"
	fenceType  = "dev.handover.assignment.fence.v1"
	// format rises when an older coordinator would misread the record.
	format = 1
)

type stored struct {
	Format int `json:"format"`
	// Cluster tells the DataCluster from an earlier one of its name, whose members may have had other data.
	Cluster types.UID      `json:"cluster"`
	Record  control.Record `json:"record"`
}

// store is one controller's hold on a cluster's record. Each write is a compare-and-set, and so fails once another has taken over.
// The fence is a second subject, so that showing this needs no copy of the record.
type store struct {
	bus           bus.Store
	key           bus.Key
	cluster       types.UID
	fence, record uint64
}

func (s *store) subject(kind string) string {
	return "handover.assignment." + kind + "." + bus.Tokens(s.key)
}

// open shuts earlier controllers out, and returns the record.
// Since a stream starts at the time of its making, floor is above every revision in any stream before it.
func (s *store) open(ctx context.Context) (record control.Record, floor uint64, _ error) {
	fence, err := s.bus.Last(ctx, s.subject("fence"))
	if s.fence = fence.Sequence; err == nil {
		err = s.confirm(ctx)
	}
	if err == nil {
		record, err = s.load(ctx)
	}
	if err == nil {
		err = s.save(ctx, record)
	}
	// Of two that open at once, one could otherwise end up with the fence, and the other with the record.
	if err == nil {
		err = s.confirm(ctx)
	}
	return record, s.fence, err
}

func (s *store) load(ctx context.Context) (control.Record, error) {
	last, err := s.bus.Last(ctx, s.subject("record"))
	if s.record = last.Sequence; err != nil || last.Msg == nil {
		return control.Record{}, err
	}
	// A later format may not even parse as this one, so its number is read by itself.
	if head, _ := envelope.OpenPacked[struct {
		Format int `json:"format"`
	}](last.Msg, recordType); head.Format > format {
		return control.Record{}, fmt.Errorf("the record of %s has format %d, and this version reads %d: upgrade the swap-coordinator", s.key, head.Format, format)
	}
	if found, err := envelope.OpenPacked[stored](last.Msg, recordType); err == nil && found.Cluster == s.cluster {
		return found.Record, nil
	}
	return control.Record{}, nil // It is rebuilt from the members.
}

// confirm shows that no other controller had taken over when it was called.
func (s *store) confirm(ctx context.Context) error {
	msg, err := envelope.SealPacked(s.subject("fence"), "handover/"+wire.Coordinator, fenceType, struct{}{})
	if err == nil {
		s.fence, err = s.bus.Append(ctx, bus.Expiring(msg), s.fence)
	}
	return err
}

// save shows the same.
func (s *store) save(ctx context.Context, record control.Record) error {
	msg, err := envelope.SealPacked(s.subject("record"), "handover/"+wire.Coordinator, recordType, stored{Format: format, Cluster: s.cluster, Record: record})
	if err == nil {
		s.record, err = s.bus.Append(ctx, msg, s.record)
	}
	return err
}

// discard lets the record of a deleted DataCluster expire.
func (s *store) discard(ctx context.Context) error {
	msg, err := envelope.SealPacked(s.subject("record"), "handover/"+wire.Coordinator, recordType, stored{Format: format})
	if err == nil {
		_, err = s.bus.Append(ctx, bus.Expiring(msg), s.record)
	}
	if errors.Is(err, bus.ErrConflict) {
		return nil
	}
	return err
}
