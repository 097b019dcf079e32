//! The metrics that describe the database rather than one process. Replicas and workers both export them.

use std::time::Duration;

use chrono::Utc;

use super::text::warnings::{RETENTION_NOTICE, ROWS_SET_ASIDE, SETTINGS_DISAGREE};
use crate::base::metrics::Metrics;
use crate::store::{self, JobName, Result, Store};

/// A scrape must succeed while the database is unreachable. The gauges then keep their last values.
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn refresh_gauges(store: &Store, metrics: &Metrics) -> Result<()> {
    let (pool, (open, idle)) = (&metrics.pool, store.pool_size());
    pool.with_label_values(&["idle"]).set(idle as f64);
    pool.with_label_values(&["busy"]).set(open.saturating_sub(idle as u32).into());

    let statuses = store::with_timeout(SCRAPE_TIMEOUT, store.load_statuses()).await?;
    let backlogs = store::with_timeout(SCRAPE_TIMEOUT, store.count_backlogs()).await.unwrap_or_default();
    for status in statuses {
        let name = status.name.as_str();
        if let Some(&backlog) = backlogs.get(&status.id) {
            metrics.backlog.with_label_values(&[name]).set(backlog as f64);
        }
        metrics.pass_pending.with_label_values(&[name]).set(status.has_changes.into());
        if let (Some(finished), Some(seconds)) = (status.run_finished, status.run_seconds) {
            metrics.pass_age.with_label_values(&[name]).set((Utc::now() - finished).as_seconds_f64());
            metrics.pass_duration.with_label_values(&[name]).set(seconds);
        }
        for job in JobName::REPORTED {
            let failures =
                status.failures.iter().find(|failure| failure.job == job).map_or(0, |failure| failure.failures);
            metrics.job_failures.with_label_values(&[name, job]).set(failures.into());
        }
        if !status.harvests.is_empty() {
            let failing = status.current_harvests().filter(|harvest| harvest.last_error(Utc::now()).is_some());
            metrics
                .harvest_failures
                .with_label_values(&[name])
                .set(failing.map(|harvest| harvest.failures).max().unwrap_or(0).into());
        }
        if let Some(began) = status.harvests.iter().filter_map(|harvest| Some(harvest.success.as_ref()?.began)).max() {
            metrics.harvest_age.with_label_values(&[name]).set((Utc::now() - began).as_seconds_f64());
        }
        for (kind, shown) in [
            (ROWS_SET_ASIDE, status.has_dead_letters),
            (RETENTION_NOTICE, status.has_retention_notice),
            (SETTINGS_DISAGREE, status.settings_disagree),
        ] {
            metrics.warnings.with_label_values(&[name, kind]).set(shown.into());
        }
    }
    Ok(())
}
