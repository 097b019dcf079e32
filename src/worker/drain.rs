//! Drains the inbox. Messages are deleted and applied in one transaction, so each takes effect exactly once.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};

use super::page_views::PageViews;
use super::{Job, JobContext, Worker};
use crate::base::day::Day;
use crate::base::strings::Interner;
use crate::ingest::{Arm, BasketBatch, NewBasket};
use crate::store::{
    self, CatalogId, DailyTotal, Error, InboxIdRange, InboxMessage, JobName, MessageBatch, Result, WriteTransaction,
};

/// Timeout for one batch, after which its connection is closed.
const BATCH_TIMEOUT: Duration = Duration::from_secs(60);

/// The remaining work of draining everything that was acknowledged before `now`.
#[derive(Clone, Copy)]
struct DrainRound {
    rows: Option<InboxIdRange>,
    now: DateTime<Utc>,
}

/// Each run processes one batch, so a catalogue with a long backlog does not starve the others.
#[derive(Default)]
pub struct DrainJob {
    unfinished: Mutex<HashMap<CatalogId, DrainRound>>,
}

impl DrainJob {
    fn lock_unfinished(&self) -> MutexGuard<'_, HashMap<CatalogId, DrainRound>> {
        self.unfinished.lock()
    }
}

impl Job for DrainJob {
    fn name(&self) -> &'static str {
        JobName::DRAIN
    }

    fn max_concurrency(&self) -> usize {
        2
    }

    fn is_due(&self, context: &JobContext) -> bool {
        context.inbox.is_some() || context.status.next_visit_end.is_some_and(|end| end < context.now.timestamp_millis())
    }

    fn run<'a>(&'a self, worker: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async move {
            let catalog = context.status.id;
            let round =
                self.lock_unfinished().remove(&catalog).unwrap_or(DrainRound { rows: context.inbox, now: context.now });
            if let Some(rest) = store::with_timeout(BATCH_TIMEOUT, drain_batch(worker, catalog, round)).await? {
                self.lock_unfinished().insert(catalog, rest);
            }
            Ok(())
        })
    }
}

/// Drains everything acknowledged so far, retrying while an import holds the lock.
pub async fn drain_inbox(worker: &Worker, catalog: CatalogId) -> Result<()> {
    let now = worker.clock.now();
    let mut rest = Some(DrainRound { rows: worker.store.load_inbox_ranges().await?.get(&catalog).copied(), now });
    while let Some(round) = rest {
        match store::with_timeout(BATCH_TIMEOUT, drain_batch(worker, catalog, round)).await {
            Err(Error::Busy) => {}
            other => rest = other?,
        }
    }
    Ok(())
}

/// Processes one batch of the round's messages or, after those, of the ended visits. Returns the remaining work.
async fn drain_batch(worker: &Worker, catalog: CatalogId, round: DrainRound) -> Result<Option<DrainRound>> {
    let mut writer = worker.store.try_begin_write(catalog).await?;
    let (messages, rows) = match round.rows {
        Some(id_range) => writer.take_from_inbox(id_range).await?,
        None => (MessageBatch::default(), None),
    };

    let (mut ids, mut events) = (Interner::default(), BasketBatch::default());
    let mut totals = BTreeMap::<(Day, Cow<str>), u64>::new();
    let (mut pages, mut votes, mut box_clicks, mut steps) = (PageViews::default(), Vec::new(), Vec::new(), Vec::new());
    for message in messages.messages() {
        match message {
            InboxMessage::Event { session, day, document } => {
                events.sessions.push(NewBasket {
                    key: session,
                    day: Some(day),
                    position: events.baskets.push(&[ids.intern(document)]),
                    is_only_basket: false,
                });
            }
            InboxMessage::View { visitor, at: time, document, title, contributor } => {
                pages.add_view(visitor, contributor, time, document, title)
            }
            InboxMessage::Click { visitor, at: time, document } => pages.add_click(visitor, time, document),
            InboxMessage::Count { day, total, amount } => *totals.entry((day, total.into())).or_default() += amount,
            InboxMessage::Vote(vote) => votes.push(vote),
            InboxMessage::BoxClick(document) => box_clicks.push(document),
            InboxMessage::ExperimentStep { subnet, experiment, step } => {
                let total = DailyTotal::Experiment(experiment, Arm::assign(experiment, subnet), step);
                steps.push((subnet.experiment_key(experiment, step), subnet.day, total));
            }
            InboxMessage::Outcome { visitor, at: time, outcome, editions } => {
                pages.add_outcome(visitor, time, outcome, editions)
            }
        }
    }
    let (today, now) = (Day::from(round.now), round.now.timestamp_millis());
    let mut counts = vec![(DailyTotal::Events, events.sessions.len() as u64)];
    record_periods(&mut writer, &events, round.now).await?;
    writer.add_baskets(BasketBatch { ids: ids.into_strings(), ..events }, today).await?;
    // While messages are pending, one of them may extend a visit that seems to have ended.
    counts.extend(pages.store_views(&mut writer, today, rows.is_none().then_some(now)).await?);
    for &(total, amount) in counts.iter().filter(|&&(_, amount)| amount > 0) {
        *totals.entry((today, total.name())).or_default() += amount;
    }
    let mut quotas = writer.load_quotas(&steps.iter().map(|&(key, ..)| key).collect::<Vec<_>>()).await?;
    for (_, day, total) in steps.into_iter().filter(|&(key, ..)| quotas.try_consume(key, 1)) {
        *totals.entry((day, total.name())).or_default() += 1;
    }
    writer.save_quotas(&quotas).await?;
    writer.add_totals(&totals).await?;
    writer.add_box_clicks(&box_clicks, today).await?;
    writer.add_votes(&votes, today).await?;

    let is_done = rows.is_none() && !writer.has_ended_visits(now).await?;
    let catalog = writer.commit().await?;
    for (total, views) in counts {
        if let DailyTotal::Ignored(reason) = total {
            worker.metrics.ignored.with_label_values(&[&catalog.name, reason.name()]).inc_by(views);
        }
    }
    Ok((!is_done).then_some(DrainRound { rows, ..round }))
}

/// Records the periods of `events`, so that a log import skips them. An event has only a day, so it covers all of an
/// earlier day, or the current minute of today.
async fn record_periods(writer: &mut WriteTransaction, events: &BasketBatch, now: DateTime<Utc>) -> Result<()> {
    const MINUTES_PER_DAY: i64 = 24 * 60;
    let days: BTreeSet<Day> = events.sessions.iter().filter_map(|event| event.day).collect();
    let minutes = |day: Day| match i64::from(day.0) * MINUTES_PER_DAY {
        first if day < now.into() => [first, first + MINUTES_PER_DAY - 1],
        _ => [now.timestamp() / 60; 2],
    };
    if days.is_empty() {
        return Ok(());
    }
    writer.extend_widget_periods(&days.into_iter().flat_map(minutes).collect::<Vec<_>>()).await
}
