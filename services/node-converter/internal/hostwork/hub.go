package hostwork

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/version"
)

// A Role is the hub's working mode.
type Role string

// An edge hub caches, so that its node outlasts a lost link. A cloud hub does not.
const (
	Edge  Role = "edge"
	Cloud Role = "cloud"
)

// A Launcher is what keeps the hub running.
type Launcher string

// OpenYurt ran the hub as a static pod up to 1.6, and as a systemd service since.
const (
	StaticPod   Launcher = "StaticPod"
	HostService Launcher = "HostService"
)

// Hub describes the yurthub that a node is to run.
type Hub struct {
	Role Role `json:"role"`
	// Image has yurthub on its PATH. A host service runs a copy of that program.
	Image string `json:"image"`
	// Version chooses the flags and the launcher. One that is no version number, such as "latest", counts as the newest.
	Version string `json:"version"`
	// Pool is the node's NodePool, which need not exist. The default is "default".
	Pool string `json:"pool,omitempty"`
	// ExtraArgs replace the flags of the same name. A leading -- is optional, and an empty value gives a bare flag.
	ExtraArgs map[string]string `json:"extraArgs,omitempty"`
}

// Since reports whether the hub is of release 1.<minor> or later.
func (h Hub) Since(minor uint) bool {
	parsed, err := version.ParseGeneric(h.Version)
	return err != nil || parsed.AtLeast(version.MajorMinor(1, minor))
}

// Launcher is the one that OpenYurt itself uses for this version.
func (h Hub) Launcher() Launcher {
	if h.Since(7) {
		return HostService
	}
	return StaticPod
}

// Extra returns ExtraArgs by the flags' bare names.
func (h Hub) Extra() map[string]string {
	flags := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(h.ExtraArgs)) {
		flags[strings.TrimLeft(name, "-")] = h.ExtraArgs[name]
	}
	return flags
}

var flagName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// Validate says why no node could run this hub.
func (h Hub) Validate() error {
	if h.Role != Edge && h.Role != Cloud {
		return fmt.Errorf("the role %q is neither edge nor cloud", h.Role)
	}
	if h.Image == "" {
		return errors.New("the hub has no image")
	}
	extra := h.Extra()
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		switch {
		case !flagName.MatchString(name):
			return fmt.Errorf("extraArgs: %q is not the name of a flag", name)
		case strings.ContainsFunc(extra[name], unicode.IsControl):
			return fmt.Errorf("extraArgs: the value of %s has a control character", name)
		case name == "join-token":
			return errors.New("extraArgs: join-token would put a token in Jobs and on nodes; use yurthub 1.4 or later, which needs none")
		}
	}
	if h.Since(2) && !h.Since(4) && (!h.Since(3) || extra["bootstrap-file"] == "") {
		return fmt.Errorf("yurthub %s needs a bootstrap token, and Handover puts none on a node; use 1.4 or later", h.Version)
	}
	return nil
}
