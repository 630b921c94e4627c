# From the repository's root: docker build --file deploy/Dockerfile --tag quorate:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --path node --locked --root /out

FROM debian:bookworm-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/quorate quorate \
    && install --directory --owner quorate --group quorate --mode 700 /var/lib/quorate
COPY --from=build /out/bin/quorate /usr/local/bin/
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/quorate/
USER 10001:10001
WORKDIR /var/lib/quorate
VOLUME /var/lib/quorate
EXPOSE 7400/udp 7401/tcp
ENTRYPOINT ["quorate"]
CMD ["run", "--home", "/var/lib/quorate"]
