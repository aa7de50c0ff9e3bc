// Package evacuate has the plans that empty a member without removing it, and that let it hold data again.
package evacuate

import (
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// evacuation returns the intent that keeps a member empty, or nil.
func evacuation(v *datacluster.View, member string) *v1alpha1.MemberIntent {
	if intent := v.Intent().Member(member); intent != nil && intent.Evacuation != "" {
		return intent
	}
	return nil
}

func wish(v *datacluster.View, request events.Request) events.Request {
	request.ID = datacluster.WishID(request.Verb, request.Target, fmt.Sprint(v.Cluster.UID, "/", v.Intent().Revision))
	request.Source = record.SourceAnnotation
	return request
}
