# Two daemons on one Postgres, behind a proxy that terminates TLS. Put these three in deploy/.env:
# DOMAIN, POSTGRES_PASSWORD (letters and digits) and SCRUBJAY_OWNER_TOKEN (24 characters or more).
services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: scrubjay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username scrubjay
      interval: 5s

  scrubjay:
    build: { context: .., dockerfile: deploy/Dockerfile }
    restart: unless-stopped
    deploy: { replicas: 2 }
    stop_grace_period: 30s
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SCRUBJAY_DATABASE_URL: postgresql://scrubjay:${POSTGRES_PASSWORD:?}@postgres/scrubjay
      SCRUBJAY_OWNER_TOKEN: ${SCRUBJAY_OWNER_TOKEN:?}
      SCRUBJAY_ALLOWED_HOSTS: ${DOMAIN:?}
      SCRUBJAY_BEHIND_PROXY: "true"

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes: ["certificates:/data"]
    configs: [{ source: caddy, target: /etc/caddy/Caddyfile }]

configs:
  caddy:
    content: |
      ${DOMAIN:?} {
        reverse_proxy {
          dynamic a scrubjay 8766
          # A lent completion must be answered at the daemon that gave it out.
          lb_policy header Authorization
        }
      }

volumes:
  postgres:
  certificates:
