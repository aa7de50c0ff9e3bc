package cli_test

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
)

type worldKey struct{}

// world is one script's NATS, and what the script has recorded on it.
type world struct {
	t      *testing.T
	nats   *bustest.Bus
	access bus.Options
	js     jetstream.JetStream
	// last is the latest event of the operation that was taken last.
	last events.Progress
}

// newWorld points NATS_URL at $NOWHERE, a port of ours that hangs up, so that no script can reach a NATS of the developer's.
func newWorld(t *testing.T, env *testscript.Env) *world {
	nowhere, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	env.Defer(func() { nowhere.Close() })
	go func() {
		for conn, err := nowhere.Accept(); err == nil; conn, err = nowhere.Accept() {
			conn.Close()
		}
	}()
	env.Setenv("NOWHERE", nowhere.Addr().String())
	env.Setenv("NATS_URL", "nats://"+nowhere.Addr().String())
	return &world{t: t}
}

func inWorld(command func(*world, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts.Value(worldKey{}).(*world), ts, args)
	}
}

// nats [users] [sync] [tls] starts a server, and sets NATS_URL, NATS_HOST and NATS_MONITOR.
// With users, there is also alice, who may request and follow in namespace demo alone. With tls, NATS_CA is set too.
func (w *world) startNATS(ts *testscript.TestScript, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	monitor := listener.Addr().(*net.TCPAddr)
	ts.Check(listener.Close())

	var secure *tls.Config
	if slices.Contains(args, "tls") {
		secure = loopbackCertificate(ts)
	}
	w.nats = bustest.Start(w.t, 1, func(o *server.Options) {
		o.SyncAlways, o.HTTPHost, o.HTTPPort = slices.Contains(args, "sync"), "127.0.0.1", monitor.Port
		o.TLSConfig, o.TLSTimeout = secure, bustest.Patience.Seconds()
		if slices.Contains(args, "users") {
			o.NoAuthUser = "admin"
			o.Users = []*server.User{{Username: "admin"}, {Username: "alice", Password: "s3cret", Permissions: &server.Permissions{
				Publish: &server.SubjectPermission{Allow: []string{
					"handover.request.demo.*",
					"$JS.API.CONSUMER.CREATE.HANDOVER_PROGRESS.*.handover.progress.demo.*",
					"$JS.API.CONSUMER.MSG.NEXT.HANDOVER_PROGRESS.*",
				}},
			}}}
		}
	})
	w.access = bus.Options{URL: w.nats.URL(), CA: ts.Getenv("NATS_CA")}
	conn, err := w.access.Dial("script")
	ts.Check(err)
	ts.Defer(conn.Close)
	w.js, err = jetstream.New(conn)
	ts.Check(err)
	ts.Setenv("NATS_URL", w.nats.URL())
	ts.Setenv("NATS_HOST", strings.TrimPrefix(w.nats.URL(), "nats://"))
	ts.Setenv("NATS_MONITOR", "http://"+monitor.String())
}

// loopbackCertificate borrows httptest's, which is its own CA.
func loopbackCertificate(ts *testscript.TestScript) *tls.Config {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	ts.Setenv("NATS_CA", ts.MkAbs("ca.pem"))
	ts.Check(os.WriteFile(ts.Getenv("NATS_CA"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	return &tls.Config{Certificates: lender.TLS.Certificates}
}

// streams makes Handover's streams, as the planner would.
func (w *world) makeStreams(ts *testscript.TestScript, _ []string) {
	conn, err := bus.Connect(w.access, "planner", zerolog.Nop(), prometheus.NewRegistry())
	ts.Check(err)
	defer conn.Close()
	eventually(ts, func() bool { return conn.EnsureStreams(w.t.Context(), 0) == nil })
}

// restart restarts NATS, with its data.
func (w *world) restartNATS(ts *testscript.TestScript, _ []string) {
	w.nats.Restart(false)
	eventually(ts, func() bool {
		_, err := w.js.Stream(w.t.Context(), events.ProgressStream)
		return err == nil
	})
}

func (w *world) requests(ts *testscript.TestScript) jetstream.Stream {
	stream, err := w.js.Stream(w.t.Context(), events.RequestStream)
	ts.Check(err)
	return stream
}

// queued N checks how many requests are stored.
func (w *world) queued(ts *testscript.TestScript, args []string) {
	if got := strconv.FormatUint(w.requests(ts).CachedInfo().State.Msgs, 10); got != args[0] {
		ts.Fatalf("%s requests are stored, want %s", got, args[0])
	}
}

// take [PARENT] waits for a request, prints it as JSON, and begins its record.
func (w *world) take(ts *testscript.TestScript, parent []string) {
	var stream jetstream.Stream
	eventually(ts, func() bool {
		stream = w.requests(ts)
		return stream.CachedInfo().State.Msgs > 0
	})
	msg, err := stream.GetMsg(w.t.Context(), stream.CachedInfo().State.FirstSeq)
	ts.Check(err)
	r, err := events.ReadRequest(&nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
	ts.Check(err)
	ts.Check(json.NewEncoder(ts.Stdout()).Encode(r))

	w.last = events.Progress{Namespace: r.Namespace, Operation: r.ID, Verb: r.Verb, Target: r.Target, Parent: strings.Join(parent, "")}
	w.append(ts, events.Progress{Kind: events.Accepted, Message: r.String(), Request: &r})
	ts.Check(stream.DeleteMsg(w.t.Context(), msg.Sequence))
}

// record NAME... adds the events in testdata/records/NAME.yaml to the operation that was taken last.
func (w *world) record(ts *testscript.TestScript, names []string) {
	for _, name := range names {
		var record []events.Progress
		ts.Check(yaml.UnmarshalStrict([]byte(ts.ReadFile(filepath.Join(ts.Getenv("RECORDS"), name+".yaml"))), &record))
		for _, p := range record {
			w.append(ts, p)
		}
	}
}

func (w *world) append(ts *testscript.TestScript, p events.Progress) {
	p.Namespace, p.Operation, p.Verb, p.Target, p.Parent = w.last.Namespace, w.last.Operation, w.last.Verb, w.last.Target, w.last.Parent
	p.Format, p.Number = events.RecordFormat, w.last.Number+1
	p.Time = time.Date(2026, time.March, 1, 12, 0, p.Number, 0, time.UTC)
	msg, err := p.Encode()
	ts.Check(err)
	_, err = w.js.PublishMsg(w.t.Context(), msg)
	ts.Check(err)
	w.last = p
}

// bury CAUSE [SERVICE SUBJECT FILE [HEADER=VALUE...]] stores a dead letter.
func (w *world) bury(ts *testscript.TestScript, args []string) {
	dead := events.DeadLetter{Service: "planner", Subject: "handover.request.demo.scale", Cause: args[0], Header: nats.Header{}}
	if len(args) > 1 {
		dead.Service, dead.Subject, dead.Body = args[1], args[2], []byte(ts.ReadFile(args[3]))
		for _, header := range args[4:] {
			key, value, _ := strings.Cut(header, "=")
			dead.Header.Set(key, value)
		}
	}
	letter, err := envelope.Seal(events.DeadSubject(dead.Service),
		envelope.Envelope{ID: fmt.Sprint(args), Source: "test", Type: events.DeadLetterType, Time: time.Now()}, dead)
	ts.Check(err)
	_, err = w.js.PublishMsg(w.t.Context(), letter)
	ts.Check(err)
}
