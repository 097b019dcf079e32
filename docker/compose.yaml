# Needs docker/.env with four secrets. docs/operations.md has the command that writes it.
name: alsoviewed

services:
  postgres:
    # A volume opens only with the major version that created it. See "Upgrades" in docs/operations.md.
    image: postgres:${POSTGRES_VERSION:-19}
    environment:
      # The image's default differs between major versions.
      PGDATA: /data
      POSTGRES_USER: alsoviewed
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?write docker/.env first}
    volumes:
      - postgres:/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, since a first start answers on the socket before it is done.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=alsoviewed"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  alsoviewed:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DATABASE_URL: postgres://alsoviewed:${POSTGRES_PASSWORD:?write docker/.env first}@postgres/alsoviewed
      ALSOVIEWED_ADMIN_KEY: ${ALSOVIEWED_ADMIN_KEY:?write docker/.env first}
      ALSOVIEWED_SECRET: ${ALSOVIEWED_SECRET:?write docker/.env first}
      ALSOVIEWED_CONFIG: /etc/alsoviewed.toml
      # A proxy on the host arrives from the network's gateway.
      ALSOVIEWED_TRUSTED_PROXIES: 172.30.57.1
    volumes:
      - ../config/alsoviewed.toml:/etc/alsoviewed.toml:ro
      # For uploads in progress.
      - /tmp
    ports:
      - 127.0.0.1:8080:8080
    read_only: true
    stop_grace_period: 20s
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.17.0
    volumes:
      - ../config/monitoring:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:13.4.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?write docker/.env first}
    configs:
      - { source: datasource, target: /etc/grafana/provisioning/datasources/prometheus.yaml }
      - { source: dashboards, target: /etc/grafana/provisioning/dashboards/alsoviewed.yaml }
    volumes:
      - ../config/monitoring/grafana-dashboard.json:/etc/grafana/dashboards/alsoviewed.json:ro
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped

configs:
  datasource:
    content: |
      apiVersion: 1
      datasources: [{ name: Prometheus, type: prometheus, access: proxy, url: "http://prometheus:9090", isDefault: true }]
  dashboards:
    content: |
      apiVersion: 1
      providers: [{ name: alsoviewed, options: { path: /etc/grafana/dashboards } }]

networks:
  default:
    ipam:
      config:
        - { subnet: 172.30.57.0/24, gateway: 172.30.57.1 }

volumes:
  postgres:
    name: ${POSTGRES_VOLUME:-alsoviewed_postgres}
  prometheus:
