# The whole system on one machine, for trials. docs/deployment.md says how to start it.
# Ports are published on loopback alone: neither MLLP nor this FHIR server asks who is calling.
name: codalta

x-codalta: &codalta
  image: codalta:0.1.0
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [.env]
  environment: &environment
    CODALTA_DATABASE_URL: postgresql://codalta@postgres/codalta
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    CODALTA_BROKER_URL: redis://redis:6379/0
    CODALTA_FHIR_URL: ${CODALTA_FHIR_URL:-http://fhir:8080/fhir}
    CODALTA_HL7_TARGET: ${CODALTA_HL7_TARGET:-}
    CODALTA_API_TOKEN: ${CODALTA_API_TOKEN:?set it in deploy/.env}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-worker: &worker
  <<: *codalta
  environment:
    <<: *environment
    CODALTA_METRICS_PORT: "9100"
    CODALTA_HEARTBEAT_FILE: /tmp/heartbeat
  stop_grace_period: 390s
  healthcheck:
    test: [CMD-SHELL, "find /tmp/heartbeat -mmin -2 | grep -q ."]
    start_period: 10m

services:
  listener:
    <<: *codalta
    build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
    command: [listen]
    ports: ["127.0.0.1:2575:2575", "127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 2m

  coding:
    <<: *worker
    command: [worker, --queue=coding]

  delivery:
    <<: *worker
    command: [worker, --queue=delivery]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: codalta
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./fhir-database.sql:/docker-entrypoint-initdb.d/fhir-database.sql:ro
    healthcheck:
      # Over TCP, which stays closed while the first start creates the databases.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=codalta]
      interval: 5s
      retries: 24

  redis:
    image: redis:7.2
    restart: unless-stopped
    # It carries only wake-ups, so it keeps nothing.
    command: [redis-server, --save, ""]

  fhir:
    image: hapiproject/hapi:v8.12.0-2
    restart: unless-stopped
    environment:
      SPRING_DATASOURCE_URL: jdbc:postgresql://postgres/fhir
      SPRING_DATASOURCE_USERNAME: codalta
      SPRING_DATASOURCE_PASSWORD: ${POSTGRES_PASSWORD}
      SPRING_DATASOURCE_DRIVER_CLASS_NAME: org.postgresql.Driver
      HIBERNATE_DIALECT: ca.uhn.fhir.jpa.model.dialect.HapiFhirPostgresDialect
      # By default any page that a browser on this machine shows could read and write it.
      HAPI_FHIR_CORS_ALLOWED_ORIGIN: http://127.0.0.1:8080,http://localhost:8080
      HAPI_FHIR_SUBSCRIPTION_RESTHOOK_ENABLED: "true"
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      postgres: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/codalta/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/codalta.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/codalta.yaml:ro
      - ../helm/codalta/dashboards:/etc/grafana/codalta:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  postgres:
  prometheus:
  grafana:
