package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// membersEach is how many members each DataCluster of a rush has.
const membersEach = 2

// stuckDelay is just short of what the driver takes for no answer.
const stuckDelay = 8 * time.Second

// puppetMembers stands in for the members of many applications that follow the HTTP contract and hold no data.
// A member's address tells its ordinal, and the path its DataCluster.
type puppetMembers struct {
	port int

	// stuck names a DataCluster whose members never get rid of their last item, and answer late once that is set.
	stuck string
	late  atomic.Bool

	mu     sync.Mutex
	states map[string]string
}

func memberAddress(ordinal int) string { return fmt.Sprint("127.0.0.", 1+ordinal) }

func servePuppetMembers(b *testing.B, stuck string) *puppetMembers {
	m := &puppetMembers{stuck: stuck, states: map[string]string{}}
	for ordinal := range membersEach {
		listener, err := net.Listen("tcp", net.JoinHostPort(memberAddress(ordinal), strconv.Itoa(m.port)))
		require.NoError(b, err)
		m.port = listener.Addr().(*net.TCPAddr).Port
		mux := http.NewServeMux()
		mux.HandleFunc("GET /{cluster}/status", func(w http.ResponseWriter, r *http.Request) {
			m.status(r.Context(), w, r.PathValue("cluster"), ordinal)
		})
		mux.HandleFunc("PUT /{cluster}/state", func(w http.ResponseWriter, r *http.Request) {
			var wish struct{ State string }
			if err := json.NewDecoder(r.Body).Decode(&wish); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.states[fmt.Sprint(r.PathValue("cluster"), "-", ordinal)] = wish.State
		})
		server := &http.Server{Handler: mux}
		go func() { _ = server.Serve(listener) }()
		b.Cleanup(func() { _ = server.Close() })
	}
	return m
}

func (m *puppetMembers) status(ctx context.Context, w http.ResponseWriter, cluster string, ordinal int) {
	name, holds := fmt.Sprint(cluster, "-", ordinal), 0
	m.mu.Lock()
	state, stuck := cmp.Or(m.states[name], "serving"), m.stuck == cluster
	m.mu.Unlock()
	if stuck && m.late.Load() {
		select {
		case <-ctx.Done():
		case <-time.After(stuckDelay):
		}
	}
	if stuck || state == "serving" {
		holds = 1
	}
	fmt.Fprintf(w, `{"name":%q,"state":%q,"holds":%d,"healthy":true,"minMembers":1}`, name, state, holds)
}
