package http

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/handover-dev/handover/services/internal/driver"
)

const (
	requestTimeout = 10 * time.Second
	// maxReply bounds a reply's headers, and its body.
	maxReply = 64 << 10
)

// client makes the contract's two calls. A URL's host is a pod's name, and only Reach turns that into a connection.
type client struct {
	http        *http.Client
	port        int
	path, token string
}

func newClient(cluster driver.Cluster, port int, path, token string) *client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		name, _, _ := net.SplitHostPort(address) // we made the address
		pod, exists := cluster.Pod(name)
		if !exists || pod.IP == "" {
			return nil, fmt.Errorf("pod %s is not running", name)
		}
		return cluster.Reach.Dial(ctx, pod, port)
	}
	return &client{port: port, path: path, token: token, http: &http.Client{
		Transport:     &http.Transport{DialContext: dial, MaxResponseHeaderBytes: maxReply, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}}
}

func (c *client) close() { c.http.CloseIdleConnections() }

func (c *client) status(ctx context.Context, pod string) (status, error) {
	code, body, err := c.call(ctx, pod, http.MethodGet, "/status", nil)
	if err != nil {
		return status{}, err
	}
	if code != http.StatusOK {
		return status{}, breach(pod, fmt.Sprintf("GET %s/status answered %d, not 200", c.path, code))
	}
	return parseStatus(pod, body, c.redact)
}

// wish is the body of PUT state.
type wish struct {
	State state `json:"state"`
	// Of names the source, and is only for a member that knows twins.
	Of string `json:"of,omitempty"`
}

// ask tells a member which state to reach.
func (c *client) ask(ctx context.Context, pod string, wanted wish) error {
	content, err := json.Marshal(wanted)
	if err == nil {
		_, _, err = c.call(ctx, pod, http.MethodPut, "/state", content)
	}
	return err
}

// call returns a reply of class 2xx. What a retry may cure is a plain error, and the rest a fault.
func (c *client) call(ctx context.Context, pod, method, endpoint string, content []byte) (code int, body []byte, err error) {
	url := "http://" + net.JoinHostPort(pod, strconv.Itoa(c.port)) + c.path + endpoint
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(content))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Cache-Control", "no-cache")
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	}
	if driver.IsFault(err) {
		return 0, nil, err
	} else if err != nil {
		// An error about a malformed reply quotes it.
		return 0, nil, fmt.Errorf("%s does not answer: %s", pod, clip(c.redact(err.Error())))
	}

	code = response.StatusCode
	outcome := fmt.Sprintf("%s %s%s answered %d", method, c.path, endpoint, code)
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return 0, nil, &driver.Fault{
			Reason: "BadCredentials", Message: pod + ": " + outcome, Remedy: "check the Secret in spec.driver.http.tokenSecret",
		}
	case code >= 500 || code == http.StatusConflict || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return 0, nil, fmt.Errorf("%s: %s", pod, outcome)
	case code >= 400 || code < 200:
		return 0, nil, breach(pod, outcome)
	case code >= 300:
		return 0, nil, breach(pod, outcome+", and redirects are not followed")
	case len(body) > maxReply:
		return 0, nil, breach(pod, fmt.Sprintf("%s with more than %d KiB", outcome, maxReply>>10))
	}
	return code, body, nil
}

// redact keeps the token out of text that the application wrote, since that goes on to the bus and the logs.
func (c *client) redact(text string) string {
	if c.token == "" {
		return text
	}
	return strings.ReplaceAll(text, c.token, "[token]")
}
