// Package hostwork is what the node-converter and the host step agree on: the
// order that a Job carries to a node, the pod that runs it, and the report that
// comes back. A node holds no credential of Handover's, so the order travels in
// the pod's spec and the report in its termination message.
package hostwork

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"time"
)

// Format is the version of orders and reports.
const Format = 1

// An Action names the state that a node is to be left in, whatever state it is in now.
type Action string

const (
	// Convert leaves the kubelet behind the order's hub. On a converted node it
	// is an upgrade or a repair, and restarts only what differs.
	Convert Action = "Convert"
	// Bypass points the kubelet at the API server again but keeps the hub, so
	// that the pods that use the hub can be restarted before it goes.
	Bypass Action = "Bypass"
	// Revert leaves the node's files as they were before the first Convert. It
	// also removes the journal that a conversion leaves when it rolls back.
	Revert Action = "Revert"
	// Inspect changes nothing. It reports the node's state, and any drift.
	Inspect Action = "Inspect"
)

// An Order is one Job's work. It holds no secret: the hub borrows the kubelet's certificate.
type Order struct {
	Action Action `json:"action"`
	Node   string `json:"node"`
	// Revision makes redelivery harmless. An order with the action and revision
	// of an unfinished one resumes it. With those of the last finished one it
	// changes nothing, even if that one was rolled back: a new try takes a new revision.
	Revision string `json:"revision,omitempty"`
	// Hub is for Convert only.
	Hub Hub `json:"hub,omitzero"`

	// PodManifestsPath is where static pods go if the kubelet's own settings cannot be read.
	PodManifestsPath string `json:"podManifestsPath,omitempty"`
	// KubeadmConfPath is accepted as kubeadm's drop-in, under whatever name, if systemd lists it.
	KubeadmConfPath string `json:"kubeadmConfPath,omitempty"`

	// PatienceSeconds is how long the hub, and then the kubelet, may each take to come up. The default is 300.
	PatienceSeconds int `json:"patienceSeconds,omitempty"`
	// SteadySeconds is how long the proof must hold before a change counts. The default is 3.
	SteadySeconds int `json:"steadySeconds,omitempty"`
}

// Patience is PatienceSeconds, or its default.
func (o Order) Patience() time.Duration {
	return time.Duration(cmp.Or(o.PatienceSeconds, 300)) * time.Second
}

// Steady is SteadySeconds, or its default.
func (o Order) Steady() time.Duration {
	return time.Duration(cmp.Or(o.SteadySeconds, 3)) * time.Second
}

// Longest bounds a change and its rollback, not counting the pull of the images.
func (o Order) Longest() time.Duration { return 5*o.Patience() + 2*o.Steady() + time.Minute }

// Validate says what is wrong with an order on any node.
func (o Order) Validate() error {
	switch {
	case o.Action != Convert && o.Action != Bypass && o.Action != Revert && o.Action != Inspect:
		return fmt.Errorf("the action %q is none of Convert, Bypass, Revert and Inspect", o.Action)
	case o.Node == "":
		return errors.New("the order names no node")
	case o.Revision == "" && o.Action != Inspect:
		return errors.New("the order has no revision")
	case o.PatienceSeconds < 0 || o.SteadySeconds < 0:
		return errors.New("patienceSeconds and steadySeconds cannot be negative")
	case o.PodManifestsPath != "" && !path.IsAbs(o.PodManifestsPath):
		return fmt.Errorf("podManifestsPath %q is not an absolute path", o.PodManifestsPath)
	case o.KubeadmConfPath != "" && !path.IsAbs(o.KubeadmConfPath):
		return fmt.Errorf("kubeadmConfPath %q is not an absolute path", o.KubeadmConfPath)
	case o.Action == Convert:
		return o.Hub.Validate()
	}
	return nil
}
