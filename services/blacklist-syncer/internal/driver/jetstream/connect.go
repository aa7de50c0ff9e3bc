package jetstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/services/internal/driver"
)

// timeout bounds one connection attempt or request. Each pod has a connection of
// its own, so a stopped server fails at once and only a silent one takes this long.
const timeout = 4 * time.Second

// dialer leads to one pod, whatever address the client asks for.
type dialer func() (net.Conn, error)

func (d dialer) Dial(_, _ string) (net.Conn, error) { return d() }

// conn returns the connection to a pod, and makes it if need be.
func (d *jetStream) conn(ctx context.Context, pod driver.Pod) (*nats.Conn, error) {
	d.mu.Lock()
	conn := d.conns[pod.Name]
	d.mu.Unlock()
	if conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	conn, err := d.connect(ctx, pod, "handover")
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conns[pod.Name] = conn
	return conn, nil
}

func (d *jetStream) connect(ctx context.Context, pod driver.Pod, clientName string) (*nats.Conn, error) {
	if pod.IP == "" {
		return nil, errors.New("its pod is not running")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	options := []nats.Option{
		nats.Name(clientName),
		nats.UserInfo(d.username, d.password),
		nats.SetCustomDialer(dialer(func() (net.Conn, error) { return d.cluster.Reach.Dial(ctx, pod, d.port) })),
		nats.SkipHostLookup(),
		nats.NoReconnect(),
		nats.Timeout(timeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // The default prints; request reads LastError.
	}
	if d.tls != nil {
		config := d.tls.Clone()
		config.ServerName = cmp.Or(config.ServerName, pod.Host, pod.Name)
		options = append(options, nats.Secure(config))
	}
	conn, err := nats.Connect(fmt.Sprintf("nats://%s:%d", pod.Name, d.port), options...)
	if err != nil {
		return nil, d.explain(pod, err)
	}
	if name := conn.ConnectedServerName(); name != pod.Name {
		conn.Close()
		return nil, &driver.Fault{
			Reason:  "ServerMisnamed",
			Message: fmt.Sprintf("the server in pod %s is named %q, so Handover cannot tell which pod holds what", pod.Name, name),
			Remedy:  "set server_name to the pod's name; JetStream takes a renamed server for a new one, so evacuate each server before renaming it",
		}
	}
	return conn, nil
}

// explain turns a failure to connect into a fault, if it will last.
func (d *jetStream) explain(pod driver.Pod, err error) error {
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return d.badSecret("holds credentials that "+pod.Name+" turns down", "set them to those of a user of the system account")
	case errors.Is(err, nats.ErrSecureConnWanted):
		return d.badSecret("is set up for TLS, which "+pod.Name+" does not offer", `remove "ca.crt", "tls.crt", "tls.key" and tlsServerName, or turn TLS on`)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return &driver.Fault{
			Reason:  "UntrustedServer",
			Message: fmt.Sprintf("the certificate of %s is not trusted: %v", pod.Name, err),
			Remedy:  `put its authority in the Secret's "ca.crt", and set tlsServerName to a name that it is valid for`,
		}
	}
	return err
}

// request sends a body and decodes the reply, unless that is an [apiError].
func request[Body, Reply any](ctx context.Context, conn *nats.Conn, subject string, body Body, reply *Reply) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		if denied := conn.LastError(); errors.Is(denied, nats.ErrPermissionViolation) {
			return &driver.Fault{
				Reason:  "PermissionDenied",
				Message: denied.Error(),
				Remedy:  "let the user publish to $SYS.REQ.SERVER.> and $JS.API.>, and subscribe to _INBOX.>",
			}
		}
		return fmt.Errorf("requesting %s: %w", subject, err)
	}
	var failure struct {
		Error *apiError `json:"error"`
	}
	if err := errors.Join(json.Unmarshal(msg.Data, &failure), json.Unmarshal(msg.Data, reply)); err != nil {
		return fmt.Errorf("reading the reply to %s: %w", subject, err)
	}
	if failure.Error != nil {
		return fmt.Errorf("requesting %s: %w", subject, failure.Error)
	}
	return nil
}

// ask queries one of a server's monitoring endpoints.
func ask[T any](ctx context.Context, s *server, endpoint string, q query) (reply answer[T], err error) {
	id := "PING" // All servers hear it, and the one that is named answers.
	if s.conn.ConnectedServerName() == s.name {
		id = s.conn.ConnectedServerId()
	}
	q.ServerName, q.ExactMatch = s.name, true
	err = request(ctx, s.conn, "$SYS.REQ.SERVER."+id+"."+endpoint, q, &reply)
	return reply, err
}

// order sends a request that only the meta leader acts on.
func order[Body any](ctx context.Context, leader *server, subject string, body Body) error {
	return request(ctx, leader.conn, subject, body, &struct{}{})
}

// order sends the meta leader a request about the stream. It is the stream's leader that answers, so without one nobody waits.
func (st *stream) order(ctx context.Context, leader *server, subject string, body moveRequest) error {
	subject = fmt.Sprintf(subject, st.account, st.Name)
	if st.leader != "" {
		return order(ctx, leader, subject, body)
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return errors.Join(leader.conn.Publish(subject, data), leader.conn.FlushTimeout(timeout))
}
