# One set of flags serves the demo, the tests and the linter, so that all share one build cache.
# Without inlining and debug data, the first build takes a third less time.
export CGO_ENABLED := 0
export GOGC := 400
export GOFLAGS := '-gcflags=all=-l -dwarf=false' '-ldflags=-s -w' -trimpath -buildvcs=false

# Only `make test-karpenter` downloads, checks and builds Karpenter.
KARPENTER := test/karpenter/kwok/
MODULES := $(filter-out $(KARPENTER),$(dir $(wildcard go.mod */go.mod */*/go.mod test/*/*/go.mod)))
STAMP := -ldflags='-s -w -X main.stampedVersion=$(or $(VERSION),$(shell scripts/version))'
# What users point at a cluster, and what the benchmarks measure.
RELEASE := GOFLAGS='-trimpath -buildvcs=false' go
# `make lint` runs go vet, so go test need not run it again.
GO_TEST := SPOTCHAOS_TEST_BUILT=1 go test -vet=off -count=1 -timeout 30m

# A build tag puts a test file in a suite. $(call suite,TAG,N) tests the packages that have such files, N at a time.
# The slowest are in test/, and so start first.
packages_of = $(shell grep -rlw --include='*_test.go' '^//go:build .*$(1)' . | xargs -n 1 dirname | sort -ur)
suite = echo $(call packages_of,$(1)) | xargs -n 1 -P $(2) sh -c 'cd $$0 && $(GO_TEST) -tags $(1) .'
ALL_TAGS := sandbox,long,integration,lab,karpenter,bench,drill,traces

.PHONY: build install download demo test test-quick test-sandbox test-long test-integration test-lab test-karpenter test-verdicts test-scheduler test-fix-fits test-forecast image lint generate test-install test-faults test-race fuzz bench release

# A first build is slow. Each package that imports client-go's informers compiles about 2,300 methods of
# cache.DeletedObject again. Avoiding that would need a changed client-go, with which `go install` would not work.
build:
	@echo "Building bin/spotchaos, and bin/spotchaos-sandbox with etcd and the Kubernetes control plane in it."
	@echo "On two cores that takes 5 to 10 minutes the first time, and seconds after that."
	@scripts/build $(STAMP)

install:
	$(RELEASE) install $(STAMP) ./cmd/spotchaos
	$(RELEASE) -C sandbox install -ldflags='-s -w' ./cmd/spotchaos-sandbox

# Fetches the libraries of every module, which saves later steps the wait.
download:
	@for module in $(MODULES); do go -C $$module list -deps -test -tags $(ALL_TAGS) ./... >/dev/null || exit 1; done

demo: build
	@bin/spotchaos demo

test: build test-quick test-sandbox

test-quick:
	for module in $(MODULES); do (cd $$module && $(GO_TEST) ./...) || exit 1; done

test-sandbox: build
	@echo "Testing the built program against the sandbox: 4 to 5 minutes on two cores."
	@$(call suite,sandbox,2)

# One package at a time: their verdicts depend on a control plane that answers promptly.
test-long: build
	@$(call suite,long,1)

# Needs Chromium, kubectl, Helm, Prometheus and its Pushgateway, which .ci/run installs.
test-integration: build
	@$(call suite,integration,2)

# The tests and the program that they run, both with the race detector. Needs a C compiler.
test-race: build
	CGO_ENABLED=1 go build -race $(STAMP) -o bin/ ./cmd/spotchaos
	CGO_ENABLED=1 GORACE=halt_on_error=1 $(GO_TEST) -race -p 1 -tags sandbox,long $(or $(PACKAGES),./...)

# Unless it is bounded, shrinking the first new input takes a minute, and so the whole of FUZZTIME.
FUZZTIME ?= 30s
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test $$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit 1; \
	done

# The same drills 20 times each, which must give the same verdict each time.
test-verdicts: build
	$(GO_TEST) -tags sandbox ./test/e2e -run TestTheSameDrillGivesTheSameVerdict -drills 20

# capacity against the real scheduler, on 500 random clusters.
test-scheduler: build
	$(GO_TEST) -tags long ./internal/migrate/capacity -v -run TestAgainstTheRealScheduler -clusters 500

# fix against the real scheduler, on 300 random repositories and clusters.
test-fix-fits: build
	$(GO_TEST) -tags long ./internal/migrate/capacity -v -run TestNoFixCostsAPodItsNode -parallel 5 -repositories 300 $(FIX_FITS)

# forecast against public spot traces. docs/reference/forecast.md says where they are.
test-forecast: build
	$(GO_TEST) -tags traces -v ./internal/migrate/forecast -run 'FirstHalf|Replayed' -traces '$(abspath $(TRACES))'

# Real kubelets; needs Linux and root. See docs/internals/testing.md.
test-lab: build
	test/lab/suite

# Karpenter's real controllers, against the sandbox.
test-karpenter: build
	go -C $(KARPENTER) vet .
	go -C $(KARPENTER) build -o $(CURDIR)/bin/karpenter .
	$(GO_TEST) -tags karpenter -v -parallel 2 ./test/karpenter

# The non-root image, without Docker. PUSH=true also pushes it.
IMAGE ?= spotchaos:0.2.0
ARCHES ?= amd64 arm64
image:
	for arch in $(ARCHES); do \
		GOFLAGS= GOOS=linux GOARCH=$$arch go build -trimpath $(STAMP) -o dist/linux-$$arch/ ./cmd/spotchaos || exit 1; \
	done
	go -C deploy/image run . -tag $(IMAGE) -push=$(or $(PUSH),false) -out $(CURDIR)/dist/spotchaos-image.tar $(ARCHES:%=$(CURDIR)/dist/linux-%/spotchaos)

# Every fault at every write, where `make test-long` takes a sample. See docs/internals/testing.md.
test-faults: build
	cd test/faults && $(GO_TEST) -tags long -v -run TestFaultAtEachWrite -all-faults

# Prints the table of docs/internals/benchmarks.md. What is measured is built as a release is.
KUBECTL ?= kubectl
REHEARSE ?= examples/k8s
bench: build
	$(RELEASE) build $(STAMP) -o dist/bench/ ./cmd/spotchaos ./test/bench/informers
	GOFLAGS= GOBIN=$(CURDIR)/dist/bench go install github.com/tsenart/vegeta/v12@v12.13.0
	cd test/bench && $(GO_TEST) -timeout 90m -tags bench -run 'TestBench/($(ROWS))' -kubectl '$(KUBECTL)' \
		-rehearse '$(abspath $(REHEARSE))' -kubeconfig '$(abspath $(DRAIN_KUBECONFIG))'

# Archives, checksums and a krew manifest in dist/. scripts/release lists its settings.
release:
	scripts/release

# Both ways to install, each as far as the demo.
test-install: build
	FAST=1 test/install/archive
	test/install/go-install

# The linter's cache holds paths, so one that another checkout has filled reports that checkout's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	go build ./... && go -C sandbox build ./...
	for module in $(MODULES); do (cd $$module && go vet -tags $(ALL_TAGS) ./... && \
		golangci-lint run --config $(CURDIR)/.golangci.yml ./...) || exit 1; done

generate:
	go test ./internal/method -update
	go test ./scenarios ./internal/analysis/rule ./cmd/spotchaos -update
	deploy/generate.sh
