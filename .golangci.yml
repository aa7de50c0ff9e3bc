version: "2"
run:
  build-tags: [bench, faults, packaging, realnodes]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        events:
          files: ["**/events/**"]
          deny:
            - {pkg: k8s.io/, desc: programs that only request and follow must not pull in Kubernetes}
            - {pkg: sigs.k8s.io/, desc: programs that only request and follow must not pull in Kubernetes}
            - {pkg: github.com/handover-dev/handover/shared, desc: "imports run services -> shared -> events"}
            - {pkg: github.com/handover-dev/handover/services, desc: "imports run services -> shared -> events"}
        shared:
          files: ["${base-path}/shared/**"]
          deny:
            - {pkg: github.com/handover-dev/handover/services, desc: "imports run services -> shared -> events"}
        services-meet-on-the-bus:
          files: ["${base-path}/services/**", "!**/services/cmd/**", "!**/services/internal/simulation/**"]
          deny:
            - {pkg: github.com/handover-dev/handover/services/watcher$, desc: no service imports another}
            - {pkg: github.com/handover-dev/handover/services/allocator$, desc: no service imports another}
            - {pkg: github.com/handover-dev/handover/services/planner$, desc: no service imports another}
            - {pkg: github.com/handover-dev/handover/services/blacklist-syncer$, desc: no service imports another}
            - {pkg: github.com/handover-dev/handover/services/availability-tracker$, desc: no service imports another}
            - {pkg: github.com/handover-dev/handover/services/swap-coordinator$, desc: no service imports another}
            - {pkg: github.com/handover-dev/handover/services/node-converter$, desc: no service imports another}
        no-embedded-server:
          files: ["!$test", "!${base-path}/test/**", "!**/*test/**"]
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: nats-server belongs in tests and the sandbox}
formatters:
  enable: [gofmt, goimports]
