package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DataCluster adopts a StatefulSet that someone else installed, so that its members hand over their data before they leave.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hdc,categories=handover
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="StatefulSet",type=string,JSONPath=`.spec.statefulSet`
// +kubebuilder:printcolumn:name="Members",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Target",type=integer,JSONPath=`.status.targetedReplicas`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Operation",type=string,JSONPath=`.status.operation.id`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type DataCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DataClusterSpec `json:"spec"`
	// +kubebuilder:default={}
	// +optional
	Status DataClusterStatus `json:"status,omitzero"`
}

// DataClusterSpec says which StatefulSet is adopted, and how to talk to the data system in it.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.onRetire) && self.onRetire == 'Evict' && has(self.onEviction) && self.onEviction == 'Replace')",message="onRetire: Evict would be turned into a replacement by onEviction: Replace; keep one"
type DataClusterSpec struct {
	// StatefulSet names a StatefulSet in this namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; make another DataCluster for another StatefulSet"
	StatefulSet string `json:"statefulSet"`

	// Replicas is the number of members. If unset, whoever writes the StatefulSet owns its size.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	Driver Driver `json:"driver"`

	// +optional
	Volumes Volumes `json:"volumes,omitzero"`

	// OnRetire is how a member leaves a node that Handover retires. The default is Replace. Evict is
	// quicker, and is for volumes that can follow their pod: a member whose volumes cannot is still replaced.
	// +optional
	OnRetire Departure `json:"onRetire,omitempty"`

	// OnEviction is how a member leaves a node that another tool drains. The default is Evict. With Replace,
	// an eviction from a cordoned node starts a replacement, and is told to try again until that is done.
	// +optional
	OnEviction Departure `json:"onEviction,omitempty"`
}

// Volumes says what happens to the PersistentVolumeClaims of a member that leaves.
type Volumes struct {
	// WhenScaled applies to members that were proven empty, and then removed or replaced. The default is Retain.
	// +optional
	WhenScaled VolumePolicy `json:"whenScaled,omitempty"`
}

// VolumePolicy is Retain or Delete.
// +kubebuilder:validation:Enum=Retain;Delete
type VolumePolicy string

// The volume policies.
const (
	RetainVolumes VolumePolicy = "Retain"
	DeleteVolumes VolumePolicy = "Delete"
)

// DataClusterList is a list of DataClusters.
//
// +kubebuilder:object:root=true
type DataClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DataCluster `json:"items"`
}
