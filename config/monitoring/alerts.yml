groups:
  - name: alsoviewed
    rules:
      - alert: AlsoviewedDown
        expr: up{job="alsoviewed"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: A replica does not answer. }

      - alert: AlsoviewedDatabaseAway
        expr: alsoviewed_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: A replica serves lists from memory and refuses views. }

      - alert: AlsoviewedErrors
        expr: |
          sum by (route) (rate(alsoviewed_http_requests_total{status=~"5.."}[5m]))
            / sum by (route) (rate(alsoviewed_http_requests_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Over 5% of a route's requests fail. }

      - alert: AlsoviewedBacklogGrowing
        expr: max by (catalog) (min_over_time(alsoviewed_backlog_messages[10m]) > 0 and delta(alsoviewed_backlog_messages[10m]) > 100)
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "No worker is running, or it cannot keep up." }

      # A quiet catalogue needs no pass, so age alone means nothing. A long pass rests ten times as long.
      - alert: AlsoviewedPassStale
        expr: |
          max by (catalog) (
            alsoviewed_pass_pending == 1
              unless alsoviewed_pass_age_seconds < 600 + 12 * alsoviewed_pass_duration_seconds
          )
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Changes are waiting and no pass has taken them. }

      - alert: AlsoviewedViewsMisdirected
        expr: |
          sum by (catalog) (rate(alsoviewed_views_ignored_total{reason=~"origin_not_allowed|untrusted_proxy|no_address"}[30m]))
            > sum by (catalog) (rate(alsoviewed_views_accepted_total{source="page"}[30m]))
        for: 30m
        labels: { severity: warning }
        annotations: { summary: Most page views are refused. Check origins and trusted_proxies. }

      - alert: AlsoviewedJobFailing
        expr: max by (catalog, job_name) (alsoviewed_job_failures) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: A background job keeps failing. The dashboard names the cause. }

      # Repositories are often down for a night's maintenance, which does no harm.
      - alert: AlsoviewedHarvestFailing
        expr: max by (catalog) (alsoviewed_harvest_failures) > 0
        for: 6h
        labels: { severity: warning }
        annotations: { summary: Harvesting keeps failing. The dashboard names the cause. }

      # Stored rows were set aside, retention is about to delete many sessions, or processes disagree on settings.
      - alert: AlsoviewedWarning
        expr: max by (catalog, kind) (alsoviewed_warning) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: The dashboard shows a warning about the service. }
