package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// Intent is what Handover wants of the members that it has marked.
type Intent struct {
	// Revision rises with every change. A command for an older one is not carried out.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// Members are in the order in which they are dealt with.
	// +listType=atomic
	// +optional
	Members []MemberIntent `json:"members,omitempty"`
}

// Member returns the intent for the named pod, or nil.
func (i Intent) Member(name string) *MemberIntent {
	for index := range i.Members {
		if i.Members[index].Name == name {
			return &i.Members[index]
		}
	}
	return nil
}

// Goal is the state that a member is to reach.
type Goal string

// A member that is removed has the first four goals in turn.
const (
	// GoalEmpty is to be excluded, and to hold nothing.
	GoalEmpty Goal = "Empty"
	// GoalForgotten is to be let go by the data system, while the pod still runs.
	GoalForgotten Goal = "Forgotten"
	// GoalStopped is to have no pod, and no volumes if the policy says so. The exclusion stays.
	GoalStopped Goal = "Stopped"
	// GoalCleared is to leave no entry of Handover's in the data system.
	GoalCleared Goal = "Cleared"
	// GoalServing is to be admitted, and to take data.
	GoalServing Goal = "Serving"

	// GoalFilled is a twin's until its swap commits: to have a copy of all that its partner has.
	GoalFilled Goal = "Filled"
	// GoalAbandoned is a twin's once its swap is undone: to be as it was before.
	GoalAbandoned Goal = "Abandoned"
	// GoalHandedOver is the outgoing member's from the commit on: to leave its roles and its data to its partner.
	GoalHandedOver Goal = "HandedOver"
)

// Excludes reports whether a member with this goal has a pod that is to hold nothing.
func (g Goal) Excludes() bool { return g == GoalEmpty || g == GoalForgotten }

// MemberIntent is what Handover wants of one member.
type MemberIntent struct {
	// Name is the name of its pod.
	Name string `json:"name"`
	Goal Goal   `json:"goal"`
	// Operation is the id of the operation that set the goal.
	Operation string `json:"operation"`

	// Leaving means that the member is emptied in order to be removed.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// ID, Address and Held are what the data system reported before anything was changed.
	// +optional
	ID string `json:"id,omitempty"`
	// +optional
	Address string `json:"address,omitempty"`
	// +optional
	Held int64 `json:"held,omitempty"`

	// Foreign means that someone else had excluded the member already, so the entry is not Handover's to remove.
	// +optional
	Foreign bool `json:"foreign,omitempty"`
	// Evacuation is set on a member that is kept empty outside any resize, and says how that was asked for.
	// +optional
	Evacuation Evacuation `json:"evacuation,omitempty"`
	// Volumes are the claims that it had when it was proven empty. No others are ever deleted.
	// +listType=atomic
	// +optional
	Volumes []Volume `json:"volumes,omitempty"`
	// KeepVolumes means that its volumes may hold something, so that they stay whatever the policy says.
	// +optional
	KeepVolumes bool `json:"keepVolumes,omitempty"`

	// Partner is the other member of a swap. It goes with the goals Filled, Abandoned and HandedOver.
	// +optional
	Partner *Partner `json:"partner,omitempty"`
	// Returns means that its pod is about to be made again, under the same name and with empty volumes.
	// +optional
	Returns bool `json:"returns,omitempty"`
}

// Idle reports whether the member is a twin before its commit, or has been swapped out.
func (m MemberIntent) Idle() bool { return m.Partner != nil || m.Evacuation == EvacuatedBySwap }

// Evacuation is how an evacuation was asked for.
type Evacuation string

// The ways to ask for an evacuation.
const (
	EvacuatedByRequest    Evacuation = "Request"
	EvacuatedByAnnotation Evacuation = "Annotation"
	// EvacuatedBySwap is a member whose place another has taken. The data system has also let it go.
	EvacuatedBySwap Evacuation = "Swap"
)

// Volume identifies a PersistentVolumeClaim.
type Volume struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}
