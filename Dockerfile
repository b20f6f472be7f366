# Two images:
#   docker build -t toolgate .                            the proxy
#   docker build -t toolgate-sandbox --target sandbox .   a sandbox with the usual data tools

# Any image with Go will do for the first, and any Debian for the second. The
# third is what the proxy runs on: it needs nothing, unless you add MCP servers
# that are started as commands.
ARG GO_IMAGE=golang:1.26
ARG SANDBOX_BASE=debian:trixie-slim
ARG PROXY_BASE=scratch

FROM ${SANDBOX_BASE} AS sandbox
ARG PACKAGES="ca-certificates curl file git jq procps python3 python3-pip python3-venv sqlite3 unzip"
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${PACKAGES} \
 && rm -rf /var/lib/apt/lists/* \
 && echo 'sandbox:x:1000:1000::/tmp:/bin/sh' >>/etc/passwd \
 && echo 'sandbox:x:1000:' >>/etc/group
# The same as `toolgate sandbox install` gives, and any PYTHON_PACKAGES beside.
ARG PYTHON_PACKAGES=""
COPY internal/packages/install.py /tmp/
RUN if command -v python3; then python3 /tmp/install.py /opt/toolgate --usual ${PYTHON_PACKAGES}; fi && rm -rf /tmp/*
ENV PATH=/opt/toolgate/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 1000:1000

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go generate ./sandbox/internal/guestbin \
 && CGO_ENABLED=0 go build -trimpath -tags embedguest -ldflags "-s -w -X main.release=${VERSION}" \
      -o /out/usr/local/bin/toolgate ./cmd/proxy \
 && install -D -m 644 -t /out/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /out/tmp \
 && install -d -m 700 /state/toolgate

FROM ${PROXY_BASE} AS proxy
COPY --from=build /out/ /
COPY --from=build --chown=65532:65532 /state/ /var/lib/
ENV TOOLGATE_DATA_DIR=/var/lib/toolgate \
    TOOLGATE_LISTEN=0.0.0.0:8686 \
    TOOLGATE_ADMIN__LISTEN=0.0.0.0:8687
USER 65532:65532
VOLUME /var/lib/toolgate
EXPOSE 8686 8687
HEALTHCHECK --interval=10s --start-period=2m CMD ["toolgate", "health"]
ENTRYPOINT ["toolgate"]
