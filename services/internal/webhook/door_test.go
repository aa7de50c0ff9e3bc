package webhook

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
)

type hook = registrationv1.ValidatingWebhook

var installed = Options{Service: "handover/hooks", Secret: "handover/hooks", Configuration: "hooks"}

// installation is what the chart leaves for a service's replicas, on a fake API server.
type installation struct {
	t     *testing.T
	api   client.WithWatch
	clock *clocktesting.FakeClock
}

func install(t *testing.T) installation {
	empty := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: installed.Configuration}}
	return installation{t, fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(empty).Build(), clocktesting.NewFakeClock(time.Now())}
}

func (in installation) replica() *Registration[hook] {
	r, err := Register[hook](installed, service.Env{Kube: in.api, Clock: in.clock}, "test")
	require.NoError(in.t, err)
	return r
}

func (in installation) pass(r *Registration[hook]) {
	in.t.Helper()
	_, err := r.Configure(in.t.Context(), func(address registrationv1.WebhookClientConfig) ([]hook, error) {
		return []hook{{ClientConfig: address}}, nil
	})
	require.NoError(in.t, err)
}

func (in installation) path() string {
	var stored registrationv1.ValidatingWebhookConfiguration
	require.NoError(in.t, in.api.Get(in.t.Context(), client.ObjectKey{Name: installed.Configuration}, &stored))
	return *stored.Webhooks[0].ClientConfig.Service.Path
}

func serves(r *Registration[hook], path string) bool {
	response := httptest.NewRecorder()
	r.door.before(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, nil))
	return response.Code == http.StatusOK
}

func TestOnlyThePathInTheConfigurationIsServed(t *testing.T) {
	in := install(t)
	s := in.replica()
	require.False(t, serves(s, newPath("test")))

	in.pass(in.replica())
	require.True(t, serves(s, in.path()))
	require.False(t, serves(s, newPath("test")))
	require.False(t, serves(s, "/"))
}

func TestAPathThatLeakedWhileAllWereDownIsRetired(t *testing.T) {
	in := install(t)
	in.pass(in.replica())
	leaked := in.path()

	s := in.replica()
	in.pass(s)
	require.NotEqual(t, leaked, in.path())
	require.True(t, serves(s, leaked), "the API server may not know the new one yet")

	in.clock.Step(pathOverlap)
	require.False(t, serves(s, leaked))
	require.True(t, serves(s, in.path()))
	in.pass(s)
	require.False(t, serves(in.replica(), leaked), "a later start does not bring it back")
}

func TestAStartAmidARotationWaitsForItsEnd(t *testing.T) {
	in := install(t)
	in.pass(in.replica())
	first := in.path()
	in.pass(in.replica())
	second := in.path()

	s := in.replica()
	in.pass(s)
	require.True(t, serves(s, first), "which this replica never saw in use")
	require.Equal(t, second, in.path())

	in.clock.Step(pathOverlap)
	in.pass(s)
	require.NotEqual(t, second, in.path())
}

func TestReplicasRotateThePathWithNoGap(t *testing.T) {
	in := install(t)
	a, b, stalled := in.replica(), in.replica(), in.replica()
	var history []string // the path at each pass
	for range 3 * pathLifetime / Resync {
		in.pass(a)
		in.pass(b)
		history = append(history, in.path())
		lagging, retired := max(0, len(history)-int(pathOverlap/Resync)), max(0, len(history)-int(2*pathOverlap/Resync))
		for _, s := range []*Registration[hook]{a, b, stalled} {
			for _, path := range slices.Compact(slices.Clone(history)) {
				if !slices.Contains(history[retired:], path) {
					require.False(t, serves(s, path))
				}
			}
			for _, path := range history[lagging:] {
				require.True(t, serves(s, path))
			}
		}
		in.clock.Step(Resync)
	}
	require.Len(t, slices.Compact(history), 3)
}

func TestAPathThatNobodyCallsLastsADay(t *testing.T) {
	in := install(t)
	a, b := in.replica(), in.replica()
	wait := func(length time.Duration) {
		for range length / Resync {
			in.pass(a)
			in.pass(b)
			in.clock.Step(Resync)
		}
	}
	wait(time.Minute)
	old := in.path()
	require.False(t, serves(a, newPath("test")))
	wait(4 * pathLifetime)
	require.Equal(t, old, in.path())

	require.True(t, serves(b, old))
	wait(2*Resync + pathOverlap)
	require.False(t, serves(a, old))
	require.False(t, serves(b, old))

	fresh := in.path()
	wait(4 * pathLifetime)
	require.Equal(t, fresh, in.path())

	in.clock.Step(idlePathLifetime)
	in.pass(a)
	require.NotEqual(t, fresh, in.path())
}
