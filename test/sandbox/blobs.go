package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FillBlobs stores blobs in the example http, of which there is one copy each, and returns the check that none is lost.
func (s *Sandbox) FillBlobs(t testing.TB, namespace string) (verify func()) {
	blobs := map[string]string{}
	for i := range 40 {
		blob := fmt.Sprint("blob ", i)
		blobs[s.MustCallMember(t, namespace, "http-0", http.MethodPost, "/blobs", blob)] = blob
	}
	return func() {
		for id, blob := range blobs {
			require.Equal(t, blob, s.MustCallMember(t, namespace, "http-0", http.MethodGet, "/blobs/"+id, ""))
		}
	}
}

// CallMember returns the body of an answer from a pod of the example http. Any status but 200 is an error.
func (s *Sandbox) CallMember(ctx context.Context, namespace, pod, method, path, content string) (string, error) {
	ip, err := s.PodIP(ctx, namespace, pod)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+net.JoinHostPort(ip, "8080")+path, strings.NewReader(content))
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(path, "/handover/") {
		request.Header.Set("Authorization", "Bearer example-only")
	}
	response, err := s.HTTP().Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %s", pod, response.Status, body)
	}
	return string(body), err
}

// MustCallMember is a CallMember that fails the test.
func (s *Sandbox) MustCallMember(t testing.TB, namespace, pod, method, path, content string) string {
	t.Helper()
	body, err := s.CallMember(t.Context(), namespace, pod, method, path, content)
	require.NoError(t, err)
	return body
}
