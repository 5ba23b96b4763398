# BUNDLE=$PWD/exports/NAME docker compose -f serving/monitoring/compose.yaml up
# For a GPU, set RUNTIME=gpu and add `gpus: all` to the tagmend service.
name: tagmend
services:
  tagmend:
    build:
      context: ../..
      dockerfile: Dockerfile.serve
      args: {RUNTIME: "${RUNTIME:-cpu}"}
    environment: {TAGMEND_API_KEY: "${TAGMEND_API_KEY:-}"}
    volumes: ["${BUNDLE:?set BUNDLE to the absolute path of a bundle}:/models/default:ro"]
    ports: ["127.0.0.1:3000:3000"]
    stop_grace_period: 70s
    restart: unless-stopped
  prometheus:
    image: prom/prometheus:v2.53.4
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]
  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tagmend.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/tagmend.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/tagmend.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/tagmend.json:ro
    ports: ["127.0.0.1:3001:3000"]
