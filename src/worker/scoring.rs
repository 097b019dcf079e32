//! Scores the box on the catalogue's latest sessions, in a child process.

use std::time::Instant;

use anyhow::{Context, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::{Job, JobContext, Worker};
use crate::base::child_process::{build_child_command, read_parent_arguments, run_child_command};
use crate::base::index_vec::Idx;
use crate::catalog::{DocumentIndex, Field, RecordTable};
use crate::recommend::quality::{QualityInput, QualityReport};
use crate::store::{self, CatalogId, DatabaseTarget, JobName, ReadTransaction, Store};

/// The hidden subcommand that calls [`run_child`].
pub const SUBCOMMAND: &str = "run-scoring";

/// These limits keep a scoring far smaller than a large catalogue's recomputation, which may run beside it.
const MAX_SESSIONS: usize = 100_000;
const MAX_RECORDS: usize = 300_000;
/// The wait after a run is this multiple of its duration, between the bounds below.
const COOLDOWN_FACTOR: i32 = 2_000;
const MIN_COOLDOWN: TimeDelta = TimeDelta::minutes(10);
const MAX_COOLDOWN: TimeDelta = TimeDelta::weeks(1);
/// The first scoring waits this long after a recomputation, since more imports often follow.
const FIRST_DELAY: TimeDelta = TimeDelta::seconds(45);
const DATABASE_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(15);

pub struct ScoringJob;

#[derive(Serialize, Deserialize)]
struct ScoringArguments {
    target: DatabaseTarget,
    catalog: CatalogId,
    now: DateTime<Utc>,
}

impl Job for ScoringJob {
    fn name(&self) -> &'static str {
        JobName::SCORING
    }

    fn is_due(&self, JobContext { status, now, .. }: &JobContext) -> bool {
        let due = status.next_scoring.or(status.run_finished.map(|finished| finished + FIRST_DELAY));
        // A time beyond the longest cooldown means that the clock was wrong.
        status.is_scoring_requested
            || (status.is_scoring_outdated && due.is_some_and(|due| due <= *now || due - *now > MAX_COOLDOWN))
    }

    fn run<'a>(&'a self, worker: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async move {
            let arguments = ScoringArguments {
                target: worker.store.target().clone(),
                catalog: context.status.id,
                now: context.now,
            };
            let output = run_child_command(build_child_command(&worker.program, SUBCOMMAND), &arguments).await;
            let output = output.context("cannot spawn the child process")?;
            ensure!(
                output.status.success(),
                "its process ended with {}. {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            );
            Ok(())
        })
    }
}

pub fn run_child() -> anyhow::Result<()> {
    let (ScoringArguments { target, catalog, now }, started) = (read_parent_arguments()?, Instant::now());
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let store = Store::from_target(target)?;
        let load = async {
            let mut reader = store.begin_read(catalog).await?;
            let (request_count, input) = (reader.load_quality().await?.request_count, load_input(&mut reader).await?);
            Ok((request_count, input, reader.finish().await?))
        };
        let (request_count, input, row) = store::with_timeout(DATABASE_TIMEOUT, load).await?;
        let report = QualityReport::compute(input, &row.settings.lists, row.settings.recommendations, now);
        let cooldown = (TimeDelta::from_std(started.elapsed())? * COOLDOWN_FACTOR).clamp(MIN_COOLDOWN, MAX_COOLDOWN);
        let save = store.save_quality(catalog, request_count, row.baskets_revision, now + cooldown, &report);
        Ok(store::with_timeout(DATABASE_TIMEOUT, save).await?)
    })
}

async fn load_input(reader: &mut ReadTransaction) -> store::Result<QualityInput> {
    let ((baskets, days), ids) = (reader.load_latest_baskets(MAX_SESSIONS).await?, reader.load_all_ids().await?);
    let (baseline, has_all_records) = (reader.load_baseline().await?, ids.len() <= MAX_RECORDS);
    let mut records = reader.load_all_records(if has_all_records { &Field::COMPARED } else { &[] }).await?;
    if !has_all_records {
        let views = baskets.count_item_baskets(ids.len(), u32::MAX);
        load_records(
            reader,
            DocumentIndex::range(ids.len()).filter(|&document| views[document] > 0).collect(),
            &mut records,
        )
        .await?;
    }
    Ok(QualityInput { baskets, days, ids, records, baseline, has_all_records })
}

async fn load_records(
    reader: &mut ReadTransaction,
    documents: Vec<DocumentIndex>,
    records: &mut RecordTable,
) -> store::Result<()> {
    for chunk in documents.chunks(16_384) {
        reader.load_records(chunk).await?.into_iter().for_each(|(document, record)| records.set(document, record));
    }
    // Setting a merged record has restored its direct successor. A cycle would have failed the first load.
    _ = records.visibility.resolve_merges();
    Ok(())
}
