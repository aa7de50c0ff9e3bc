package keeper

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	yurtManager  = "yurt-manager"
	yurtOperator = "yurt-operator-manager"
)

// findRival looks for another program that converts nodes.
func findRival(ctx context.Context, c client.Reader) (*events.Blocker, error) {
	for _, name := range []string{yurtManager, yurtOperator} {
		var found appsv1.DeploymentList
		if err := c.List(ctx, &found, client.MatchingFields{"metadata.name": name}); err != nil {
			return nil, fmt.Errorf("looking for %s: %w", name, err)
		}
		for _, deployment := range found.Items {
			if conflict := rivalry(&deployment); conflict != nil {
				return conflict, nil
			}
		}
	}
	return nil, nil
}

func rivalry(d *appsv1.Deployment) *events.Blocker {
	name := fmt.Sprintf("Deployment %s/%s", d.Namespace, d.Name)
	switch {
	case ptr.Deref(d.Spec.Replicas, 1) == 0:
		return nil
	case d.Name == yurtOperator:
		return &events.Blocker{Reason: "Conflict", Message: name + " is OpenYurt's operator, which acts on this YurtCluster too", Remedy: "uninstall it"}
	}
	containers := d.Spec.Template.Spec.Containers
	manager := containers[max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == yurtManager }))]
	image, _, _ := strings.Cut(manager.Image, "@")
	if v, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:]); err == nil && strings.Contains(image, ":") && v.LessThan(version.MajorMinor(1, 7)) {
		return nil
	}
	controllers, hooksOff := listFlag(manager, "controllers"), listFlag(manager, "disable-independent-webhooks")
	converts := !slices.Contains(controllers, "-yurtnodeconversion") &&
		(len(controllers) == 0 || slices.Contains(controllers, "*") || slices.Contains(controllers, "yurtnodeconversion"))
	if !converts && (slices.Contains(hooksOff, "node") || slices.Contains(hooksOff, "*")) {
		return nil
	}
	return &events.Blocker{
		Reason: "Conflict", Message: fmt.Sprintf("%s would revert the nodes that Handover converts, or refuse their label %s", name, v1alpha1.EdgeWorkerLabel),
		Remedy: `give its chart the values controllers: "-nodelifecycle,-yurtnodeconversion,*" and disableIndependentWebhooks: "node"`,
	}
}

func listFlag(c corev1.Container, name string) (values []string) {
	args := slices.Concat(c.Command, c.Args)
	for i, arg := range args {
		value, found := strings.CutPrefix(arg, "--"+name+"=")
		if arg == "--"+name && i+1 < len(args) {
			value, found = args[i+1], true
		}
		if found {
			values = append(values, strings.Split(strings.Trim(value, `"'`), ",")...)
		}
	}
	return values
}
