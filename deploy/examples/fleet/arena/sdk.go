package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

// gameServer is the part of the SDK's GameServer that the arena uses.
type gameServer struct {
	Meta struct {
		Name        string
		Annotations map[string]string
	} `json:"object_meta"`
	Status struct{ State string }
}

// state also tells of Handover's one addition to the SDK. A real game would start no new round then.
func (g *gameServer) state() string {
	if g.Meta.Annotations["handover.dev/retiring"] == "true" {
		return g.Status.State + ", on a retiring node"
	}
	return g.Status.State
}

// sdk is the sidecar's URL.
type sdk string

func newSDK() sdk {
	// The host differs only in the sandbox, whose pods share one localhost.
	host, port := cmp.Or(os.Getenv("AGONES_SDK_HTTP_HOST"), "localhost"), cmp.Or(os.Getenv("AGONES_SDK_HTTP_PORT"), "9358")
	return sdk("http://" + net.JoinHostPort(host, port))
}

func (s sdk) post(ctx context.Context, path string) error {
	body, err := s.open(ctx, http.MethodPost, path, strings.NewReader("{}"))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}

// watch reports this server as it is now, and again after each change, such as its allocation.
func (s sdk) watch(ctx context.Context, changed func(*gameServer)) error {
	body, err := s.open(ctx, http.MethodGet, "/watch/gameserver", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; {
		var line struct{ Result gameServer }
		if err := lines.Decode(&line); err != nil {
			return fmt.Errorf("watching: %w", err)
		}
		changed(&line.Result)
	}
}

func (s sdk) open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, string(s)+path, body)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		cause, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s: %s", path, response.Status, cause)
	}
	return response.Body, nil
}
