# promtool test rules alerts.test.yml
# In each case, the series labelled "bad" must fire its alert and the others must not.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="alsoviewed", instance="bad"}', values: '0x60' }
      - { series: 'up{job="alsoviewed", instance="restarted"}', values: '1x58 0 0' }
      - { series: 'alsoviewed_database_up{instance="bad"}', values: '0x60' }
      - { series: 'alsoviewed_database_up{instance="good"}', values: '1x60' }
      - { series: 'alsoviewed_http_requests_total{route="bad", status="503"}', values: '0+10x60' }
      - { series: 'alsoviewed_http_requests_total{route="bad", status="200"}', values: '0+90x60' }
      - { series: 'alsoviewed_http_requests_total{route="good", status="503"}', values: '0+1x60' }
      - { series: 'alsoviewed_http_requests_total{route="good", status="200"}', values: '0+99x60' }
      - { series: 'alsoviewed_backlog_messages{catalog="bad"}', values: '0+50x60' }
      - { series: 'alsoviewed_backlog_messages{catalog="busy"}', values: '500x60' }
      - { series: 'alsoviewed_pass_pending{catalog="bad"}', values: '1x60' }
      - { series: 'alsoviewed_pass_age_seconds{catalog="bad"}', values: '0+60x60' }
      - { series: 'alsoviewed_pass_duration_seconds{catalog="bad"}', values: '2x60' }
      - { series: 'alsoviewed_pass_pending{catalog="quiet"}', values: '0x60' }
      - { series: 'alsoviewed_pass_age_seconds{catalog="quiet"}', values: '0+60x60' }
      - { series: 'alsoviewed_pass_duration_seconds{catalog="quiet"}', values: '2x60' }
      - { series: 'alsoviewed_pass_pending{catalog="busy"}', values: '1x60' }
      - { series: 'alsoviewed_pass_age_seconds{catalog="busy"}', values: '30x60' }
      - { series: 'alsoviewed_pass_duration_seconds{catalog="busy"}', values: '2x60' }
      - { series: 'alsoviewed_views_ignored_total{catalog="bad", reason="untrusted_proxy"}', values: '0+10x60' }
      - { series: 'alsoviewed_views_accepted_total{catalog="bad", source="page"}', values: '0x60' }
      - { series: 'alsoviewed_views_ignored_total{catalog="crawled", reason="robot"}', values: '0+100x60' }
      - { series: 'alsoviewed_views_accepted_total{catalog="crawled", source="page"}', values: '0+1x60' }
      - { series: 'alsoviewed_job_failures{catalog="bad", job_name="pass"}', values: '0+1x60' }
      - { series: 'alsoviewed_job_failures{catalog="healed", job_name="pass"}', values: '1x55 0x5' }
      - { series: 'alsoviewed_warning{catalog="bad", kind="retention_notice"}', values: '1x60' }
      - { series: 'alsoviewed_warning{catalog="restarted", kind="settings_disagree"}', values: '0x56 1x4' }
    alert_rule_test:
      - eval_time: 60m
        alertname: AlsoviewedDown
        exp_alerts:
          - exp_labels: { severity: critical, job: alsoviewed, instance: bad }
            exp_annotations: { summary: A replica does not answer. }
      - eval_time: 60m
        alertname: AlsoviewedDatabaseAway
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad }
            exp_annotations: { summary: A replica serves lists from memory and refuses views. }
      - eval_time: 60m
        alertname: AlsoviewedErrors
        exp_alerts:
          - exp_labels: { severity: warning, route: bad }
            exp_annotations: { summary: Over 5% of a route's requests fail. }
      - eval_time: 60m
        alertname: AlsoviewedBacklogGrowing
        exp_alerts:
          - exp_labels: { severity: warning, catalog: bad }
            exp_annotations: { summary: "No worker is running, or it cannot keep up." }
      - eval_time: 60m
        alertname: AlsoviewedPassStale
        exp_alerts:
          - exp_labels: { severity: warning, catalog: bad }
            exp_annotations: { summary: Changes are waiting and no pass has taken them. }
      - eval_time: 60m
        alertname: AlsoviewedViewsMisdirected
        exp_alerts:
          - exp_labels: { severity: warning, catalog: bad }
            exp_annotations: { summary: Most page views are refused. Check origins and trusted_proxies. }
      - eval_time: 60m
        alertname: AlsoviewedJobFailing
        exp_alerts:
          - exp_labels: { severity: warning, catalog: bad, job_name: pass }
            exp_annotations: { summary: A background job keeps failing. The dashboard names the cause. }
      - eval_time: 60m
        alertname: AlsoviewedWarning
        exp_alerts:
          - exp_labels: { severity: warning, catalog: bad, kind: retention_notice }
            exp_annotations: { summary: The dashboard shows a warning about the service. }

  - interval: 1m
    input_series:
      - { series: 'alsoviewed_harvest_failures{catalog="bad"}', values: '1x420' }
      - { series: 'alsoviewed_harvest_failures{catalog="down_for_an_hour"}', values: '0x360 1x60' }
    alert_rule_test:
      - eval_time: 7h
        alertname: AlsoviewedHarvestFailing
        exp_alerts:
          - exp_labels: { severity: warning, catalog: bad }
            exp_annotations: { summary: Harvesting keeps failing. The dashboard names the cause. }
