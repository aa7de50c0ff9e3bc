package jetstream

import (
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *jetStream) Spare(ctx context.Context, pod string) (driver.Absence, error) {
	v, err := d.lookAtHolders(ctx, pod)
	if err != nil {
		return driver.Absence{}, err
	}
	doubt := v.unhealthy()
	if doubt == nil && v.member(pod) != nil && !v.isDown(pod) {
		doubt = v.quorumWithout(pod, len(v.members))
	}
	if doubt != nil {
		return driver.Absence{Doubt: doubt}, nil
	}
	absence := v.soleCopies(pod)
	for _, s := range v.members {
		if s.excused && s.name != pod { // It is vacant.
			continue
		}
		if !s.running() {
			absence.Unknown = "it does not answer, and no other server knows of its streams with one replica"
			continue
		}
		// A leader goes on calling a replica current after its server has restarted, even on an
		// empty volume. And JSZ leaves out a stream that has not started. The health check sees both.
		switch doubt, err := s.checkHealth(ctx); {
		case err != nil:
			return driver.Absence{}, err
		case doubt == nil:
		case s.excused:
			absence.Unknown = doubt.Message
		default:
			return driver.Absence{Doubt: doubt}, nil
		}
	}
	return absence, nil
}

// soleCopies names the streams and consumers that only this server has. It leaves out
// those of key-value watchers and ordered consumers, which come and go on every server.
func (v *view) soleCopies(server string) (absence driver.Absence) {
	sole := slices.DeleteFunc(slices.Clone(v.groups), func(g *group) bool {
		return g.disposable || !slices.Equal(g.peers, []string{server})
	})
	if len(sole) == 0 {
		return absence
	}
	if inMemory := slices.DeleteFunc(slices.Clone(sole), func(g *group) bool { return !g.inMemory }); len(inMemory) > 0 {
		sole, absence.InMemory = inMemory, true
	}
	absence.SoleCopy = sole[len(sole)-1].title // Streams sort after consumers, and matter more.
	if len(sole) > 1 {
		absence.SoleCopy += fmt.Sprintf(" and %d more", len(sole)-1)
	}
	return absence
}
