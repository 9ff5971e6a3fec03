# From the repository's root: docker build -f deploy/Dockerfile -t IMAGE .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=devel
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /ttlgc ./cmd/ttlgc

FROM scratch
COPY --from=build /ttlgc /ttlgc
USER 65532:65532
ENTRYPOINT ["/ttlgc"]
