# From the repository's root: docker build -f docker/Dockerfile -t alsoviewed .
# The image holds no PostgreSQL, so give it DATABASE_URL.

FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/alsoviewed

FROM debian:trixie-slim
# For TLS to the database.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/alsoviewed /usr/local/bin/
COPY docker/healthcheck /usr/local/bin/
USER 65534:65534
ENV ALSOVIEWED_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s CMD ["healthcheck"]
ENTRYPOINT ["alsoviewed"]
CMD ["serve"]
