package yurt

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// These two are part of every node's revision. Changing them would have an upgrade of Handover restart hubs.
const (
	defaultRepository = "docker.io/openyurt"
	defaultVersion    = "v1.7.0"
)

var imageName = regexp.MustCompile(`^[\w\[][\w.:/\[\]-]*:\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?$`)

// Config is a spec with its two shapes made one, and its defaults filled in.
type Config struct {
	Hubs                map[events.NodeRole]Hub
	ApproveCertificates bool
	Tunnel              Tunnel
	Rollout             Rollout
	DriftCheckInterval  time.Duration
	// Deleting means that the sets are empty, whatever the spec says.
	Deleting bool

	cloud, edge nodeSet
	goals       map[events.NodeRole]Goal
}

// Program is one of OpenYurt's programs.
type Program struct {
	Enabled        bool
	Image, Version string
	// Args are the extra flags, by their bare names.
	Args map[string]string
}

// Hub is the hub of one role.
type Hub struct {
	Program
	v1alpha1.HubPaths
	RestartPods bool
}

// Rollout is spec.rollout.
type Rollout struct {
	MaxUnavailable         intstr.IntOrString
	MaxFailures            int
	Soak, Timeout          time.Duration
	Paused, AbandonOffline bool
}

// Goal is what a node is to be.
type Goal struct {
	Role events.NodeRole `json:"role,omitempty"`
	// Revision stands for all in the spec that decides what is on the node, and for nothing of Handover's own.
	Revision string `json:"revision,omitempty"`
}

// plain is the goal of a node that is in neither set.
var plain = Goal{Revision: "plain"}

// Resolve reads a spec, and reports all that is wrong with it. That of a deleted
// YurtCluster is never wrong, so that a typo cannot hold up the way back.
func Resolve(cluster *v1alpha1.YurtCluster) (*Config, error) {
	r := resolver{spec: &cluster.Spec}
	c := &Config{
		Hubs: map[events.NodeRole]Hub{
			events.CloudNode: r.hub("cloud", r.spec.YurtHub.Cloud), events.EdgeNode: r.hub("edge", r.spec.YurtHub.Edge),
		},
		ApproveCertificates: r.spec.YurtHub.ApproveCertificates,
		Tunnel:              r.tunnel(), Rollout: r.rollout(),
		DriftCheckInterval: r.duration("driftCheckInterval", r.spec.DriftCheckInterval, 0),
		Deleting:           cluster.DeletionTimestamp != nil,
		goals:              map[events.NodeRole]Goal{"": plain},
	}
	if c.Deleting {
		return c, nil
	}
	for role, hub := range c.Hubs {
		c.goals[role] = Goal{Role: role, Revision: hub.revision(role)}
	}
	c.cloud, c.edge = r.set("cloudNodes", r.spec.CloudNodes), r.set("edgeNodes", r.spec.EdgeNodes)
	if err := errors.Join(r.errs...); err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return c, nil
}

// GoalOf returns what the spec makes of a node.
func (c *Config) GoalOf(node *corev1.Node) Goal {
	switch {
	case c.cloud.has(node):
		return c.goals[events.CloudNode]
	case c.edge.has(node):
		return c.goals[events.EdgeNode]
	}
	return plain
}

// InBothSets reports whether a cloud node would otherwise be an edge node.
func (c *Config) InBothSets(node *corev1.Node) bool { return c.cloud.has(node) && c.edge.has(node) }

func (h Hub) revision(role events.NodeRole) string {
	parts := []string{string(role)}
	if h.Enabled {
		parts = append(parts, h.Image, h.PodManifestsPath, h.KubeadmConfPath)
		for _, name := range slices.Sorted(maps.Keys(h.Args)) {
			parts = append(parts, name, h.Args[name])
		}
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// resolver gathers the errors, and goes on with the defaults.
type resolver struct {
	spec *v1alpha1.YurtClusterSpec
	errs []error
}

func (r *resolver) failf(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf("spec."+format, args...))
}

func (r *resolver) set(name string, spec v1alpha1.NodeSet) nodeSet {
	set, err := compileSet(field.NewPath("spec", name), spec)
	r.errs = append(r.errs, err)
	return set
}

func (r *resolver) hub(role string, spec v1alpha1.Hub) Hub {
	both := r.spec.YurtHub.HubPaths
	return Hub{
		Program: r.program("yurtHub."+role, "yurthub", v1alpha1.Component{}, spec.Component), RestartPods: spec.AutoRestartNodePod,
		HubPaths: v1alpha1.HubPaths{
			PodManifestsPath: cmp.Or(spec.PodManifestsPath, both.PodManifestsPath), KubeadmConfPath: cmp.Or(spec.KubeadmConfPath, both.KubeadmConfPath),
		},
	}
}

func (r *resolver) program(path, name string, general, specific v1alpha1.Component) Program {
	repository := strings.TrimSuffix(cmp.Or(specific.Repository, general.Repository, r.spec.ImageRepository, defaultRepository), "/")
	p := Program{
		Enabled: ptr.Deref(cmp.Or(specific.Enabled, general.Enabled), true),
		Version: cmp.Or(specific.Tag, general.Tag, r.spec.YurtVersion, defaultVersion), Args: map[string]string{},
	}
	p.Image = repository + "/" + name + ":" + p.Version
	for _, args := range []map[string]string{general.ExtraArgs, specific.ExtraArgs} {
		for _, flag := range slices.Sorted(maps.Keys(args)) {
			p.Args[strings.TrimLeft(flag, "-")] = args[flag]
		}
	}
	if p.Enabled && !imageName.MatchString(p.Image) {
		r.failf("%s: %.200q cannot name an image; check imageRepository, yurtVersion, repository and tag", path, p.Image)
	}
	return p
}

func (r *resolver) rollout() Rollout {
	spec := r.spec.Rollout
	policy := Rollout{
		MaxUnavailable: ptr.Deref(spec.MaxUnavailable, intstr.FromString("10%")), MaxFailures: max(0, int(spec.MaxFailures)),
		Soak: r.duration("rollout.soak", spec.Soak, 90*time.Second), Timeout: r.duration("rollout.timeout", spec.Timeout, 5*time.Minute),
		Paused: spec.Paused, AbandonOffline: spec.AbandonOfflineNodes,
	}
	if n, err := intstr.GetScaledValueFromIntOrPercent(&policy.MaxUnavailable, 100, false); err != nil || n < 1 {
		r.failf("rollout.maxUnavailable is %.20q: use a number or a percentage from 1 up, and paused to stop", policy.MaxUnavailable.String())
	}
	if spec.MaxFailures < 0 {
		r.failf("rollout.maxFailures is %d: use 0 or more", spec.MaxFailures)
	}
	if policy.Timeout < time.Second {
		r.failf("rollout.timeout is %s: use 1s or more", spec.Timeout)
	}
	return policy
}

func (r *resolver) duration(path string, given v1alpha1.Duration, standard time.Duration) time.Duration {
	if given == "" {
		return standard
	}
	d, err := time.ParseDuration(string(given))
	if err != nil {
		r.failf("%s is %.20q: write it as 90s or 1h30m", path, given)
		return standard
	}
	return d
}
