package syncing

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
)

func TestOnlyWhatIsUnderWayIsLookedAtOften(t *testing.T) {
	moving, reached := wire.Result{Goals: []wire.Goal{{}}}, wire.Result{Goals: []wire.Goal{{Reached: true}}}
	unwell := wire.Result{Goals: reached.Goals, Survey: wire.Survey{Unhealthy: &events.Blocker{}}}
	for name, c := range map[string]struct {
		result        wire.Result
		operating     bool
		elapsed, want time.Duration
	}{
		"a move that has just begun":           {moving, true, 0, fastestPoll},
		"a longer move":                        {moving, true, 10 * time.Second, 500 * time.Millisecond},
		"the planner's turn":                   {reached, true, 0, restingPoll},
		"a slow planner":                       {reached, true, 10 * time.Second, slowestPoll},
		"an evacuation that has ended":         {reached, false, time.Second, surveyPeriod},
		"an evacuated member that holds again": {moving, false, time.Hour, slowestPoll},
		"an unhealthy cluster":                 {unwell, false, time.Hour, slowestPoll},
		"an operation with no goal yet":        {wire.Result{}, true, 0, surveyPeriod},
	} {
		var p pace
		assert.Equal(t, c.want, p.poll(&c.result, c.operating, p.began.Add(c.elapsed)), name)
	}
}
