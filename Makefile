# make build | image | demo | unit | lint | e2e | test | bench | generate | lab-down
KUBERNETES ?= v1.34.3
ARCHES     ?= amd64 arm64
VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unreleased)

export SEALER_LAB_CACHE ?= $(HOME)/.cache/sealer-lab
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

MODULE  := github.com/sealer-seed/sealer
LDFLAGS := -s -w -X $(MODULE)/packaging/release.version=$(VERSION)
AGENTS  := cmd/sealer-seed/internal/agents/binaries

.PHONY: build agents image demo unit lint cross e2e test bench generate lab lab-down

build: agents
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/sealer-seed

# go build leaves an unchanged binary as it is, so it is compressed only when it changes.
agents:
	@set -e; for arch in $(ARCHES); do \
		agent=bin/sealer-agent-linux-$$arch; packed=$(AGENTS)/sealer-agent-linux-$$arch.gz; \
		echo "go build $$agent"; \
		GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o $$agent ./cmd/sealer-agent; \
		id=$$(go tool buildid $$agent); \
		if [ ! -f $$packed ] || [ "$$id" != "$$(cat $$agent.id 2>/dev/null)" ]; then \
			gzip -nc $$agent >$$agent.gz; mv $$agent.gz $$packed; echo "$$id" >$$agent.id; \
		fi; \
	done

lab:
	go build -o bin/ ./test/lab/cmd/...
	bin/lab up

lab-down:
	go run ./test/lab/cmd/lab down

image: build
	go run ./test/lab/cmd/labmirror -kubernetes $(KUBERNETES) -- bin/sealer-seed build
