# A Prometheus for one ledger. The rules rely on these two job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: opledger
    static_configs:
      - targets: ["127.0.0.1:8080"] # Every node's [http] listen.
  - job_name: opledger-projector
    static_configs:
      - targets: ["127.0.0.1:8081"] # [projector] listen.
