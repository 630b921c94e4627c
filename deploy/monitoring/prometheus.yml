# Scrapes the four nodes of `quorate devnet`. For another network, change the targets.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The rule QuorateNodeDown goes by this name.
  - job_name: quorate
    static_configs:
      - targets: ["127.0.0.1:7401", "127.0.0.1:7403", "127.0.0.1:7405", "127.0.0.1:7407"]
    # For nodes with TLS and tokens:
    # scheme: https
    # tls_config: {ca_file: ca.pem}
    # authorization: {credentials_file: prometheus.token}
