# UNTESTED: this image has never been built. From the repository's root:
#   docker build -f deploy/Dockerfile -t braid .
#   docker run -p 127.0.0.1:7420:7420 -v "$PWD:/workspace" -v braid:/home/braid braid
# Docker's default profile forbids the sandbox's namespaces, so every command asks first.

FROM rust:1.96-bookworm AS build
WORKDIR /src
COPY . .
RUN make build

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home braid
COPY --from=build /src/target/release/braid /usr/local/bin/braid
USER braid
WORKDIR /workspace
EXPOSE 7420
ENTRYPOINT ["tini", "--", "braid"]
CMD ["serve", "--host", "0.0.0.0", "--no-open", "--auto-resume"]
