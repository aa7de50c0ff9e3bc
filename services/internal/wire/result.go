package wire

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Result is the state of a cluster's data system, and how far its command has come.
type Result struct {
	Cluster ClusterRef `json:"cluster"`
	// Driver is the spec that it was reached with.
	Driver v1alpha1.Driver `json:"driver"`
	Survey Survey          `json:"survey"`

	// Revision is that of the intent which Goals answers.
	Revision int64  `json:"revision"`
	Goals    []Goal `json:"goals,omitempty"`
	// Abort says why the operation must end. Once set, it is in every result for that revision.
	Abort *events.Blocker `json:"abort,omitempty"`
}

// Results has the latest result for each cluster.
var Results = Latest[Result]{
	prefix: "handover.result." + Syncer + ".",
	event:  bus.Event[*Result]{Type: "dev.handover.result.sync.v1", Source: Syncer},
}

// Sharers returns the other DataClusters whose surveys have found the same data system as the cluster's.
func Sharers(results *bus.Table[*Result], cluster bus.Key) (sharers []bus.Key) {
	own := results.Get(cluster)
	if own == nil || own.Survey.Identity == "" {
		return nil
	}
	for _, other := range results.All() {
		if other.Key != cluster && other.Value.Survey.Identity == own.Survey.Identity {
			sharers = append(sharers, other.Key)
		}
	}
	return sharers
}

// Survey is a data system as it reports itself.
type Survey struct {
	// Fault needs a person, and Unreachable may pass. With either, the rest is unknown.
	Fault       *events.Blocker `json:"fault,omitempty"`
	Unreachable *events.Blocker `json:"unreachable,omitempty"`

	// Identity is equal for DataClusters that are parts of one data system. A failed survey has the last one known.
	Identity string `json:"identity,omitempty"`
	// Namespaces are those in which its parts can be. With none, they can be anywhere.
	Namespaces []string `json:"namespaces,omitempty"`

	Unit      string          `json:"unit,omitempty"`
	Members   []Member        `json:"members,omitempty"`
	Unhealthy *events.Blocker `json:"unhealthy,omitempty"`
	Warnings  []string        `json:"warnings,omitempty"`
}

// Member returns the member in the named pod, or nil.
func (s *Survey) Member(name string) *Member {
	for i := range s.Members {
		if s.Members[i].Name == name {
			return &s.Members[i]
		}
	}
	return nil
}

// Member is one member in a survey.
type Member struct {
	Name     string `json:"name"`
	ID       string `json:"id,omitempty"`
	Address  string `json:"address,omitempty"`
	Role     string `json:"role,omitempty"`
	Holds    int64  `json:"holds"`
	Down     bool   `json:"down,omitempty"`
	Excluded bool   `json:"excluded,omitempty"`
}

// Goal is how far one member has come toward its goal.
type Goal struct {
	Member  string `json:"member"`
	Reached bool   `json:"reached,omitempty"`

	// Synced means that the data system has been told to keep data off it.
	Synced bool `json:"synced,omitempty"`
	// Queued means that it is emptied only once the members before it are removed.
	Queued bool  `json:"queued,omitempty"`
	Holds  int64 `json:"holds,omitempty"`

	// Stalled is why it has not come any closer for a while.
	Stalled *events.Blocker `json:"stalled,omitempty"`
}
