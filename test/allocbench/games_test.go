//go:build bench

package allocbench

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/test/sandbox"
)

const readyCall, shutdownCall = "ready", "shutdown"

// games simulates each pod's sidecar and game. Each has its own token and its own TLS connection to the allocator's door.
type games struct {
	*bench
	door netip.AddrPort
	// churning makes a game shut down as soon as it is allocated.
	churning, stopped atomic.Bool

	mu  sync.Mutex
	all map[string]*game
}

type game struct {
	url, token string
	transport  *http.Transport
	leave      func()

	allocations atomic.Uint64
	// told is when it learnt of its session, while it has one.
	told atomic.Pointer[time.Time]
}

func newGames(b *bench) *games {
	// The first replica is one port above the sandbox's stand-in for a Service, whose proxying a real one would not cost.
	service := netip.MustParseAddrPort(b.SidecarDoor)
	g := &games{bench: b, door: netip.AddrPortFrom(service.Addr(), service.Port()+1), all: map[string]*game{}}
	b.Cleanup(g.stop)
	return g
}

func (g *games) check(err error) {
	if err != nil && !g.stopped.Load() && g.Context().Err() == nil {
		g.Error(err)
	}
}

func (g *games) start(ctx context.Context, pod *corev1.Pod) error {
	sidecar, roots := pod.Spec.InitContainers[0], x509.NewCertPool()
	for _, variable := range sidecar.Env {
		roots.AppendCertsFromPEM([]byte(variable.Value))
	}
	token, err := g.Clientset.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, "default", &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{"allocator.handover.dev"},
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}, metav1.CreateOptions{})
	if err != nil || g.stopped.Load() {
		return err
	}
	one := &game{
		url:   fmt.Sprintf("https://%s/v1/servers/%s/%s", g.door, pod.Namespace, pod.Name),
		token: token.Status.Token, transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true},
	}
	if err := g.attach(ctx, one); err != nil {
		return err
	}
	g.mu.Lock()
	g.all[pod.Name] = one
	g.mu.Unlock()
	return one.call(ctx, readyCall)
}

func (g *games) attach(ctx context.Context, one *game) error {
	pushes, err := one.open(ctx, http.MethodGet, nil)
	if err != nil {
		return err
	}
	one.leave = sync.OnceFunc(func() {
		pushes.Close()
		one.transport.CloseIdleConnections()
	})
	go g.listen(ctx, one, pushes)
	return nil
}

// moveHalf attaches every other sidecar to the second replica, which owns nothing and learns all from the ledger.
func (g *games) moveHalf() {
	second := netip.AddrPortFrom(g.door.Addr(), g.door.Port()+1)
	var moving errgroup.Group
	moving.SetLimit(clients)
	for pair := range slices.Chunk(g.list(), 2) {
		moving.Go(func() error {
			pair[0].leave()
			pair[0].url = strings.Replace(pair[0].url, g.door.String(), second.String(), 1)
			return g.attach(g.Context(), pair[0])
		})
	}
	require.NoError(g, moving.Wait())
}

// listen picks two fields out of each push. Decoding the rest is work for a game's own node, and would be done here on the allocator's cores.
func (g *games) listen(ctx context.Context, one *game, pushes io.Reader) {
	for lines := bufio.NewScanner(pushes); lines.Scan(); {
		if !bytes.Contains(lines.Bytes(), []byte(`"state":"Allocated"`)) {
			continue
		}
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(`"allocations":`))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		allocations, err := strconv.ParseUint(string(digits), 10, 64)
		g.check(err)
		if one.allocations.Swap(allocations) != allocations {
			one.told.Store(new(time.Now()))
			if g.churning.Load() {
				g.check(one.call(ctx, shutdownCall))
			}
		}
	}
}

var errUndecided = errors.New("the allocator has not decided")

func (one *game) call(ctx context.Context, verb string) error {
	one.told.Store(nil)
	for {
		answer, err := one.open(ctx, http.MethodPost, fmt.Appendf(nil, `{"verb":%q,"allocation":%d}`, verb, one.allocations.Load()))
		if errors.Is(err, errUndecided) {
			continue
		} else if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, answer)
		if answer.Close(); verb == shutdownCall {
			one.leave()
		}
		return err
	}
}

func (one *game) open(ctx context.Context, method string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, one.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+one.token)
	response, err := one.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusGatewayTimeout {
		return nil, errUndecided
	}
	return nil, fmt.Errorf("%s %s: %s", method, one.url, response.Status)
}

func (g *games) list() []*game {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.all))
}

func (g *games) callAll(some []*game, verb string) {
	var group errgroup.Group
	group.SetLimit(clients)
	for _, one := range some {
		group.Go(func() error { return one.call(g.Context(), verb) })
	}
	require.NoError(g, group.Wait())
}

func (g *games) endAll(verb string) { g.callAll(g.list(), verb) }

// churn ends some sessions, and makes every later one end at once.
func (g *games) churn(count int) {
	g.churning.Store(true)
	g.callAll(g.list()[:count], shutdownCall)
}

func (g *games) toldAt(name string) (at time.Time) {
	g.mu.Lock()
	one := g.all[name]
	g.mu.Unlock()
	sandbox.Eventually(g, name+" to learn of its session", func(context.Context) error {
		told := one.told.Load()
		if told == nil {
			return errors.New("it has not")
		}
		at = *told
		return nil
	})
	return at
}

func (g *games) stop() {
	g.stopped.Store(true)
	g.churning.Store(false)
	for _, one := range g.list() {
		one.leave()
	}
}
