# docs/development.md describes the targets and their variables.
KUBERNETES ?= v1.37.2
ARCHES     ?= amd64 arm64
PREFIX     ?= /usr/local
PLATFORMS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
UNIT       ?= ./...
VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unreleased)

export SEALER_LAB_CACHE ?= $(HOME)/.cache/sealer-lab
# One set of flags lets the product, the linters, the lab and the end-to-end tests share compiled packages.
# Every program is stripped, so no debugging data is made.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false -gcflags=all=-dwarf=false
# Cached findings name files by absolute path, and -trimpath would have another checkout take them for its own.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

MODULE  := github.com/sealer-seed/sealer
LDFLAGS := -s -w -X $(MODULE)/packaging/release.version=$(VERSION)
AGENTS  := cmd/sealer-seed/internal/agents/binaries
LABMIRROR := go run ./test/lab/cmd/labmirror

GOLANGCI_VERSION    := 2.12.2
COSIGN_VERSION      := 3.0.4
NFPM_VERSION        := v2.48.0
PROTOC_GO_VERSION   := v1.36.12
PROTOC_GRPC_VERSION := v1.6.2
GOLANGCI    := $(SEALER_LAB_CACHE)/golangci-lint-$(GOLANGCI_VERSION)
COSIGN      := $(SEALER_LAB_CACHE)/cosign-$(COSIGN_VERSION)
NFPM        := $(SEALER_LAB_CACHE)/nfpm-$(NFPM_VERSION)
PROTOC_GO   := $(SEALER_LAB_CACHE)/protoc-gen-go-$(PROTOC_GO_VERSION)
PROTOC_GRPC := $(SEALER_LAB_CACHE)/protoc-gen-go-grpc-$(PROTOC_GRPC_VERSION)

# RUN and FOCUS reach the shell through the environment and unexpanded, so a regex keeps its $, | and quotes.
unexport RUN FOCUS
export SEALER_TEST_FOCUS := $(value FOCUS)
export SEALER_TEST_RUN := $(value RUN)
export SEALER_TEST_COSIGN := $(COSIGN)/bin/cosign

.PHONY: build install dist agents image materials demo unit compile-unit simulation lint cross e2e chaos conformance bench test generate machine lab lab-down
# The compiler takes a quarter less time when it collects its garbage less often.
agents lint compile-unit: export GOGC ?= 300
# Go uses every core already, and the order of prerequisites matters.
.NOTPARALLEL:

build: agents
	go build -tags embedagents -ldflags '$(LDFLAGS)' -o bin/ ./cmd/sealer-seed

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/sealer-seed '$(DESTDIR)$(PREFIX)/bin/sealer-seed'

dist: agents $(NFPM)/nfpm
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' NFPM='$(NFPM)/nfpm' packaging/dist/dist.sh $(PLATFORMS)

# gRPC's tracing uses templates, which would keep the linker from dropping any unused method.
# go build leaves an unchanged binary as it is, so it is compressed only when it changes.
agents:
	@set -e; for arch in $(ARCHES); do \
		agent=bin/sealer-agent-linux-$$arch; packed=$(AGENTS)/sealer-agent-linux-$$arch.gz; \
		echo "go build $$agent"; \
		GOOS=linux GOARCH=$$arch go build -tags grpcnotrace -ldflags '$(LDFLAGS)' -o $$agent ./cmd/sealer-agent; \
		id=$$(go tool buildid $$agent); \
		if [ ! -f $$packed ] || [ "$$id" != "$$(cat $$agent.id 2>/dev/null)" ]; then \
			gzip -nc $$agent >$$agent.gz; mv $$agent.gz $$packed; echo "$$id" >$$agent.id; \
		fi; \
	done

image: build
	$(LABMIRROR) -kubernetes $(KUBERNETES) -- bin/sealer-seed build

# The lab has no network, so the other releases that its tests install are gathered first.
materials:
	for version in v1.33.4 v1.34.3; do $(LABMIRROR) -kubernetes $$version -- true || exit; done
	go run ./test/lab/cmd/labreleased

demo: build
	@test/scripts/demo.sh

test:
	@test/scripts/test.sh

machine:
	@test/scripts/machine.sh

lint: $(GOLANGCI)/bin/golangci-lint
	GOOS=linux $< run --allow-serial-runners ./...
	GOOS=linux go vet -tags e2e ./...

# lint vets the code. Under the race detector's flags, vet would analyse every dependency again.
unit:
	CGO_ENABLED=1 go test -race -vet=off $(UNIT)

# Compiles all that unit needs, and runs nothing.
compile-unit:
	CGO_ENABLED=1 go list -race -test -deps -export $(UNIT) >/dev/null

# Under the race detector, unit runs only a few of the schedules, and kills each step at only some instants.
# Without -count, go test logs every file that they open, 2 GB in all, and takes minutes to make a cache key of that.
simulation:
	go test -count=1 -vet=off -timeout 90m ./agent/internal/simulation ./agent/internal/steps

cross:
	go run ./test/cross darwin/arm64 ./cmd/sealer-seed
	go run ./test/cross windows/amd64 ./cmd/sealer-seed
	go run ./test/cross linux/arm64 ./cmd/sealer-agent

e2e: machine image materials lab
	test/scripts/test-in-lab.sh e2e 70m "$$SEALER_TEST_RUN" ./test/e2e/... ./test/lab/... \
		./agent/nodeservices/internal/netpol ./agent/nodeservices/internal/announce

chaos: machine image materials lab $(SEALER_TEST_COSIGN)
	$(MAKE) dist PLATFORMS=linux/amd64
	for kind in amd64 arm64 workstation; do bin/lab machines $$kind || exit; done
	$(LABMIRROR) -arch arm64 -kubernetes $(KUBERNETES) -- true
	$(LABMIRROR) -addons -s3 -kubernetes $(KUBERNETES) -- true
	for version in v1.20.3 v1.34.0 v1.36.8; do $(LABMIRROR) -kubernetes $$version -- true || exit; done
	bin/lab up current
	$(if $(SEED),SEALER_CHAOS_SEED='$(SEED)' )test/scripts/test-in-lab.sh 'e2e chaos' 300m "$$SEALER_TEST_RUN" ./test/e2e/... ./test/lab/...

conformance: machine image lab
	$(LABMIRROR) -conformance -kubernetes $(KUBERNETES) -- true
	test/scripts/test-in-lab.sh 'e2e conformance' 240m '^TestConformance$$' ./test/e2e

bench: machine image lab
	test/scripts/test-in-lab.sh 'e2e bench' 90m "$${SEALER_TEST_RUN:-^TestBench}" ./test/e2e ./coordinator ./agent/nodeservices/internal/netpol

lab:
	go build -o bin/ ./test/lab/cmd/...
	bin/lab up

lab-down:
	go run ./test/lab/cmd/lab down

generate: $(PROTOC_GO)/protoc-gen-go $(PROTOC_GRPC)/protoc-gen-go-grpc
	@command -v protoc >/dev/null || { echo "make generate needs protoc; Debian has it in protobuf-compiler" >&2; exit 1; }
	protoc $(addprefix --plugin=,$^) --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. \
		transport/api/api.proto transport/swarm/internal/swarmpb/*.proto
	go test ./cmd/sealer-seed/internal/cli -run TestTheReferencesAreCurrent -update

$(GOLANGCI)/bin/golangci-lint:
	rm -rf $(GOLANGCI)
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix $(GOLANGCI) golangci-lint==$(GOLANGCI_VERSION)
else
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)
endif

$(SEALER_TEST_COSIGN):
	rm -rf $(COSIGN)
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix $(COSIGN) cosign==$(COSIGN_VERSION)

$(NFPM)/nfpm:
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

$(PROTOC_GO)/protoc-gen-go:
	GOBIN=$(@D) go install google.golang.org/protobuf/cmd/protoc-gen-go@$(PROTOC_GO_VERSION)

$(PROTOC_GRPC)/protoc-gen-go-grpc:
	GOBIN=$(@D) go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@$(PROTOC_GRPC_VERSION)
