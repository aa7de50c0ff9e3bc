package service

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/handover-dev/handover/services/internal/bus"
)

// Register has a service register its metrics as [Run] does, and runs nothing of it.
func Register(s Service, nats bus.Options, cluster *rest.Config, metrics prometheus.Registerer) error {
	i, err := assemble(s, Options{}, nats, cluster, zerolog.Nop(), metrics)
	if err == nil {
		i.conn.Close()
	}
	return err
}
