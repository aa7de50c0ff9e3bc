# Everything here needs only Go, make and git, unless its line in `make help` says more.
export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/handover-dev/handover/services/internal/service.Version=$(VERSION)
# Both modules of the workspace.
ALL := ./... ./test/...
# The first run also builds Kubernetes, etcd and NATS.
GO_TEST := go test -timeout 40m

.PHONY: help build demo test test-faults test-outages test-cluster test-retirement test-packaging test-rules soak soak-crashes fuzz bench bench-allocator bench-retirement lint generate check-generated image push dist linux

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/handover and bin/handover-sandbox
	go build -ldflags '$(LDFLAGS)' -o bin/ ./services/cmd/handover $(if $(filter linux,$(shell go env GOOS)),./test/cmd/handover-sandbox)

demo: linux build ## Shrink a live JetStream cluster in a sandbox, retire a busy node, and read every message back
	go build -o bin/ ./test/cmd/handover-demo
	@bin/handover-demo

# One after the other: on two cores, the sandboxes would starve the drivers' data systems.
test: linux ## Run the unit, simulation and end-to-end tests; with LONG=1 the long ones too
	$(GO_TEST) -p 3 $$(go list $(ALL) | grep -v /test/e2e)
	$(GO_TEST) $(if $(LONG),,-short) ./test/e2e

test-faults: linux ## Kill the services and NATS in the middle of real operations, and run the manual's commands
	go test -timeout 120m -count=1 -tags faults ./test/faults

test-outages: linux ## Run each kind of operation through each outage, and a crash at every write (a full disk takes root)
	go test -timeout 120m -count=1 -parallel 1 -tags faults ./test/outages $(TESTFLAGS)

test-cluster: linux ## Install the chart on real kubelets and test there (root, Debian, micromamba)
	test/cluster/run.sh $(TESTFLAGS)

test-retirement: linux ## Retire and drain six real nodes under load (root, Debian, micromamba)
	go test -timeout 60m -count=1 -tags realnodes ./test/retirement $(TESTFLAGS)

test-packaging: linux ## Test the compose file, the archive and go install (root, Debian, micromamba)
	$(GO_TEST) -count=1 -tags packaging ./test/packaging

test-rules: ## Take each safety rule out in turn, and see a test fail
	$(GO_TEST) -count=1 -tags faults ./test/rules

soak: ## Simulate SEEDS random scenarios, from FIRST_SEED on
	go test -count=1 -timeout 0 ./services/internal/simulation -run Random -seeds $(or $(SEEDS),1000) -first-seed $(or $(FIRST_SEED),1)

soak-crashes: ## Simulate a crash before and after every write of each kind of operation
	go test -count=1 -timeout 0 ./services/internal/simulation -run Crash -every-operation

fuzz: ## Fuzz each parser, or those that match FUZZ, for FUZZTIME (30s)
	@git grep -E '^func Fuzz\w*$(FUZZ)' -- '*_test.go' | sed -E 's,/[^/]*:func (\w+).*, \1,' | while read -r package target; do \
		echo "$$package $$target"; go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(or $(FUZZTIME),30s) ./$$package || exit; done

bench: linux ## Run the benchmarks, or those that match BENCH
	$(GO_TEST) -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 3x ./test/e2e $(TESTFLAGS)

bench-allocator: linux ## Measure allocation beside two baselines, with 3,000 servers (NODES=100)
	$(GO_TEST) -tags bench -run '^$$' -bench . -benchtime 1x ./test/allocbench -nodes $(or $(NODES),100)

bench-retirement: linux ## Measure retiring a real node beside kubectl drain (root, Debian, micromamba)
	$(GO_TEST) -tags realnodes -run '^$$' -bench . -benchtime 1x ./test/retirement

# A shared cache would replay another checkout's findings, under that checkout's paths.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: ## Run go vet and golangci-lint
	go vet -tags bench,faults,packaging,realnodes $(ALL)
	$(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2) run $(ALL)

generate: ## Regenerate the CRDs, the deep-copy functions, the gRPC code and the events' schemas
	cd tools/generate && GOWORK=off go build -o ../../bin/ tool
	bin/protogen internal/agones/*/*.proto
	bin/controller-gen object crd paths=./shared/api/v1alpha1 output:crd:dir=deploy/chart/crds
	bin/controller-gen object crd paths=./shared/api/openyurt/... output:crd:dir=deploy/chart/openyurt
	go run ./test/cmd/handover-schemas

check-generated: generate ## Fail if the generated files differ from the committed ones
	@test -z "$$(git status --porcelain -- events/schemas deploy/chart/crds deploy/chart/openyurt '*zz_generated*' '*.pb.go' | tee /dev/stderr)" || \
		{ echo 'These are stale: commit what `make generate` has written.' >&2; exit 1; }

image: ## Write the container image to dist/, with no Docker engine
	go run ./test/cmd/handover-image --version $(VERSION)

push: ## Push the image for amd64 and arm64 to REGISTRY
	$(if $(REGISTRY),,$(error name a registry, as in: make push REGISTRY=registry.example.com/team))
	go run ./test/cmd/handover-image push --registry $(REGISTRY) --version $(VERSION)

dist: ## Write archives for Linux and macOS, with checksums, to dist/
	go run ./test/cmd/handover-dist --version $(VERSION)

linux:
	@test "$$(uname -s)" = Linux || \
		{ echo 'The sandbox needs Linux. Here, run `docker compose up` for a playground: see docs/playground.md.' >&2; exit 1; }
