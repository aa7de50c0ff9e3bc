package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// YurtCluster says which nodes are OpenYurt's cloud and edge nodes. Deleting it reverts them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=yc
// +kubebuilder:metadata:labels="handover.dev/openyurt=true"
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="there is one YurtCluster, and it must be named cluster"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Selected,type=integer,JSONPath=`.status.nodes.selected`
// +kubebuilder:printcolumn:name=Converted,type=integer,JSONPath=`.status.nodes.converted`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type YurtCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec YurtClusterSpec `json:"spec,omitzero"`
	// +kubebuilder:default={}
	// +optional
	Status YurtClusterStatus `json:"status,omitzero"`
}

// YurtClusterList is a list of YurtClusters.
//
// +kubebuilder:object:root=true
type YurtClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []YurtCluster `json:"items"`
}

// YurtClusterSpec is what the nodes are to be.
type YurtClusterSpec struct {
	// ImageRepository is where OpenYurt's images are. The default is that of the OpenYurt project.
	ImageRepository string `json:"imageRepository,omitempty"`
	// YurtVersion is their tag. The default is v1.7.0.
	YurtVersion string `json:"yurtVersion,omitempty"`

	// CloudNodes wins for a node that is in both sets.
	// +optional
	CloudNodes NodeSet `json:"cloudNodes,omitzero"`
	// +optional
	EdgeNodes NodeSet `json:"edgeNodes,omitzero"`

	// +optional
	YurtHub YurtHub `json:"yurtHub,omitzero"`
	// +optional
	YurtTunnel YurtTunnel `json:"yurtTunnel,omitzero"`
	// +optional
	Rollout Rollout `json:"rollout,omitzero"`

	// DriftCheckInterval has each converted node checked this often, such as 24h.
	// Without it a node is checked after a reboot or a new kubelet version, and on request.
	DriftCheckInterval Duration `json:"driftCheckInterval,omitempty"`
}

// Duration is a length of time, such as 90s or 1h30m.
//
// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$`
type Duration string

// NodeSet holds the nodes that a name, the pattern or the selector takes in, and no exclusion leaves out.
type NodeSet struct {
	Names []string `json:"names,omitempty"`
	// NamePattern is a regular expression, and is not anchored: edge-1 matches edge-10 too.
	NamePattern string               `json:"namePattern,omitempty"`
	Selector    *corev1.NodeSelector `json:"selector,omitempty"`

	ExcludedNames       []string `json:"excludedNames,omitempty"`
	ExcludedNamePattern string   `json:"excludedNamePattern,omitempty"`
}

// Component is what can be set for each of OpenYurt's programs.
type Component struct {
	// Enabled is true by default.
	Enabled *bool `json:"enabled,omitempty"`
	// Repository overrides spec.imageRepository.
	Repository string `json:"repository,omitempty"`
	// Tag overrides spec.yurtVersion.
	Tag string `json:"tag,omitempty"`
	// ExtraArgs are flags by name, and override built-in ones. An empty value gives a bare flag.
	ExtraArgs map[string]string `json:"extraArgs,omitempty"`
}

// HubPaths are places on a node. Both are found from the running kubelet if they are not given.
type HubPaths struct {
	// PodManifestsPath is the kubelet's folder of static pods.
	PodManifestsPath string `json:"podManifestsPath,omitempty"`
	// KubeadmConfPath is kubeadm's drop-in for the kubelet. It is never edited.
	KubeadmConfPath string `json:"kubeadmConfPath,omitempty"`
}

// YurtHub sets up the hub, through which a converted node's kubelet reaches the API server.
type YurtHub struct {
	HubPaths `json:",inline"`
	// +optional
	Cloud Hub `json:"cloud,omitzero"`
	// +optional
	Edge Hub `json:"edge,omitzero"`

	// ApproveCertificates has Handover approve the serving certificates of the selected nodes' hubs.
	// These are valid for the API server's names inside the cluster. Without it something else must approve them.
	ApproveCertificates bool `json:"approveCertificates,omitempty"`
}

// Hub is the hub of one role. A role whose hub is not enabled only labels its nodes.
type Hub struct {
	Component `json:",inline"`
	HubPaths  `json:",inline"`
	// AutoRestartNodePod evicts a node's pods when it gains or loses its hub, so that they learn the API server's new address.
	AutoRestartNodePod bool `json:"autoRestartNodePod,omitempty"`
}

// YurtTunnel sets up the tunnel from the API servers to the edge nodes. What is set directly on it
// holds for the server and the agent, except extraArgs, which are the server's.
type YurtTunnel struct {
	TunnelServer `json:",inline"`
	// +optional
	Server TunnelServer `json:"server,omitzero"`
	// +optional
	Agent Component `json:"agent,omitzero"`
}

// TunnelServer is the cloud's end of the tunnel.
type TunnelServer struct {
	Component `json:",inline"`
	// ServerCount is raised to the number of API servers.
	ServerCount int32 `json:"serverCount,omitempty"`
	// PublicIP is where the agents reach the servers. Without it they use a NodePort.
	PublicIP string `json:"publicIP,omitempty"`
	// PublicPort goes with PublicIP, and is also opened as a NodePort. The default is 32502.
	PublicPort int32 `json:"publicPort,omitempty"`
}

// Rollout is how a change spreads: one node first, then batches that double.
type Rollout struct {
	// MaxUnavailable is the largest batch: a number, or a percentage of the nodes that is rounded down to no less than one. The default is 10%.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// Soak is how long a batch must stay Ready before the next starts. The default is 90s.
	Soak Duration `json:"soak,omitempty"`
	// Timeout is how long a node's hub, and then its kubelet, may each take to come up before the node rolls back. The default is 5m.
	Timeout Duration `json:"timeout,omitempty"`
	// MaxFailures is how many nodes may fail before the rollout halts. A canary never may.
	MaxFailures int32 `json:"maxFailures,omitempty"`
	// Paused starts no further node.
	Paused bool `json:"paused,omitempty"`
	// AbandonOfflineNodes lets a deletion finish without reverting the nodes that are not Ready.
	AbandonOfflineNodes bool `json:"abandonOfflineNodes,omitempty"`
}
