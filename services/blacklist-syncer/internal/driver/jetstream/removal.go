package jetstream

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// REMOVE takes no precondition, and no request cordons a server. So a stream can
// land on a server after the last look at it; if that is its only copy, JetStream
// starts it afresh elsewhere, and the removed server, which may or may not keep
// the files, stops saying what it has. All that gives such a stream away is when
// it was created.
//
// Forget therefore notes when the removal began and ended, and Prove reads that.
// The notes must outlive this process, and the system account can have no
// stream, so each is the name of a connection that the leaving server keeps in
// its list of closed ones.
const (
	noteBegan = "handover: removal began "
	noteEnded = "handover: removal ended "

	// mostClosedConnections is more than a server keeps by default.
	mostClosedConnections = 1 << 16
)

// removal is a span on the meta leader's clock, which also stamps new streams (rule NoForeignClocks).
type removal struct{ began, ended time.Time }

// open reports whether the end has not been noted.
func (r removal) open() bool { return r.ended.Before(r.began) }

// note records the meta leader's present time on the leaving server.
func (d *jetStream) note(ctx context.Context, leader, leaving *server, what string) error {
	now, err := ask[jsz](ctx, leader, "JSZ", query{})
	if err != nil {
		return err
	}
	pod, ok := d.cluster.Pod(leaving.name)
	if !ok {
		return fmt.Errorf("%s has no pod", leaving.name)
	}
	if err := d.leaveNote(ctx, pod, what+now.Server.Time.Format(time.RFC3339Nano)); err != nil {
		return fmt.Errorf("noting the removal of %s: %w", leaving.name, err)
	}
	return nil
}

func (d *jetStream) leaveNote(ctx context.Context, pod driver.Pod, note string) error {
	conn, err := d.connect(ctx, pod, note)
	if err == nil {
		conn.Close()
	}
	return err
}

// readNotes returns the names of all our connections that a server remembers.
func (d *jetStream) readNotes(ctx context.Context, s *server) (notes []string, err error) {
	// Behind a port-forward or a proxy, the server learns late that a note's connection is closed.
	known, err := ask[connz](ctx, s, "CONNZ", query{State: openAndClosed, User: d.username, Limit: mostClosedConnections})
	for _, conn := range known.Data.Connections {
		notes = append(notes, conn.Name)
	}
	return notes, err
}

// endRemoval notes the end of a removal that was cut short, or every later stream would be suspect.
func (d *jetStream) endRemoval(ctx context.Context, v *view, name string) error {
	if s := v.servers[name]; s != nil && s.err == nil {
		if r, noted, err := d.readRemoval(ctx, s); err != nil {
			return err
		} else if noted && r.open() {
			return d.note(ctx, v.leader, s, noteEnded)
		}
	}
	return nil
}

// readRemoval returns the latest removal noted on a server since it started, if any.
func (d *jetStream) readRemoval(ctx context.Context, s *server) (r removal, noted bool, err error) {
	notes, err := d.readNotes(ctx, s)
	for _, note := range notes {
		for what, latest := range map[string]*time.Time{noteBegan: &r.began, noteEnded: &r.ended} {
			stamp, isNote := strings.CutPrefix(note, what)
			if at, err := time.Parse(time.RFC3339Nano, stamp); isNote && err == nil && at.After(*latest) {
				*latest = at
			}
		}
	}
	return r, !r.began.IsZero(), err
}

// casualty names a stream whose only copy may have been on the removed server.
func (r removal) casualty(v *view, removed string) *events.Blocker {
	for _, st := range v.streams {
		if st.replicas == 1 && !st.Created.Before(r.began) && (r.open() || !st.Created.After(r.ended)) {
			return &events.Blocker{
				Reason: "StreamCreatedDuringRemoval", Rule: events.ProvenEmpty,
				Message: fmt.Sprintf("%s has one replica and was created while %s was being removed, so it may lack its first messages", st.title, removed),
				Remedy: fmt.Sprintf("if it does, copy jetstream/%s/streams/%s off the volume, or publish them again if that is gone; then delete pod %s to go on",
					st.account, st.Name, removed),
			}
		}
	}
	return nil
}
