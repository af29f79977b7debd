VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= $(HOME)/.local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64
LINTER_VERSION := v2.15.0
LINTER ?= $(CURDIR)/.tools/golangci-lint
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/opledger/opledger/internal/cli.version=$(VERSION)"
# The race detector needs cgo, and so a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# The race detector would make this one take ten minutes, on paths that smaller tests share.
LARGE_TEST := TestOneBreakOfEachKindAmongTenThousandPayments

.PHONY: help build demo run test check openapi lint install dist simulate torture bench bench-scale bench-build clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/ledger and bin/projector
	$(BUILD) -o bin/ ./cmd/...

demo: build ## Play the failure windows against the sandbox, and check the charges
	bin/ledger demo

run: build ## Start the ledger, the sandbox with sample traffic, the projector and the console
	bin/ledger dev

test: ## Run the tests, with the race detector where cgo is available
	go test $(RACE) -timeout 30m -skip $(LARGE_TEST) ./...
	go test -run $(LARGE_TEST) ./internal/reports

check: ## Run the type checks
	go build ./...
	go vet ./...
	go mod tidy -diff
	go -C bench vet ./...
	go -C deploy/image vet ./...

openapi: ## Write the OpenAPI file from the table of verbs
	go test ./internal/api/httpapi -run TestTheOpenAPIFileIsCurrent -update

lint: $(LINTER) ## Run golangci-lint
	$(LINTER) run ./...
	cd bench && $(LINTER) run ./...
	cd deploy/image && $(LINTER) run ./...

$(CURDIR)/.tools/golangci-lint:
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

install: ## Install static binaries in PREFIX/bin (default ~/.local/bin)
	$(BUILD) -o $(DESTDIR)$(PREFIX)/bin/ ./cmd/...

dist: ## Pack static binaries for each of PLATFORMS, and container images, in dist/
	set -e; for platform in $(PLATFORMS); do \
		name=opledger-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o dist/$$name/ ./cmd/...; \
		cp -R README.md nats.conf examples/ledger.toml docs monitoring dist/$$name/; \
		mkdir -p dist/$$name/deploy; cp -R deploy/compose deploy/systemd dist/$$name/deploy/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		if [ $${platform%/*} = linux ]; then \
			go -C deploy/image run . -from "$(CURDIR)/dist/$$name" -arch $${platform#*/} -version $(VERSION) -out "$(CURDIR)/dist/$$name.image.tar"; \
		fi; \
	done

simulate: ## Simulate a million operations under faults; ARGS="-seed N" replays a failure
	go run ./test/simulation/simulate $(ARGS)

torture: ## Kill, freeze and partition a real cluster under load, and damage its disks (Linux)
	go run ./test/torture/run $(ARGS)

bench: bench-build ## Compare with a bare PostgreSQL table and with DBOS
	CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/opledger/opledger/streams.lossChecks=off" -o bin/ledger-unchecked ./cmd/ledger
	bin/bench $(ARGS)

bench-scale: bench-build ## Measure with five million payments in the archive
	bin/bench -scenarios scale $(ARGS)

bench-build: build
	go -C bench build -o ../bin/bench .

clean: ## Remove what was built
	rm -rf bin dist .tools
