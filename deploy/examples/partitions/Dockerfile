# From the repository's root:
#
#   docker build -t handover-example-kv:dev -f deploy/examples/partitions/Dockerfile .

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 GOWORK=off go build -trimpath -o /bin/kv ./deploy/examples/partitions/kv

FROM scratch
COPY --from=build /bin/kv /bin/kv
ENV PATH=/bin
USER 65532:65532
