//! Warnings about a catalogue, each with its remedy. A warning clears once its cause is fixed.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::base::format::pluralize;
use crate::reports::coverage::Coverage;
use crate::store::{CatalogRow, CatalogStatus, HarvestRow, JobName, ReadTransaction, Result};

const STALE_SECONDS: f64 = 600.0;
const TIME_FORMAT: &str = "%-d %B at %H:%M UTC";

pub const ROWS_SET_ASIDE: &str = "rows_set_aside";
pub const RETENTION_NOTICE: &str = "retention_notice";
pub const UNUSED_CATALOG: &str = "unused_catalog";
pub const SETTINGS_DISAGREE: &str = "settings_disagree";

#[derive(Debug, Serialize, ToSchema)]
pub struct Warning {
    #[schema(example = "origin_refused")]
    pub kind: &'static str,
    pub message: String,
}

impl HarvestRow {
    /// Returns the last error, unless there has been no attempt for a week.
    pub fn last_error(&self, now: DateTime<Utc>) -> Option<&str> {
        self.cause.as_deref().filter(|_| now - self.attempted < TimeDelta::weeks(1))
    }
}

pub fn describe_unused_catalog(name: &str) -> String {
    format!(
        "The database still holds the catalogue `{name}` with its sessions, but it is not served here. \
         If it is no longer wanted, run `alsoviewed delete-catalog {name}`."
    )
}

pub(in crate::reports) async fn check_service(
    reader: &mut ReadTransaction,
    status: &CatalogStatus,
    backlog: i64,
) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    let mut warn = |kind, message: String| warnings.push(Warning { kind, message });
    if let (Some(notice), Some(days)) = (reader.catalog.retention_notice, reader.catalog.settings.retention_days) {
        let (sessions, when) =
            (pluralize(notice.baskets, "session"), (notice.given + TimeDelta::days(1)).format(TIME_FORMAT));
        warn(
            RETENTION_NOTICE,
            format!(
                "retention_days = {days} will delete {sessions}, all those up to {}, after {when}. \
            If that is wrong, correct the setting or the machine's clock before then.",
                notice.through
            ),
        );
    }
    for running in reader.load_running_processes().await? {
        let differences = running.settings.diff(&reader.catalog.settings);
        if !differences.is_empty() {
            let list: Vec<_> = differences
                .iter()
                .map(|difference| {
                    format!("{} is {} there, and {} in the database", difference.key, difference.from, difference.to)
                })
                .collect();
            warn(
                SETTINGS_DISAGREE,
                format!(
                    "The settings of {} differ from the stored ones: {}. \
                Restart every process with the same settings.",
                    running.process,
                    list.join("; ")
                ),
            );
        }
    }
    for failure in status.failures.iter().filter(|failure| failure.job != JobName::HARVEST) {
        let activity = match failure.job.as_str() {
            JobName::DRAIN => "Taking in new views",
            JobName::RECOMPUTE => "Computing the lists",
            JobName::RETENTION => "Deleting old data",
            JobName::SCORING => "Scoring the box",
            other => other,
        };
        warn(
            "job_failed",
            format!(
                "{activity} has failed {}, last on {}, and will be tried again. The cause: {}.",
                pluralize(failure.failures, "time"),
                failure.at.format(TIME_FORMAT),
                failure.cause
            ),
        );
    }
    for harvest in status.current_harvests() {
        if let Some(conflicts) = harvest.success.as_ref().and_then(|success| success.conflicts.as_ref()) {
            warn("harvest_conflicts", format!("The harvest of {} is incomplete. {conflicts}", harvest.source));
        }
        if let Some(end) = harvest.paused_until.filter(|&end| end > Utc::now()) {
            let (source, end) = (&harvest.source, end.format(TIME_FORMAT));
            warn(
                "harvest_paused",
                format!(
                    "The harvest of {source} is waiting until {end}, because the repository asked for a pause (Retry-After)."
                ),
            );
        }
        if let Some(cause) = harvest.last_error(Utc::now()) {
            let (failures, last) = (pluralize(harvest.failures, "time"), harvest.attempted.format(TIME_FORMAT));
            warn(
                "harvest_failed",
                format!(
                    "Harvesting {} has failed {failures}, last on {last}, so the records may be out of date. The cause: {cause}.",
                    harvest.source
                ),
            );
        }
    }
    for name in reader.list_idle_catalogs().await? {
        warn(UNUSED_CATALOG, describe_unused_catalog(&name));
    }
    if let Some(dead_letters) = reader.summarize_dead_letters().await? {
        warn(
            ROWS_SET_ASIDE,
            format!(
                "Set aside {} with {} that could not be decoded, last on {}: {}. \
            Everything else is counted. The rows are kept in the table set_aside until you delete them.",
                pluralize(dead_letters.rows, "stored row"),
                pluralize(dead_letters.messages, "message"),
                dead_letters.day,
                dead_letters.reason
            ),
        );
    }

    let overdue = status.run_finished.zip(status.run_seconds).is_some_and(|(finished, seconds)| {
        (Utc::now() - finished).as_seconds_f64() > STALE_SECONDS.max(20.0 * seconds)
    });
    let waiting = backlog > 0 || status.has_changes;
    if waiting && !reader.has_leader().await? {
        warn(
            "stale_pass",
            "Changes are waiting, but no worker is running. Start `alsoviewed worker`, or `serve` without --no-worker."
                .into(),
        );
    } else if waiting && overdue && status.failures.is_empty() {
        warn(
            "stale_pass",
            "Changes are waiting, and the last pass was over ten minutes ago. If this lasts, see the worker's log."
                .into(),
        );
    }
    Ok(warnings)
}

pub(in crate::reports) fn check_views(catalog: &CatalogRow, is_quiet: bool) -> Option<Warning> {
    let when = if catalog.baskets_revision > 0 { "today or yesterday" } else { "yet" };
    is_quiet.then(|| Warning {
        kind: "no_views",
        message: format!(
            "No views have arrived {when}. Add the snippet to your record pages, send events, or import a log."
        ),
    })
}

pub(in crate::reports) fn check_records(coverage: &Coverage) -> Vec<Warning> {
    let untitled = coverage.untitled_example.as_ref().map(|id| Warning {
        kind: "untitled_records",
        message: format!("Some entries have no title, such as `{id}`, so the box leaves them out. Bring in your records, and check that their ids are those of your pages."),
    });
    let unlinked = coverage.unlinked_example.as_ref().map(|id| Warning {
        kind: "unlinked_records",
        message: format!(
            "Some entries have no link, such as `{id}`, so the box leaves them out. Set the catalogue's url_template."
        ),
    });
    untitled.into_iter().chain(unlinked).collect()
}
