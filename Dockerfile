# The same image as `make dist` packs with no daemon. docs/deployment.md explains its use.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN make install VERSION=$VERSION DESTDIR=/image PREFIX=/usr/local && \
    install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt && \
    install -d /image/etc/opledger /image/var/lib && \
    install -d -m 1777 /image/tmp && \
    install -d -m 0700 -o 65532 -g 65532 /image/var/lib/opledger

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
WORKDIR /var/lib/opledger
CMD ["ledger", "serve", "--config", "/etc/opledger/ledger.toml"]
