package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
)

type options struct {
	server                                            *url.URL
	nodeName, nodeIP, namespace, workingMode          string
	rootDir, cachePath                                string
	bindAddress, proxyAddress                         string
	servePort, proxyPort, securePort, multiplexerPort string
	nodePools, filters, dropsKubelet                  bool
}

// The real one's other flags are accepted, and do nothing.
const (
	idleFlags = `bootstrap-file disabled-resource-filters discovery-token-ca-cert-hash dummy-if-ip dummy-if-name gc-frequency
		heartbeat-failed-retry heartbeat-healthy-threshold heartbeat-interval-seconds heartbeat-timeout-seconds
		host-control-plane-address hub-cert-organizations join-token kubelet-health-grace-period lb-mode
		max-requests-in-flight min-request-timeout pool-scope-resources v vmodule`
	idleSwitches = `discovery-token-unsafe-skip-ca-verification enable-dummy-if enable-iptables enable-pool-service-topology profiling`
)

func parseFlags(args []string) (o options, err error) {
	flags := new(cobra.Command).Flags()
	servers := flags.String("server-addr", "", "the API servers, of which the first is used")
	pool := flags.String("nodepool-name", "", "the node's pool, which need not exist")
	bootstrap := flags.String("bootstrap-mode", "token", "only kubeletcertificate works")
	flags.StringVar(&o.nodeName, "node-name", "", "the node's name")
	flags.StringVar(&o.nodeIP, "node-ip", "", "the node's address")
	flags.StringVar(&o.namespace, "namespace", "kube-system", "where its ConfigMaps are")
	flags.StringVar(&o.workingMode, "working-mode", "edge", "edge or cloud")
	flags.StringVar(&o.rootDir, "root-dir", "/var/lib/yurthub", "where its certificate is kept")
	flags.StringVar(&o.cachePath, "disk-cache-path", "/etc/kubernetes/cache/", "where a cache would be")
	flags.StringVar(&o.bindAddress, "bind-address", "127.0.0.1", "for health and metrics")
	flags.StringVar(&o.proxyAddress, "bind-proxy-address", "127.0.0.1", "for the proxies")
	flags.StringVar(&o.servePort, "serve-port", "10267", "for health and metrics")
	flags.StringVar(&o.proxyPort, "proxy-port", "10261", "for the kubelet")
	flags.StringVar(&o.securePort, "proxy-secure-port", "10268", "for pods")
	flags.StringVar(&o.multiplexerPort, "multiplexer-port", "10269", "for other hubs")
	flags.BoolVar(&o.nodePools, "enable-node-pool", true, "wait until NodePools can be read")
	flags.BoolVar(&o.filters, "enable-resource-filter", true, "without it, NodePools are not read")
	flags.BoolVar(&o.dropsKubelet, "stand-in-drops-kubelet", false, "a fault that the real one has no flag for: seem well, but fail the kubelet's requests")
	for name := range strings.FieldsSeq(idleFlags) {
		flags.String(name, "", "ignored")
	}
	for name := range strings.FieldsSeq(idleSwitches) {
		flags.Bool(name, false, "ignored")
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	first, _, _ := strings.Cut(*servers, ",")
	o.server, err = url.Parse(first)
	switch {
	case err != nil || o.server.Host == "":
		return o, fmt.Errorf("server-addr %q is no URL", *servers)
	case o.nodeName == "":
		return o, errors.New("node name is empty")
	case *pool == "":
		return o, errors.New("node-pool-name is empty")
	case o.workingMode != "edge" && o.workingMode != "cloud":
		return o, fmt.Errorf("working mode %s is not supported", o.workingMode)
	case *bootstrap != "kubeletcertificate":
		return o, errors.New("the stand-in has only --bootstrap-mode=kubeletcertificate")
	case o.nodeIP != "":
		return o, nil
	}
	// This only asks for the route, and sends nothing.
	route, err := net.Dial("udp", o.server.Host)
	if err != nil {
		return o, fmt.Errorf("couldn't get the node ip: %w", err)
	}
	defer route.Close()
	o.nodeIP, _, err = net.SplitHostPort(route.LocalAddr().String())
	return o, err
}
