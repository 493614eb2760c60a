FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin rillway

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin rillway \
    && install -d -o rillway -g rillway /var/lib/rillway
COPY --from=build /src/target/release/rillway /usr/local/bin/rillway
USER 10001:10001

# The server listens beyond loopback only with a password, so run the image with RILLWAY_PASSWORD set.
ENV RILLWAY_LISTEN=0.0.0.0:5433 RILLWAY_DATA_DIR=/var/lib/rillway
VOLUME /var/lib/rillway
EXPOSE 5433
ENTRYPOINT ["rillway"]
CMD ["serve"]
