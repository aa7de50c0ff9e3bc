package jetstream

import (
	"fmt"
	"time"
)

// The parts of nats-server's system API that the driver uses. The names follow the server's own.

const (
	subjectEvacuate   = "$JS.API.SERVER.EVACUATE"
	subjectRemove     = "$JS.API.SERVER.REMOVE"
	subjectStepDown   = "$JS.API.META.LEADER.STEPDOWN"
	subjectMove       = "$JS.API.ACCOUNT.STREAM.MOVE.%s.%s"
	subjectCancelMove = "$JS.API.ACCOUNT.STREAM.CANCEL_MOVE.%s.%s"
	// subjectReport, with no reply subject, has every server tell the others its tags and free space.
	subjectReport = "$SYS.REQ.SERVER.PING.STATSZ"

	// cordonTag in a server's server_tags keeps it out of all placement.
	cordonTag = "!jetstream"
	metaGroup = "_meta_"

	errNotMember  = 10044
	openAndClosed = 2
)

type apiError struct {
	ErrCode     int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *apiError) Error() string { return fmt.Sprintf("%s (error %d)", e.Description, e.ErrCode) }

type peerRequest struct {
	Peer string `json:"peer"`
}

type moveRequest struct {
	Server string `json:"server"`
	// Tags are added to the stream's placement, for this move only.
	Tags []string `json:"tags,omitempty"`
}

type stepDownRequest struct {
	Placement struct {
		Preferred string `json:"preferred"`
	} `json:"placement"`
}

// query holds the options of every monitoring endpoint; each reads its own.
type query struct {
	ServerName string `json:"server_name"`
	ExactMatch bool   `json:"exact_match"`
	Offset     int    `json:"offset,omitempty"`
	Limit      int    `json:"limit,omitempty"`
	// JSZ
	Consumer bool `json:"consumer,omitempty"`
	Config   bool `json:"config,omitempty"`
	// RAFTZ
	Group string `json:"group,omitempty"`
	// CONNZ
	State int    `json:"state,omitempty"`
	User  string `json:"user,omitempty"`
}

type answer[T any] struct {
	Server serverInfo `json:"server"`
	Data   T          `json:"data"`
}

type serverInfo struct {
	Name    string    `json:"name"`
	Cluster string    `json:"cluster"`
	Version string    `json:"ver"`
	Tags    []string  `json:"tags"`
	Time    time.Time `json:"time"`
}

type jsz struct {
	Disabled bool `json:"disabled"`
	Config   struct {
		MaxMemory  int64  `json:"max_memory"`
		MaxStorage int64  `json:"max_storage"`
		UniqueTag  string `json:"unique_tag"`
	} `json:"config"`
	Memory          uint64 `json:"memory"`
	Storage         uint64 `json:"storage"`
	ReservedMemory  uint64 `json:"reserved_memory"`
	ReservedStorage uint64 `json:"reserved_storage"`

	Streams   int       `json:"streams"`
	Consumers int       `json:"consumers"`
	Meta      *metaInfo `json:"meta_cluster"`
	// Accounts is one page of Total accounts.
	Accounts []accountDetail `json:"account_details"`
	Total    int             `json:"total"`
}

type metaInfo struct {
	Leader string `json:"leader"`
	// Peer is the leader's id.
	Peer string `json:"peer"`
	// Replicas leaves out the server that reports, if it knows a leader.
	Replicas []peerInfo `json:"replicas"`
	Size     int        `json:"cluster_size"`
	Rescue   bool       `json:"rescue"`
}

type peerInfo struct {
	Name    string `json:"name"`
	Peer    string `json:"peer"`
	Current bool   `json:"current"`
	Offline bool   `json:"offline"`
	// Active is the time since it was heard from, or 0 if it never was.
	Active time.Duration `json:"active"`
}

type accountDetail struct {
	ID      string         `json:"id"`
	Streams []streamDetail `json:"stream_detail"`
}

type streamDetail struct {
	Name string `json:"name"`
	// Created is by the meta leader's clock.
	Created time.Time    `json:"created"`
	Cluster clusterInfo  `json:"cluster"`
	Config  streamConfig `json:"config"`
	State   struct {
		Bytes   int64  `json:"bytes"`
		LastSeq uint64 `json:"last_seq"`
	} `json:"state"`
	Consumers []consumerDetail `json:"consumer_detail"`
}

type streamConfig struct {
	Replicas  int    `json:"num_replicas"`
	Storage   string `json:"storage"`
	Retention string `json:"retention"`
	MaxBytes  int64  `json:"max_bytes"`
	Placement struct {
		Tags []string `json:"tags"`
	} `json:"placement"`
}

type consumerDetail struct {
	Name    string      `json:"name"`
	Cluster clusterInfo `json:"cluster"`
	Config  struct {
		Durable  string `json:"durable_name"`
		Replicas int    `json:"num_replicas"`
		InMemory bool   `json:"mem_storage"`
	} `json:"config"`
}

// replicas is the number of copies that the server gives a consumer of that stream.
func (c consumerDetail) replicas(stream streamConfig) int {
	switch {
	case c.Config.Replicas > 0:
		return min(c.Config.Replicas, stream.Replicas)
	case c.Config.Durable == "" && stream.Retention == "limits":
		return 1
	}
	return stream.Replicas
}

type clusterInfo struct {
	Leader   string       `json:"leader"`
	Replicas []peerInfo   `json:"replicas"`
	Desired  *desiredInfo `json:"desired"`
}

type desiredInfo struct {
	Replicas []peerInfo `json:"replicas"`
	Status   struct {
		Type        string `json:"type"`
		Description string `json:"description"`
		Err         string `json:"err"`
	} `json:"status"`
}

// raftz is by account and group.
type raftz map[string]map[string]raftLog

type raftLog struct {
	Last     uint64 `json:"pindex"`
	Applied  uint64 `json:"applied"`
	Proposed int    `json:"ipq_proposal_len"`
}

type healthz struct {
	Status string `json:"status"`
	Error  string `json:"error"`
}

type connz struct {
	Connections []struct {
		Name string `json:"name"`
	} `json:"connections"`
}
