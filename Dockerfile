# Any image with Go 1.26 in /usr/local/go and CA certificates will do as the builder. It needs no shell.
ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM ${BUILDER} AS build
WORKDIR /empty
WORKDIR /src
COPY go.mod go.sum ./
RUN ["/usr/local/go/bin/go", "mod", "download"]
COPY . .
ARG TARGETOS
ARG TARGETARCH
# Left empty, the version is that in charts/jobsweep/Chart.yaml.
ARG VERSION=
ENV CGO_ENABLED=0 GOOS=${TARGETOS} GOARCH=${TARGETARCH}
ENV GOFLAGS="-trimpath -buildvcs=false '-ldflags=-s -w -X main.version=${VERSION}'"
RUN ["/usr/local/go/bin/go", "build", "-o", "/jobsweep", "."]

# The time zones are compiled into the binary. /tmp is scratch space for archiving large logs.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build /jobsweep /jobsweep
USER 65532:65532
ENTRYPOINT ["/jobsweep"]
