package v1alpha1

// Driver selects the data system and says how to reach it.
//
// +kubebuilder:validation:XValidation:rule="[has(self.jetstream), has(self.yugabyte), has(self.valkey), has(self.http), has(self.partitions)].exists_one(set, set)",message="set exactly one of jetstream, yugabyte, valkey, http and partitions"
// +kubebuilder:validation:XValidation:rule="has(self.jetstream) == has(oldSelf.jetstream) && has(self.yugabyte) == has(oldSelf.yugabyte) && has(self.valkey) == has(oldSelf.valkey) && has(self.http) == has(oldSelf.http)",message="the kind of driver cannot be changed; delete the DataCluster, which leaves the data alone, and make it again"
type Driver struct {
	// +optional
	JetStream *JetStreamDriver `json:"jetstream,omitempty"`
	// +optional
	Yugabyte *YugabyteDriver `json:"yugabyte,omitempty"`
	// +optional
	Valkey *ValkeyDriver `json:"valkey,omitempty"`
	// +optional
	HTTP *HTTPDriver `json:"http,omitempty"`
	// +optional
	Partitions *PartitionsDriver `json:"partitions,omitempty"`
}

// Name returns the field name of the driver that is set.
func (d Driver) Name() string {
	switch {
	case d.JetStream != nil:
		return "jetstream"
	case d.Yugabyte != nil:
		return "yugabyte"
	case d.Valkey != nil:
		return "valkey"
	case d.HTTP != nil:
		return "http"
	case d.Partitions != nil:
		return "partitions"
	}
	return ""
}

// Port is a TCP port on a pod.
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=65535
type Port int32
