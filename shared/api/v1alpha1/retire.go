package v1alpha1

// Marks on a node.
const (
	// RetireAnnotation, set to "true", asks for the node to be retired.
	RetireAnnotation = "handover.dev/retire"
	// RetiringAnnotation is on a node while an operation retires it. Its value is Handover's own.
	// A game server with a session on such a node has it too, as "true", and as "false" if the node stays after all.
	RetiringAnnotation = "handover.dev/retiring"
	// CordonedAnnotation, set to "true", says that the node's cordon is Handover's.
	CordonedAnnotation = "handover.dev/cordoned"
	// RetiredLabel is "true" once the node may be removed. It goes when the node is uncordoned.
	RetiredLabel = "handover.dev/retired"
)

// ReplacedFromAnnotation, on a replaced member's new pod, names the node that its last pod ran on.
const ReplacedFromAnnotation = "handover.dev/replaced-from"

// Departure is how a member leaves its node.
// +kubebuilder:validation:Enum=Replace;Evict
type Departure string

// The departures.
const (
	// DepartByReplacement makes the member again elsewhere while a stand-in holds its data, so no copy is ever missing.
	DepartByReplacement Departure = "Replace"
	// DepartByEviction restarts it elsewhere on the same volumes. Its copies are missing until it has caught up.
	DepartByEviction Departure = "Evict"
)
