package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/service"
)

const (
	// Resync is how soon an edited configuration is repaired, and a renewed certificate served.
	Resync = 10 * time.Second
	// ProbeRetry waits for the API server to take up a configuration that it has stored.
	ProbeRetry = 100 * time.Millisecond
)

// ErrNoConfiguration means that the webhooks have nowhere to be registered.
var ErrNoConfiguration = errors.New("the webhook's configuration is missing: install Handover's chart again, which makes it")

// Registration is a service's webhooks: their configuration, their secret path, and the server behind it.
type Registration[H Hook] struct {
	kube   client.Client
	server *Server
	door   *door[H]
}

// Register checks the options. It does no I/O. The name, in lower-case letters, begins the webhooks' path.
func Register[H Hook](options Options, env service.Env, name string) (*Registration[H], error) {
	server, err := NewServer(options, env)
	if err != nil {
		return nil, err
	}
	return &Registration[H]{
		kube: env.Kube, server: server, door: &door[H]{kube: env.Kube, clock: env.Clock, configuration: options.Configuration, name: name},
	}, nil
}

// Ready reports why no call could be answered, if so. That is so until the first Configure.
func (r *Registration[H]) Ready() error { return r.server.Ready() }

// Serve answers the API server's calls until ctx ends.
func (r *Registration[H]) Serve(ctx context.Context, handler http.Handler) error {
	if api := r.server.inProcess; api != nil {
		api.Attach(r.door.configuration, handler)
		return nil
	}
	return r.server.Serve(ctx, r.door.before(handler))
}

// Configure makes the configuration hold the webhooks that build returns, and reports whether it was found with none.
// It never creates it, or a service that is being uninstalled could leave one behind. Calls must not overlap.
//
// It reads the configuration before it calls build, and writes only if that is unchanged.
// So if build reads live, no replica undoes a newer one's work.
func (r *Registration[H]) Configure(ctx context.Context, build func(address registrationv1.WebhookClientConfig) ([]H, error)) (wasEmpty bool, _ error) {
	stored, err := r.door.read(ctx)
	if err != nil {
		return false, err
	}
	var trusted []byte
	if wasEmpty = stored == nil || len(*stored.hooks()) == 0; !wasEmpty {
		trusted = stored.addresses()[0].CABundle
	}
	bundle, err := r.server.Refresh(ctx, trusted)
	if err != nil {
		return wasEmpty, err
	}
	if stored == nil {
		return true, fmt.Errorf("%s: %w", r.door, ErrNoConfiguration)
	}

	// What is registered already needs a certificate that is trusted and a fresh path, even if nothing else can be written.
	due, readdressed := r.door.due(), stored.clone()
	address := r.server.ClientConfig(due.current, bundle)
	setPreviousPath(readdressed, due.previous)
	for _, each := range readdressed.addresses() {
		*each = address
	}

	wanted := readdressed.clone()
	if *wanted.hooks(), err = build(address); err == nil {
		err = r.update(ctx, *stored, wanted)
	}
	if err == nil || apierrors.IsConflict(err) {
		return wasEmpty, err
	}
	return wasEmpty, errors.Join(err, r.update(ctx, *stored, readdressed))
}

func (r *Registration[H]) update(ctx context.Context, stored, wanted configuration[H]) error {
	if stored.paths() == wanted.paths() && stored.sameHooks(wanted) {
		return nil
	}
	if err := r.kube.Update(ctx, wanted.Object); err != nil {
		return fmt.Errorf("updating %s: %w", r.door, err)
	}
	r.door.catchUp(ctx) // The previous path's time runs from now.
	zerolog.Ctx(ctx).Info().Stringer("configuration", r.door).Msg("updated the webhooks")
	return nil
}
