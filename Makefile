# `make help` lists the targets. docs/development.md explains the variables.

VERSION ?= $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' deploy/helm/ttlgc/Chart.yaml)
# The upgrade is tested from each of these released commits.
RELEASES := d772501 3cc7fbc
PREFIX  ?= $(HOME)/.local
DIST    ?= dist
# The krew manifest expects the archives here.
DOWNLOAD_URL    ?= https://github.com/ttlgc/ttlgc/releases/download/v$(VERSION:v%=%)
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64
DIST_PLATFORMS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# The tools are pinned. Point any of these variables at your own copy instead.
K8S   ?= 1.34.3
TOOLS := $(CURDIR)/.tools
K8S_BIN       ?= $(TOOLS)/kubernetes-$(K8S)/bin
ETCD          ?= $(TOOLS)/etcd-3.6.17/etcd
HELM          ?= $(TOOLS)/kubernetes-helm-4.2.0/bin/helm
PROMETHEUS    ?= $(TOOLS)/prometheus-2.34.0/bin/prometheus
WEED          ?= $(TOOLS)/seaweedfs-4.18/bin/weed
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-2.12.2/bin/golangci-lint
RUNC          ?= $(TOOLS)/runc-1.4.1/bin/runc
CNI_BIN       ?= $(TOOLS)/cni-plugins-1.3.0/lib/cni
CONTAINERD    ?= $(TOOLS)/containerd-1.6.20/usr/bin/containerd
BUSYBOX       ?= $(TOOLS)/busybox-1.35.0/bin/busybox
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
# On Linux without conda, or with a mirror, the tools are the projects' own releases. https://HOST/PATH is then TOOLS_MIRROR/HOST/PATH.
TOOLS_MIRROR  ?=
HOST_PLATFORM := $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
DOWNLOADS     := $(and $(filter linux/amd64 linux/arm64,$(HOST_PLATFORM)),$(or $(TOOLS_MIRROR),$(if $(CONDA),,yes)))
# The report's page is tested in this browser. If it is empty, the tests look for Chromium or Chrome on PATH.
CHROMIUM ?=

# Everything but the race build uses the same flags, so that it is compiled only once.
export GOFLAGS     := $(shell go env GOFLAGS) -trimpath
export CGO_ENABLED := 0
RACE    := CGO_ENABLED=1
STAMP   := -ldflags '-s -w -X main.version=$(VERSION)'
MODULES := . e2e deploy/generate deploy/release
CONTROL_PLANE := $(K8S_BIN)/kube-apiserver $(ETCD)
# The upgrade test gets those releases that this checkout's history has, unpacked and built.
RELEASED = $(foreach commit,$(RELEASES),$(shell git cat-file -e $(commit) 2>/dev/null && echo '$(TOOLS)/releases/$(commit)'))
E2E = E2E_K8S_BIN='$(abspath $(K8S_BIN))' E2E_ETCD='$(abspath $(ETCD))' E2E_WEED='$(abspath $(WEED))' \
	E2E_HELM='$(abspath $(HELM))' E2E_ROOT='$(CURDIR)' CHROMIUM='$(CHROMIUM)'
# The packages of end-to-end tests all run at once. Through files in SUITE they share one -parallel, and report what they skip.
SUBJECTS ?= $(filter-out node,$(sort $(notdir $(patsubst %/,%,$(dir $(wildcard e2e/*/*_test.go))))))
SUITE    := $(TOOLS)/suite
RELEASE = go -C deploy/release run . -source '$(CURDIR)' -version '$(VERSION)' -out '$(abspath $(DIST))'

.PHONY: build install demo picture test test-unit test-e2e test-node can-run-node fuzz soak soak-planted bench lint generate verify image dist clean help

build: ## build bin/ttlgc and bin/kubectl-ttl
	@test -e bin/ttlgc || echo 'Compiling ttlgc and its plugin. With an empty build cache, this takes about 2 minutes on 2 cores.'
	go build $(STAMP) -o bin/ ./cmd/...

install: build ## copy both programs to PREFIX/bin
	install -d '$(PREFIX)/bin'
	install bin/ttlgc bin/kubectl-ttl '$(PREFIX)/bin'
	ln -sf kubectl-ttl '$(PREFIX)/bin/kubectl_complete-ttl'

demo: $(CONTROL_PLANE) $(HELM) build ## watch ttlgc work on a private control plane; KEEP=1 stays up
	@test -e '$(TOOLS)/demo' || echo 'Compiling the demo.'
	@go -C e2e build -o '$(TOOLS)/demo' ./demo
	@$(E2E) E2E_BIN='$(CURDIR)/bin' exec '$(TOOLS)/demo' $(if $(filter-out 0,$(KEEP)),-keep) $(DEMOFLAGS)

picture: DEMOFLAGS = -picture docs/report.png
picture: demo ## take the README's picture of the report again, from the demo's cluster; needs Chromium

# `make lint` runs go vet, which would take minutes more on the race build.
test: verify test-unit test-e2e ## run every test but those on a real node, with the race detector

test-unit: ## run the tests that need no API server
	@test -e '$(TOOLS)/race' || echo 'Compiling with the race detector. With an empty build cache, this takes about 5 minutes on 2 cores.'
	$(RACE) go test -race -vet=off ./...

# The race detector watches the daemon, and the plugin while it waits, which is when it has goroutines of its own.
# On the plugin's other commands, and on the tests' proxy and servers, it would cost minutes.
test-e2e: $(CONTROL_PLANE) $(HELM) $(PROMETHEUS) $(WEED) $(RELEASED:%=%/bin/ttlgc) build ## run the tests on a real control plane; SUBJECTS and RUN=regexp pick some
	$(RACE) go build -race -o '$(TOOLS)/race/ttlgc' ./cmd/ttlgc
	$(RACE) go build -race -o '$(TOOLS)/race/kubectl-ttl.race' ./cmd/kubectl-ttl
	cp bin/kubectl-ttl '$(TOOLS)/race/'
	go -C e2e build -o '$(TOOLS)/' ./demo ./bench
	@echo 'Running the end-to-end tests. All of them take about 10 minutes on 2 cores, and print little until then.'
	@rm -rf '$(SUITE)' && mkdir -p '$(SUITE)' && touch '$(SUITE)/notes'
	$(E2E) E2E_BIN='$(TOOLS)/race' E2E_PROMETHEUS='$(abspath $(PROMETHEUS))' E2E_RELEASES='$(RELEASED)' \
		E2E_CRDS='$(abspath $(E2E_CRDS))' E2E_SUITE='$(SUITE)' \
		go -C e2e test -vet=off -count=1 -p $(words $(SUBJECTS)) -parallel 4 -timeout 30m -run '$(RUN)' $(SUBJECTS:%=./%) $(TESTFLAGS); \
		status=$$?; cat '$(SUITE)/notes'; exit $$status

# The cases mostly wait for the kubelet, so all of them run side by side.
test-node: can-run-node $(CONTROL_PLANE) $(HELM) $(RUNC) $(CNI_BIN)/ptp $(CONTAINERD) $(BUSYBOX) build ## as root, run the image and real Jobs under a real kubelet; RUN=regexp picks some
	@$(MAKE) --no-print-directory image DIST='$(TOOLS)/node' IMAGE_PLATFORMS="linux/$$(go env GOARCH)" IMAGE=
	@echo 'Running the tests on a real node. All of them take about 2 minutes on 2 cores, and print little until then.'
	$(E2E) E2E_BIN='$(CURDIR)/bin' E2E_IMAGE='$(TOOLS)/node/image' E2E_RUNC='$(abspath $(RUNC))' E2E_CNI_BIN='$(abspath $(CNI_BIN))' \
		E2E_CONTAINERD='$(abspath $(CONTAINERD))' E2E_BUSYBOX='$(abspath $(BUSYBOX))' \
		go -C e2e test -vet=off -count=1 -parallel 32 -timeout 15m -run '$(RUN)' ./node $(TESTFLAGS)

can-run-node:
	@reason=$$(e2e/node/can-run) || { echo "A real node cannot run here, since $$reason." >&2; exit 1; }

FUZZTIME ?= 1m
# `go test -fuzz` counts coverage in every dependency, and reading all those counters after each input makes it 50 to 150 times slower.
# So only the code under test is instrumented. Without -fuzzminimizetime, Go spends up to a minute on shrinking each new input.
FUZZ = -test.run '^$$' -test.fuzztime $(FUZZTIME) -test.fuzzminimizetime 100x -test.fuzzcachedir '$(TOOLS)/fuzz/corpus' -test.fuzz
fuzz: ## fuzz the TTL parser, the two decoders and the masking, each for FUZZTIME
	go test -c -gcflags=-d=libfuzzer -gcflags='github.com/go-json-experiment/...=-d=libfuzzer' -o '$(TOOLS)/fuzz/' \
		./gc/ttl ./informers ./gc/archive/mask
	cd gc/ttl && '$(TOOLS)/fuzz/ttl.test' $(FUZZ) FuzzParseTTL
	cd informers && '$(TOOLS)/fuzz/informers.test' $(FUZZ) FuzzProtobuf
	cd informers && '$(TOOLS)/fuzz/informers.test' $(FUZZ) FuzzJSON
	cd gc/archive/mask && '$(TOOLS)/fuzz/mask.test' $(FUZZ) FuzzText

OPERATIONS ?= 200000
SEED       ?= 1
SOAK = $(E2E) E2E_BIN='$(CURDIR)/bin' E2E_RELEASES='$(RELEASED)' go -C e2e test -count=1 -timeout 3h -parallel 1 -v ./soak -seed $(SEED)
soak: $(CONTROL_PLANE) $(RELEASED:%=%/bin/ttlgc) build ## change Jobs and settings under faults, and judge each deletion from etcd's log
	$(SOAK) -run '^TestSoak$$' -operations $(OPERATIONS)

soak-planted: $(CONTROL_PLANE) $(RELEASED:%=%/bin/ttlgc) build ## plant bugs in the daemon one at a time, and expect the soak to catch each
	$(SOAK) -run '^TestPlantedBugs$$/$(RUN)' -operations $(OPERATIONS) -plant

bench: $(CONTROL_PLANE) $(HELM) $(WEED) build ## measure ttlgc against Kubernetes' own controller; BENCH=-help lists the options
	@go -C e2e build -o '$(TOOLS)/bench' ./bench
	@$(E2E) E2E_BIN='$(CURDIR)/bin' exec '$(TOOLS)/bench' $(BENCH)

lint: $(GOLANGCI_LINT) ## run go vet and golangci-lint on every module
	set -e; for module in $(MODULES); do (cd $$module && go vet ./... && '$(abspath $(GOLANGCI_LINT))' run ./...); done

# $(call render,HELM_ARGUMENTS) prints manifests.
render = { echo '\# Rendered from deploy/helm/ttlgc by `make generate`. Do not edit.'; \
	KUBECONFIG=/dev/null '$(HELM)' template ttlgc deploy/helm/ttlgc --namespace ttlgc-system --kube-version 1.34.0 $(1); }
EVERYONE_READS := --set-json 'configReaders=[{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:authenticated"}]'
# $(call rendered,COMMAND) pipes each of the plain manifests to a command, with its path as the last argument.
rendered = $(call render,--set crds.enabled=false) | $(1) deploy/kustomize/ttlgc.yaml && \
	$(call render,--show-only templates/policies.yaml) | $(1) deploy/kustomize/components/policies/policies.yaml && \
	$(call render,--show-only templates/config-readers.yaml $(EVERYONE_READS)) | $(1) deploy/kustomize/components/config-readers/config-readers.yaml

generate: $(HELM) ## write the chart's dashboard, schema and list of kinds, and render the plain manifests from it
	@go -C deploy/generate run .
	@$(call rendered,cat >)

verify: $(HELM) ## fail if a generated file has drifted from its source
	@go -C deploy/generate run . -verify && $(call rendered,diff -u -) || { echo 'Run `make generate`.'; exit 1; }

image: ## build the OCI image into dist/image; IMAGE=registry/name also pushes it
	@$(RELEASE) -platforms '$(IMAGE_PLATFORMS)' -push '$(IMAGE)' image

dist: $(HELM) ## build the release archives, the packaged chart, a krew manifest and checksums into dist
	@$(RELEASE) -platforms '$(DIST_PLATFORMS)' -helm '$(abspath $(HELM))' -download-url '$(DOWNLOAD_URL)' archives

clean: ## remove what was built and downloaded
	rm -rf bin dist '$(TOOLS)'

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.* ## /\1\t/p' Makefile | expand -t 12

# $(call download,TOOL) puts a project's own release, of the rule's version, into .tools.
define download
@echo 'Downloading $(1) $* from $(if $(TOOLS_MIRROR),the mirror,its project) into .tools, once.'
@go -C e2e run ./download -tools '$(abspath $(TOOLS))' -tool $(1) -version $* -arch $(notdir $(HOST_PLATFORM)) -mirror '$(TOOLS_MIRROR)'
endef

# $(call install,TOOL,VARIABLE,PACKAGES) does the same from conda-forge. Without PACKAGES, the one package has the tool's name.
define install
@test -n '$(CONDA)' || { echo 'Install micromamba, mamba or conda to fetch $(1), or set $(2) to a copy that you have.' >&2; exit 1; }
@echo 'Fetching $(1) $* from conda-forge into .tools, once.'
'$(CONDA)' create --quiet --yes --prefix '$(TOOLS)/$(1)-$*' --override-channels --channel conda-forge $(addsuffix =$*,$(or $(3),$(1)))
endef

fetch = $(if $(DOWNLOADS),$(download),$(install))

$(TOOLS)/kubernetes-helm-%/bin/helm:
	$(call fetch,kubernetes-helm,HELM)

$(TOOLS)/kubernetes-%/bin/kube-apiserver:
	$(call fetch,kubernetes,K8S_BIN,kubernetes-server kubernetes-client)

$(TOOLS)/prometheus-%/bin/prometheus:
	$(call fetch,prometheus,PROMETHEUS)

$(TOOLS)/seaweedfs-%/bin/weed:
	$(call fetch,seaweedfs,WEED)

$(TOOLS)/golangci-lint-%/bin/golangci-lint:
	$(call fetch,golangci-lint,GOLANGCI_LINT)

$(TOOLS)/runc-%/bin/runc:
	$(call fetch,runc,RUNC)

$(TOOLS)/cni-plugins-%/lib/cni/ptp:
	$(call fetch,cni-plugins,CNI_BIN)

# $(call unpack,PACKAGE=VERSION,FOLDER) unpacks a Debian package, and installs nothing. apt keeps its lists in that folder meanwhile.
# A version ends in *, since Debian withdraws a build when it publishes a fix.
APT = apt-get -qq -o Dir::State::Lists="$$PWD/lists" -o Dir::Cache="$$PWD" -o APT::Sandbox::User=root
define unpack
@echo 'Fetching $(1) from Debian into .tools, once.'
mkdir -p '$(2)/apt/lists/partial' && cd '$(2)/apt' && $(APT) update && $(APT) download '$(1)' && dpkg-deb --extract *.deb ..
rm -rf '$(2)/apt'
endef

$(TOOLS)/containerd-%/usr/bin/containerd:
	$(call unpack,containerd=$**,$(TOOLS)/containerd-$*)

$(TOOLS)/busybox-%/bin/busybox:
	$(call unpack,busybox-static=1:$**,$(TOOLS)/busybox-$*)

$(TOOLS)/releases/%/bin/ttlgc:
	@echo 'Compiling the release $*, once, to test the upgrade from it.'
	mkdir -p '$(@D)'
	git archive $* | tar -x -C '$(@D)/..'
	go -C '$(@D)/..' build -buildvcs=false -o bin/ ./cmd/...

ifneq ($(DOWNLOADS),)
$(TOOLS)/etcd-%/etcd:
	$(call download,etcd)
else
# conda-forge's etcd is too old for streaming lists.
$(TOOLS)/etcd-%/etcd: e2e/etcd/go.mod
	@echo 'Compiling etcd, once. With an empty build cache, this takes about a minute on 2 cores.'
	go -C e2e/etcd build -o '$@' go.etcd.io/etcd/server/v3
endif
