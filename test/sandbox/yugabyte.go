package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/yugabytesim"
)

// Universe makes control calls to the universe of the yugabyte example.
type Universe struct {
	t      testing.TB
	url    string
	client *http.Client
}

// Universe finds the simulator that the example has started in a namespace.
func (s *Sandbox) Universe(t testing.TB, namespace string) Universe {
	ip, err := s.PodIP(t.Context(), namespace, "yb-simulator-0")
	require.NoError(t, err)
	return Universe{t, "http://" + ip + ":7900", s.HTTP()}
}

// Call makes a control call, and returns the state after it.
func (u Universe) Call(method, path, body string) (truth yugabytesim.Truth) {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.url+path, strings.NewReader(body))
	require.NoError(u.t, err)
	response, err := u.client.Do(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	require.Equal(u.t, http.StatusOK, response.StatusCode)
	require.NoError(u.t, json.NewDecoder(response.Body).Decode(&truth))
	return truth
}

// Truth is the state, as the simulator itself knows it.
func (u Universe) Truth() yugabytesim.Truth { return u.Call(http.MethodGet, "/truth", "") }

// Set changes the switches that a JSON object names.
func (u Universe) Set(switches string) { u.Call(http.MethodPatch, "/switches", switches) }

// Await waits for a state, and returns it.
func (u Universe) Await(what string, holds func(yugabytesim.Truth) bool) (truth yugabytesim.Truth) {
	u.t.Helper()
	Eventually(u.t, what, func(context.Context) error {
		if truth = u.Truth(); !holds(truth) {
			return fmt.Errorf("the simulator says %+v", truth)
		}
		return nil
	})
	return truth
}

// YugabyteHost is the name by which the universe knows a tablet server.
func YugabyteHost(namespace, pod string) string {
	return pod + ".yb-tservers." + namespace + ".svc.cluster.local"
}
