package facts

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

func TestAYurtClustersFlagsStayOffTheBus(t *testing.T) {
	var cluster v1alpha1.YurtCluster
	cluster.Annotations = map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "secret"}
	cluster.Spec.YurtHub.Edge.ExtraArgs = map[string]string{"join-token": "secret"}
	cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionPrepared, Message: "secret"}}
	fact, err := json.Marshal(YurtClusters.Of(&cluster))
	require.NoError(t, err)
	require.Contains(t, string(fact), v1alpha1.ConditionPrepared)
	require.NotContains(t, string(fact), "secret")
}
