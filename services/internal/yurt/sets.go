package yurt

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// nodeSet is a NodeSet that is ready to match. The zero value holds no node.
type nodeSet struct {
	names, excludedNames     sets.Set[string]
	pattern, excludedPattern *regexp.Regexp
	selector                 *nodeaffinity.NodeSelector
}

func compileSet(path *field.Path, spec v1alpha1.NodeSet) (set nodeSet, _ error) {
	var errs []error
	compile := func(name, pattern string) *regexp.Regexp {
		if pattern == "" {
			return nil
		}
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path.Child(name), err))
		}
		return compiled
	}
	set.names, set.excludedNames = sets.New(spec.Names...), sets.New(spec.ExcludedNames...)
	set.pattern, set.excludedPattern = compile("namePattern", spec.NamePattern), compile("excludedNamePattern", spec.ExcludedNamePattern)
	if spec.Selector != nil {
		selector, err := nodeaffinity.NewNodeSelector(spec.Selector, field.WithPath(path.Child("selector")))
		set.selector, errs = selector, append(errs, err)
		for _, term := range spec.Selector.NodeSelectorTerms {
			if slices.ContainsFunc(term.MatchExpressions, undoesItself) {
				errs = append(errs, fmt.Errorf("%s: converting a node sets %s, which would take it out of the set again; select by another label",
					path.Child("selector"), v1alpha1.EdgeWorkerLabel))
			}
		}
	}
	return set, errors.Join(errs...)
}

// undoesItself reports whether a requirement holds for plain nodes and not for all converted ones, which would then be reverted and converted for ever.
func undoesItself(r corev1.NodeSelectorRequirement) bool {
	return r.Key == v1alpha1.EdgeWorkerLabel && (r.Operator == corev1.NodeSelectorOpDoesNotExist || r.Operator == corev1.NodeSelectorOpNotIn)
}

func (s nodeSet) takesIn(node *corev1.Node) bool {
	return s.names.Has(node.Name) || matches(s.pattern, node) || s.selector != nil && s.selector.Match(node)
}

func (s nodeSet) has(node *corev1.Node) bool {
	return s.takesIn(node) && !s.excludedNames.Has(node.Name) && !matches(s.excludedPattern, node)
}

func matches(pattern *regexp.Regexp, node *corev1.Node) bool {
	return pattern != nil && pattern.MatchString(node.Name)
}

// Assign edits the names and the excluded names of the spec's sets, and no more than it must, so that they give a node the role.
func Assign(spec *v1alpha1.YurtClusterSpec, node *corev1.Node, role events.NodeRole) error {
	if err := place(field.NewPath("spec", "cloudNodes"), &spec.CloudNodes, node, role == events.CloudNode); err != nil || role == events.CloudNode {
		return err
	}
	return place(field.NewPath("spec", "edgeNodes"), &spec.EdgeNodes, node, role == events.EdgeNode)
}

func place(path *field.Path, spec *v1alpha1.NodeSet, node *corev1.Node, inside bool) error {
	set, err := compileSet(path, *spec)
	if err != nil || set.has(node) == inside {
		return err
	}
	without := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == node.Name })
	}
	switch {
	case !inside:
		spec.Names = without(spec.Names)
		if set.names.Delete(node.Name); set.takesIn(node) {
			spec.ExcludedNames = append(spec.ExcludedNames, node.Name)
		}
	case matches(set.excludedPattern, node):
		return fmt.Errorf("%s (%s) leaves %s out", path.Child("excludedNamePattern"), spec.ExcludedNamePattern, node.Name)
	default:
		spec.ExcludedNames = without(spec.ExcludedNames)
		if !set.takesIn(node) {
			spec.Names = append(spec.Names, node.Name)
		}
	}
	return nil
}
