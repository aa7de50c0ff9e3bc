package chart

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/pki"
)

func TestNobodyPublishesOrHearsAnothersSubjects(t *testing.T) {
	t.Parallel()
	b := startBus(t, `{nats: {replicas: 1, userNamespaces: [demo]}}`)
	require.True(t, b.JetStreamConfig().SyncAlways)

	publishers := map[string]string{
		"handover.fact.pod.demo.store-0":                          "watcher",
		"handover.progress.demo.shrink-1":                         "planner",
		"handover.command.blacklist-syncer.demo.store":            "planner",
		"handover.result.blacklist-syncer.demo.store":             "blacklist-syncer",
		"handover.ask.blacklist-syncer.prove":                     "planner swap-coordinator",
		"handover.ask.swap-coordinator.drop-stand-in":             "planner",
		"handover.ask.blacklist-syncer.check":                     "planner admin",
		"handover.availability.demo":                              "availability-tracker",
		"handover.result.availability-tracker.announced.demo.web": "availability-tracker",
		"handover.request.demo.scale":                             "watcher admin namespace-demo",
		"handover.request.demo.evacuate":                          "admin namespace-demo",

		"$JS.API.STREAM.CREATE.HANDOVER_FACTS":        "planner",
		"$JS.API.STREAM.RESTORE.HANDOVER_FACTS":       "",
		"$JS.API.STREAM.DELETE.HANDOVER_FACTS":        "",
		"$JS.API.STREAM.PURGE.HANDOVER_PROGRESS":      "planner",
		"$JS.API.STREAM.MSG.DELETE.HANDOVER_PROGRESS": "",

		"$JS.API.CONSUMER.MSG.NEXT.HANDOVER_REQUESTS.planner": "planner admin",
		"$JS.ACK.HANDOVER_REQUESTS.planner.1.1.1.1.0":         "planner",
	}
	subscribers := map[string]string{">": "", "handover.>": "", "*.>": ""}
	for _, service := range services {
		publishers["handover.claim."+service+".loop.demo.store"] = service
		publishers["handover.dead."+service] = service
		publishers["_INBOX_"+service+".answer"] = ""
		subscribers["_INBOX_"+service+".>"] = service
		subscribers["handover.ask."+service+".prove"] = service
	}

	for _, name := range append([]string{"admin", "namespace-demo"}, services...) {
		u := b.as(t, name)
		for subject, allowed := range publishers {
			require.Equal(t, slices.Contains(strings.Fields(allowed), name), u.mayPublish(t, subject), "%s publishes %s", name, subject)
		}
		for subject, allowed := range subscribers {
			require.Equal(t, allowed == name, u.maySubscribe(t, subject), "%s subscribes to %s", name, subject)
		}
	}
}

func TestOnlyKnownCertificatesConnect(t *testing.T) {
	t.Parallel()
	b := startBus(t, `{nats: {replicas: 1}}`)
	_, err := b.dial()
	require.Error(t, err, "no certificate")

	_, err = b.dial(nats.ClientCert(b.issue(t, "unlisted", pki.Identity{User: "namespace-demo"})))
	require.ErrorIs(t, err, nats.ErrAuthorization)

	stranger := bus{dir: t.TempDir()}
	stranger.authority, err = pki.NewAuthority("test")
	require.NoError(t, err)
	_, err = b.dial(nats.ClientCert(stranger.issue(t, "planner", pki.Identity{User: "planner"})))
	require.Error(t, err, "another authority's certificate")
}

func TestAUsersCertificateCannotJoinAsAServer(t *testing.T) {
	t.Parallel()
	silentPeer, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silentPeer.Close()
	var edits []string
	for n := range 3 {
		edits = append(edits, fmt.Sprintf("handover-nats-%d.handover-nats-servers.ops.svc.cluster.local:6222", n),
			fmt.Sprint("localhost:", silentPeer.Addr().(*net.TCPAddr).Port))
	}
	b := startBus(t, `{}`, edits...)

	join := func(identity pki.Identity) (answer string) {
		pair, err := tls.LoadX509KeyPair(b.issue(t, identity.User, identity))
		require.NoError(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(b.authority.Cert)
		route, err := tls.Dial("tcp", b.ClusterAddr().String(), &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
		require.NoError(t, err)
		defer route.Close()
		require.NoError(t, route.SetDeadline(time.Now().Add(patience)))
		_, err = fmt.Fprint(route, "CONNECT {\"name\":\"newcomer\",\"cluster\":\"handover\"}\r\nPING\r\n")
		require.NoError(t, err)
		for lines := bufio.NewScanner(route); lines.Scan(); {
			if answer = lines.Text(); answer == "PONG" || strings.HasPrefix(answer, "-ERR") {
				break
			}
		}
		return answer
	}
	require.Equal(t, "PONG", join(pki.Identity{User: "server", Hosts: []string{"localhost"}}))
	require.Equal(t, "-ERR 'Authorization Violation'", join(pki.Identity{User: "admin"}))
}

func TestAReplicaThatHangsIsSoonDealtNoMoreQuestions(t *testing.T) {
	t.Parallel()
	settings, err := startBus(t, twoNamespaces).Varz(nil)
	require.NoError(t, err)
	require.LessOrEqual(t, settings.PingInterval.Seconds()*float64(settings.MaxPingsOut+1), 30.0)
}
