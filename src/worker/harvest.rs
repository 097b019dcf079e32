//! Keeps a catalogue's records in sync with an OAI-PMH repository.
//!
//! Each page is committed separately, so the catalogue is never locked while the repository is slow. Only a harvest
//! that reaches the end of every list withdraws records or counts as successful.

use anyhow::{Context, anyhow, ensure};
use chrono::{TimeDelta, Utc};
use futures_util::future::BoxFuture;

use super::{Job, JobContext, Worker, sources};
use crate::base::format::{format_number, pluralize};
use crate::base::supervise::catch_panic;
use crate::catalog::{HarvestId, RecordSource};
use crate::import::ImportReport;
use crate::import::oai::{PauseListener, Repository};
use crate::import::records::{IdProbe, RecordMapper};
use crate::settings::HarvestSettings;
use crate::store::{
    self, CatalogId, Error, HarvestRow, HarvestSuccess, JobName, RecordUpsert, Store, WriteTransaction,
};

/// A list with this many consecutive pages without a new record is treated as endless.
const MAX_PAGES_WITHOUT_PROGRESS: u32 = 10_000;

pub struct HarvestJob;

impl Job for HarvestJob {
    fn name(&self) -> &'static str {
        JobName::HARVEST
    }

    fn max_concurrency(&self) -> usize {
        2
    }

    /// [`find_due_harvests`] spaces the retries, and a manager can ask for one at once.
    fn max_backoff(&self) -> TimeDelta {
        TimeDelta::seconds(4)
    }

    fn is_due(&self, context: &JobContext) -> bool {
        find_due_harvests(context).next().is_some()
    }

    fn run<'a>(&'a self, worker: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async move {
            let mut result = Ok(());
            // A failing repository must not block the catalogue's other harvests.
            for (name, settings) in find_due_harvests(context).collect::<Vec<_>>() {
                let request = HarvestRequest {
                    name: Some(name),
                    settings,
                    mode: HarvestMode::Scheduled,
                    force: false,
                    replaces: None,
                };
                result = result.and(run(worker, context.status.id, request).await.map(|outcome| {
                    if outcome.changed_count + outcome.withdrawn_count > 0
                        || outcome.report.bad_count > 0
                        || !outcome.warnings.is_empty()
                    {
                        tracing::info!(catalog = %context.status.name, "{}", outcome.to_string().replace('\n', " "));
                    }
                }));
            }
            result
        })
    }
}

fn find_due_harvests(JobContext { status, now, .. }: &JobContext) -> impl Iterator<Item = (&str, &HarvestSettings)> {
    status.harvest_schedules().into_iter().filter(move |&(name, schedule)| {
        let Some(last) = status.current_harvests().find(|harvest| harvest.name.as_deref() == Some(name)) else {
            return true;
        };
        let every = TimeDelta::from_std(schedule.every).unwrap_or(TimeDelta::MAX);
        let wait =
            if last.failures == 0 { every } else { every.min(TimeDelta::seconds(30) * (1 << last.failures.min(20))) };
        // An attempt in the future means that the clock was wrong.
        (*now - last.attempted).abs() >= wait
    })
}

#[derive(Clone, Copy)]
pub struct HarvestRequest<'a> {
    /// The harvest's name in the settings, if it has one.
    pub name: Option<&'a str>,
    pub settings: &'a HarvestSettings,
    pub mode: HarvestMode,
    /// Allows any number of records to be withdrawn.
    pub force: bool,
    /// Another source whose records become this one's.
    pub replaces: Option<&'a str>,
}

/// Decides between a full and an incremental harvest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HarvestMode {
    Scheduled,
    Command,
    Full,
}

pub struct HarvestOutcome {
    pub changed_count: usize,
    pub withdrawn_count: usize,
    report: ImportReport,
    warnings: Vec<String>,
    is_full: bool,
    format: String,
}

impl std::fmt::Display for HarvestOutcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = if self.is_full { "every record" } else { "the latest changes" };
        writeln!(formatter, "Harvested {what} as {}. {}", self.format, self.report)?;
        write!(formatter, "Stored {}", pluralize(self.changed_count, "new or changed record"))?;
        if self.is_full {
            write!(
                formatter,
                ", and withdrew {} that the repository no longer lists",
                format_number(self.withdrawn_count)
            )?;
        }
        write!(formatter, ".")?;
        if self.is_full && self.report.read_count == 0 {
            write!(formatter, "\nThe repository lists no record at all. If you named a set, check its spelling.")?;
        }
        self.warnings.iter().try_for_each(|warning| write!(formatter, "\n{warning}"))
    }
}

/// Runs one harvest, and records its success or failure.
pub async fn run(worker: &Worker, catalog: CatalogId, request: HarvestRequest<'_>) -> anyhow::Result<HarvestOutcome> {
    let mut writer = wait_for_write_lock(&worker.store, catalog).await?;
    let origin = sources::identify_harvest(&mut writer, request.name, &request.settings.source()).await?;
    if let Some(replaced) = request.replaces {
        sources::replace_source(&mut writer, replaced, Some(origin)).await?;
    }
    let harvests = writer.load_harvests().await?;
    writer.commit().await?;
    let harvest = harvests.iter().find(|harvest| harvest.id == origin).expect("the harvest's row has just been saved");
    let request =
        if harvest.is_forced { HarvestRequest { mode: HarvestMode::Full, force: true, ..request } } else { request };
    let attempt =
        catch_panic(fetch_records(worker, catalog, request, harvest, sources::to_record_source(harvest, &harvests)))
            .await;
    let result = attempt.unwrap_or_else(|panic| Err(anyhow!(panic)));
    if let Err(error) = &result {
        let cause = format!("{error:#}");
        _ = store::with_timeout(
            store::QUERY_TIMEOUT,
            worker.store.record_harvest_failure(harvest.id, worker.clock.now(), &cause),
        )
        .await;
    }
    result.with_context(|| format!("cannot harvest {}", harvest.source))
}

async fn fetch_records(
    worker: &Worker,
    catalog: CatalogId,
    HarvestRequest { settings, mode, force, .. }: HarvestRequest<'_>,
    harvest: &HarvestRow,
    source: RecordSource,
) -> anyhow::Result<HarvestOutcome> {
    let (store, began) = (&worker.store, worker.clock.now());
    let mut writer = wait_for_write_lock(store, catalog).await?;
    let mut probe = IdProbe::new(writer.sample_viewed_ids().await?);
    let mut row = writer.commit().await?;
    let mapper = RecordMapper::new(&row.settings);
    let settings_hash = serde_json::json!([
        RecordMapper::VERSION,
        mapper.settings,
        mapper.includes_urls,
        settings.id_pattern,
        settings.id_template,
        settings.source()
    ]);
    let repository = Repository::open(settings, mapper, create_pause_listener(store.clone(), harvest.id)).await?;
    let settings_hash = blake3::hash(format!("{settings_hash} {}", repository.format).as_bytes()).to_string();

    let full_every = |last: &HarvestSuccess| match (mode, repository.keeps_deletions) {
        (HarvestMode::Full, _) | (HarvestMode::Command, false) => TimeDelta::zero(),
        (HarvestMode::Scheduled, false) => TimeDelta::days(1),
        // A repository that reports deletions still does not report a record that leaves a set. So it gets full
        // harvests too, at an interval proportional to their duration.
        (_, true) => ((last.full_ended - last.full_began) * 100).clamp(TimeDelta::days(1), TimeDelta::weeks(1)),
    };
    let last = harvest.success.as_ref().filter(|last| {
        last.settings_hash == settings_hash
            && (began - last.full_began).abs() < full_every(last)
            && last.repository_time <= repository.time
    });

    let (mut upsert, mut report) = (RecordUpsert::new(source, began.into()), ImportReport::new("record", true));
    upsert.is_first_load = harvest.success.is_none();
    let (mut has_all_records, mut format) = (last.is_none(), repository.format.clone());
    for mut pager in repository.list_requests(last.map(|last| last.repository_time)) {
        pager.format = format;
        let mut stalled_page_count = 0;
        while let Some(patches) = pager.next_page(&mut report).await? {
            patches.iter().for_each(|patch| probe.observe_id(&patch.id));
            let (before, mut writer) = (upsert.record_count, wait_for_write_lock(store, catalog).await?);
            ensure!(writer.is_descendant_of(row.version).await?, Error::RolledBack);
            upsert.add(&mut writer, &patches).await?;
            row = writer.commit().await?;
            stalled_page_count = if upsert.record_count > before { 0 } else { stalled_page_count + 1 };
            ensure!(
                stalled_page_count < MAX_PAGES_WITHOUT_PROGRESS,
                "ListRecords returned {MAX_PAGES_WITHOUT_PROGRESS} consecutive pages without a new record"
            );
        }
        has_all_records &= !pager.may_be_truncated;
        format = pager.format;
    }
    ensure!(report.bad_count == 0 || report.used_count() > 0 || last.is_some(), "no record could be used. {report}");

    let (mut writer, mut withdrawn_count) = (wait_for_write_lock(store, catalog).await?, 0);
    ensure!(writer.is_descendant_of(row.version).await?, Error::RolledBack);
    let mismatch = probe.describe_mismatch().filter(|_| last.is_none());
    let mut has_marked_complete = harvest.success.as_ref().is_some_and(|success| success.has_marked_complete);
    if has_all_records {
        let missing = upsert.find_missing(&mut writer).await?;
        ensure!(
            missing.is_plausible() || force,
            "it no longer lists {} of its {}, so none was withdrawn. If they are really gone, withdraw them on the Settings page or with `alsoviewed harvest --force`",
            format_number(missing.count()),
            pluralize(missing.total_count, "record"),
        );
        writer.withdraw(&missing).await?;
        withdrawn_count = missing.count();
        // Only the first full harvest sets this, or `mark-incomplete` would last only until the next.
        let is_clean = mismatch.is_none() && upsert.record_count > 0 && upsert.conflict_count == 0;
        if settings.sets.is_empty() && is_clean && !std::mem::replace(&mut has_marked_complete, true) {
            writer.set_complete(true).await?;
        }
    }
    let new_conflicts = sources::describe_conflicts(&mut writer, &upsert).await?;
    // An incremental harvest does not see the records that the last full one skipped.
    let conflicts = last.and_then(|last| last.conflicts.clone()).or(new_conflicts.clone());
    let (full_began, full_ended) = last.map_or((began, worker.clock.now()), |last| (last.full_began, last.full_ended));
    writer
        .record_harvest_success(
            harvest.id,
            &HarvestSuccess {
                began,
                full_began,
                full_ended,
                repository_time: repository.time,
                settings_hash,
                conflicts,
                has_marked_complete,
            },
        )
        .await?;
    writer.commit().await?;
    Ok(HarvestOutcome {
        changed_count: upsert.changed_count,
        withdrawn_count,
        report,
        warnings: mismatch.into_iter().chain(new_conflicts).collect(),
        is_full: last.is_none(),
        format,
    })
}

/// Stores the end of each pause, so that the dashboard can say why the harvest is not moving.
fn create_pause_listener(store: Store, harvest: HarvestId) -> PauseListener {
    Box::new(move |pause| {
        let store = store.clone();
        Box::pin(async move {
            _ = store::with_timeout(store::QUERY_TIMEOUT, store.record_harvest_pause(harvest, Utc::now() + pause))
                .await;
        })
    })
}

/// Retries until the catalogue's lock is free, without holding a connection in between.
async fn wait_for_write_lock(store: &Store, catalog: CatalogId) -> store::Result<WriteTransaction> {
    loop {
        match store.try_begin_write(catalog).await {
            Err(Error::Busy) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            writer => return writer,
        }
    }
}
