package hoststep

import (
	"path"
	"slices"
	"strings"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// claims are the paths that Handover may write and must give back: the rule
// OnlyOurs. No file of anyone else's is ever edited, so none needs a backup.
type claims struct {
	// Files did not exist.
	Files []string `json:"files,omitempty"`
	// Folders are the hub's to fill.
	Folders []folder `json:"folders,omitempty"`
	// Parents did not exist, and lead to the above. They go once they are empty.
	Parents []string `json:"parents,omitempty"`
}

type folder struct {
	Path  string `json:"path"`
	Found found  `json:"found"`
}

type found string

const (
	absent found = "absent"
	empty  found = "empty"  // perhaps a mount point, so it is used where it is
	filled found = "filled" // by an earlier hub, perhaps of another cluster, so it is set aside
)

// extend returns the claims that a target needs on top of c, or why it cannot have them. It writes nothing.
func (c claims) extend(m hostmachine.Machine, target setup) (claims, error) {
	c = claims{slices.Clone(c.Files), slices.Clone(c.Folders), slices.Clone(c.Parents)}
	for _, name := range target.paths() {
		if slices.Contains(c.Files, name) {
			continue
		}
		if m.Exists(name) {
			return c, fail(hostwork.ForeignHub, "%s exists and is not Handover's; revert the node with the tool that made it", name)
		}
		c.Files = append(c.Files, name)
	}
	for _, name := range target.folders() {
		if slices.ContainsFunc(c.Folders, func(f folder) bool { return f.Path == name }) {
			continue
		}
		claim, err := c.claimFolder(m, name)
		if err != nil {
			return c, err
		}
		c.Folders = append(c.Folders, claim)
	}
	for _, name := range slices.Concat(target.paths(), target.folders(), guardPaths) {
		for parent := path.Dir(name); !m.Exists(parent) && !slices.Contains(c.Parents, parent); parent = path.Dir(parent) {
			c.Parents = append(c.Parents, parent)
		}
	}
	return c, nil
}

func (c claims) paths() []string {
	paths := slices.Clone(c.Files)
	for _, f := range c.Folders {
		paths = append(paths, f.Path)
	}
	return paths
}

func (c claims) claimFolder(m hostmachine.Machine, name string) (folder, error) {
	for _, other := range slices.Concat(c.paths(), guardPaths, []string{journalPath}) {
		if within(name, other) || within(other, name) {
			return folder{}, fail(hostwork.InvalidOrder, "the hub's folder %s overlaps %s; choose another in extraArgs", name, other)
		}
	}
	if !m.Exists(name) {
		return folder{name, absent}, nil
	}
	if held, err := m.List(name); err == nil && len(held) == 0 {
		return folder{name, empty}, nil
	}
	switch {
	case name != hubStateFolder && name != hubCacheFolder && name != redirectFolder:
		return folder{}, fail(hostwork.InvalidOrder, "extraArgs give the hub %s, which holds something; choose a new or empty folder, as a revert empties it", name)
	case m.Exists(name + asideSuffix):
		return folder{}, fail(hostwork.ForeignHub, "%s cannot be set aside, as %s exists; remove one of them", name, name+asideSuffix)
	}
	return folder{name, filled}, nil
}

func within(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

func (f folder) take(m hostmachine.Machine) error {
	if f.Found != filled || m.Exists(f.Path+asideSuffix) || !m.Exists(f.Path) {
		return nil
	}
	return m.Rename(f.Path, f.Path+asideSuffix)
}

func (f folder) giveBack(m hostmachine.Machine) error {
	switch f.Found {
	case empty:
		held, _ := m.List(f.Path) // if it is gone, there is nothing to empty
		for _, name := range held {
			if err := m.Remove(name); err != nil {
				return err
			}
		}
		return nil
	case filled:
		if !m.Exists(f.Path + asideSuffix) {
			return nil // it was never taken, or is back already
		}
		if err := m.Remove(f.Path); err != nil {
			return err
		}
		return m.Rename(f.Path+asideSuffix, f.Path)
	default:
		return m.Remove(f.Path)
	}
}

// release gives back the files and folders that kept has no use for, and returns the remaining claims.
func (c claims) release(m hostmachine.Machine, kept setup) (claims, error) {
	left := claims{Parents: c.Parents}
	for _, name := range c.Files {
		if slices.Contains(kept.paths(), name) {
			left.Files = append(left.Files, name)
		} else if err := m.Remove(name); err != nil {
			return c, err
		}
	}
	for _, f := range c.Folders {
		if slices.Contains(kept.folders(), f.Path) {
			left.Folders = append(left.Folders, f)
		} else if err := f.giveBack(m); err != nil {
			return c, err
		}
	}
	return left, nil
}

// releaseParents removes the empty parents that lead to no other claim, deepest first, and returns the remaining claims.
func (c claims) releaseParents(m hostmachine.Machine) (claims, error) {
	left := claims{Files: c.Files, Folders: c.Folders}
	for _, parent := range slices.Backward(slices.Sorted(slices.Values(c.Parents))) {
		needed := slices.ContainsFunc(c.paths(), func(name string) bool { return within(name, parent) })
		if !needed {
			if err := m.RemoveIfEmpty(parent); err != nil {
				return c, err
			}
		}
		if needed || m.Exists(parent) {
			left.Parents = append(left.Parents, parent)
		}
	}
	return left, nil
}
