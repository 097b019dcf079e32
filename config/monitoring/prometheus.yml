global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard expect this job name. List every replica, and every
  # separate worker, whose usual port is 9180.
  - job_name: alsoviewed
    static_configs:
      - targets: ["alsoviewed:8080"]
