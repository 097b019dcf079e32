//! Deletes expired data: old salts with their hashes, and baskets past `retention_days`.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::{Job, JobContext, Worker};
use crate::store::{self, CatalogId, JobName, PurgeScope, Result, RetentionNotice, WriteTransaction};

/// Deleting more days at once needs a notice first, since a setting or the clock may be wrong.
const MAX_UNANNOUNCED_DAYS: i32 = 3;
/// A deletion that exceeds this is assumed to have lost its connection.
const DELETE_TIMEOUT: Duration = Duration::from_secs(900);

/// Runs once per hour for each catalogue.
#[derive(Default)]
pub struct RetentionJob {
    last_hours: Mutex<HashMap<CatalogId, i64>>,
}

fn current_hour(context: &JobContext) -> i64 {
    context.now.timestamp() / 3_600
}

impl Job for RetentionJob {
    fn name(&self) -> &'static str {
        JobName::RETENTION
    }

    fn is_due(&self, context: &JobContext) -> bool {
        self.last_hours.lock().get(&context.status.id) != Some(&current_hour(context))
    }

    fn run<'a>(&'a self, worker: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async move {
            delete_expired(worker, context.status.id).await?;
            self.last_hours.lock().insert(context.status.id, current_hour(context));
            Ok(())
        })
    }
}

pub async fn delete_expired(worker: &Worker, catalog: CatalogId) -> Result<()> {
    let (store, now) = (&worker.store, worker.clock.now());
    store::with_timeout(DELETE_TIMEOUT, async {
        store.delete_expired_salts(now.into()).await?;
        store.end_interrupted_uploads(catalog).await?;
        let row = store.load_catalog(catalog).await?;
        if row.settings.retention_days.is_some() || row.retention_notice.is_some() {
            let mut writer = store.try_begin_write(catalog).await?;
            let notice = delete_or_give_notice(&mut writer, now).await?;
            writer.set_retention_notice(notice).await?;
            writer.commit().await?;
        }
        Ok(())
    })
    .await
}

/// Returns the notice that is in effect afterwards.
async fn delete_or_give_notice(writer: &mut WriteTransaction, now: DateTime<Utc>) -> Result<Option<RetentionNotice>> {
    let (settings, name) = (&writer.catalog.settings, writer.catalog.name.clone());
    let Some((days, through)) = settings.retention_days.zip(settings.last_expired_day(now.into())) else {
        return Ok(None);
    };
    let (Some(oldest), baskets) = writer.count_baskets_through(through).await? else { return Ok(None) };
    if through.0 - oldest.0 >= MAX_UNANNOUNCED_DAYS {
        // A notice is invalid once the setting or the clock has moved far from what it announced.
        let is_valid = |notice: &RetentionNotice| {
            notice.given <= now && (through.0 - notice.through.0).abs() <= MAX_UNANNOUNCED_DAYS
        };
        let Some(notice) = writer.catalog.retention_notice.filter(is_valid) else {
            tracing::warn!(catalog = %name, baskets, "retention_days = {days} will delete every session up to {through} in 24 hours. \
                If that is wrong, correct the setting or the clock. `alsoviewed purge --to {through} --overlapping` deletes them now");
            return Ok(Some(RetentionNotice { given: now, through, baskets }));
        };
        let has_conflicting_setting =
            writer.load_running_processes().await?.iter().any(|other| other.settings.retention_days != Some(days));
        if now - notice.given < TimeDelta::days(1) || has_conflicting_setting {
            return Ok(Some(notice));
        }
    }
    writer.purge(PurgeScope { to: through, includes_overlapping: true, keeps_totals: true, ..PurgeScope::ALL }).await?;
    tracing::info!(catalog = %name, baskets, "baskets past the retention period deleted");
    Ok(None)
}
