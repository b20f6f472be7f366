global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: toolgate
    # Every replica must be scraped by itself, never through a load balancer.
    # Compose answers this name with the address of each.
    dns_sd_configs:
      - names: [toolgate]
        type: A
        port: 8687
        refresh_interval: 15s
