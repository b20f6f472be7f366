# People and CI call the same targets. `make tools` installs what the others can use.

export PATH := $(PATH):$(CURDIR)/.tools/conda/bin:$(CURDIR)/.tools/lint/bin

.PHONY: build test test-cluster bench-cluster test-service lint tools prices bench open-webui real-model text-tools release

build:
	CGO_ENABLED=0 go build -o bin/toolgate ./cmd/proxy

test:
	go test -race -timeout 30m -skip '^TestCluster' ./...

# These two start a Kubernetes cluster, as root.
test-cluster:
	go mod download
	scripts/cluster with go test -race -count 1 -p 1 -parallel 6 -timeout 30m -run '^TestCluster' ./sandbox/kubernetes ./e2e

bench-cluster:
	go mod download
	scripts/cluster with go test -run '^$$' -bench Cluster -benchtime 10s ./sandbox/kubernetes

# Installs the .deb on an emulated host, as root.
test-service:
	scripts/try-service .tools/virtual-host

lint:
	go vet -tags sdk ./...
	golangci-lint run
	ruff check --no-cache --line-length 120 --extend-select B,I,UP .
	mypy --strict --cache-dir /dev/null sandbox/guest/*.py internal/packages/install.py
	mypy --strict --cache-dir /dev/null --ignore-missing-imports scripts/llama/to_gguf.py deploy/deb/trial/model.py
	mypy --strict --cache-dir /dev/null --python-executable .tools/prices/bin/python budgets/testdata/reference.py budgets/internal/pricetable/generate/feed.py

# Debian or Ubuntu, as root.
tools:
	scripts/install-tools

# Makes the table of prices anew, from the version of genai-prices that is pinned.
prices:
	scripts/install-prices
	go generate ./budgets/internal/pricetable

bench:
	go run ./cmd/bench

# Drives the real Open WebUI in Chromium. It needs `make tools`, and installs 1 GB more.
open-webui:
	scripts/install-open-webui
	OPEN_WEBUI=1 go test ./e2e -run RealOpenWebUI -timeout 20m -v

# Needs llama.cpp's server, and downloads a small model into your cache.
real-model:
	scripts/real-model

# Likewise, with a model of 3.4 GB that has no tool calling.
text-tools:
	scripts/real-model --tasks

# Needs goreleaser, and a tag.
release:
	goreleaser release --clean
