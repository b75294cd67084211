# The image is built with these too, so one build cache serves everything.
export CGO_ENABLED = 0
export GOFLAGS = -trimpath -buildvcs=false

# The Kubernetes versions that e2e installs. With KUBE_BIN set, it runs once, on the programs in that folder.
KUBERNETES ?= $(if $(KUBE_BIN),own,1.24.3 1.34.3)
FUZZTIME ?= 30s

.PHONY: build test e2e e2e-node bench fuzz lint

build:
	go build -o jobsweep .

test:
	go test ./...

e2e:
	set -e; for version in $(KUBERNETES); do \
		E2E_KUBERNETES=$$version go test -tags e2e -count=1 -parallel 6 -timeout 20m $(ARGS) ./e2e; \
	done

# Boots a real kubelet in QEMU. Emulation is slow, so .ci/run leaves this out.
e2e-node:
	go test -tags e2e -count=1 -parallel 8 -timeout 60m $(ARGS) ./e2e/node

bench:
	go run ./e2e/bench $(ARGS)

fuzz:
	go test -run '^$$' -fuzz '^FuzzParseAge$$' -fuzztime $(FUZZTIME) ./policy
	go test -run '^$$' -fuzz '^FuzzParse$$' -fuzztime $(FUZZTIME) ./policy
	go test -run '^$$' -fuzz '^FuzzRead$$' -fuzztime $(FUZZTIME) ./cleanup/internal/dump

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags e2e ./...
	golangci-lint run
