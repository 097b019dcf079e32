//! Adds the widget's views to the open visits, and turns ended visits into baskets.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::base::day::Day;
use crate::base::index_vec::IndexVec;
use crate::base::strings::Interner;
use crate::catalog::{DocumentIds, DocumentIndex};
use crate::ingest::{
    self, CrawlDetector, HashedAddress, IgnoreReason, Outcome, QuotaCounters, ViewSpan, Visit, VisitFinalizer,
    VisitValidator, Visitor,
};
use crate::recommend::UserBucket;
use crate::store::{DailyTotal, OpenVisit, Result, WriteTransaction};

/// The window in days for `visits.max_page_ids`. A flood of fake ids can exhaust the quota only for this long.
const PAGE_ID_DAYS: i32 = 30;

/// The views and clicks of one batch.
#[derive(Default)]
pub struct PageViews<'a> {
    visitors: VisitorIndex,
    /// All document indexes here refer to these ids, except those in `clicks`.
    ids: Interner<DocumentIndex>,
    view_spans: Vec<ViewSpan>,
    titles: Vec<(HashedAddress, DocumentIndex, &'a str)>,
    /// Clicks in the widget, with the catalogue's document indexes.
    clicks: Vec<ViewSpan>,
    outcomes: Vec<ReportedOutcome>,
}

struct ReportedOutcome {
    visitor: u32,
    time: i64,
    outcome: Outcome,
    /// The catalogue's indexes, until `load_open_visits` replaces them.
    editions: Vec<DocumentIndex>,
}

impl<'a> PageViews<'a> {
    pub fn add_view(
        &mut self,
        visitor: Visitor,
        contributor: Option<UserBucket>,
        time: i64,
        id: &str,
        title: Option<&'a str>,
    ) {
        let document = self.ids.intern(id);
        self.view_spans.push(ViewSpan::from_view(self.visitors.intern(visitor, contributor), document, time));
        self.titles.extend(title.map(|title| (visitor.address, document, title)));
    }

    pub fn add_click(&mut self, visitor: Visitor, time: i64, document: DocumentIndex) {
        self.clicks.push(ViewSpan::from_click(self.visitors.intern(visitor, None), document, time));
    }

    pub fn add_outcome(&mut self, visitor: Visitor, time: i64, outcome: Outcome, editions: Vec<DocumentIndex>) {
        self.outcomes.push(ReportedOutcome { visitor: self.visitors.intern(visitor, None), time, outcome, editions });
    }

    /// Stores the views, and finalizes the visits that ended before `now`, if it is set. Returns the amounts to add to
    /// today's totals.
    pub async fn store_views(
        mut self,
        writer: &mut WriteTransaction,
        today: Day,
        now: Option<i64>,
    ) -> Result<Vec<(DailyTotal, u64)>> {
        let mut counts = vec![(DailyTotal::PageViews, self.view_spans.len() as u64)];
        self.record_period(writer).await?;
        self.load_open_visits(writer, now).await?;
        if self.view_spans.is_empty() {
            return Ok(counts);
        }

        let (ids, settings) = (self.ids.strings(), writer.catalog.settings.clone());
        let visits = ingest::split_visits(&mut self.view_spans, settings.visits.idle);
        counts.extend(
            list_outcomes_after_click(&self.outcomes, &visits)
                .map(|outcome| (DailyTotal::OutcomesAfterClick(outcome), 1)),
        );
        let latest: HashMap<u32, i64> = visits.iter().map(|visit| (visit.visitor(), visit.start_time())).collect();
        let (ended, open): (Vec<Visit>, Vec<Visit>) = visits.into_iter().partition(|visit| {
            now.is_some_and(|now| visit.end_time < now) || visit.start_time() < latest[&visit.visitor()]
        });
        let to_open_visit = |visit: &Visit| {
            let (Visitor { today, address, .. }, contributor) = self.visitors.entries[visit.visitor() as usize];
            OpenVisit {
                visitor: today,
                address,
                contributor,
                end_time: visit.end_time,
                view_spans: visit.truncated_spans(settings.lists.max_basket),
            }
        };
        writer.insert_open_visits(&open.iter().map(to_open_visit).collect::<Vec<_>>(), ids).await?;
        if ended.is_empty() && self.titles.is_empty() {
            return Ok(counts);
        }

        let mut limits = NewIdLimits::load(writer, ids, &self.visitors, today).await?;
        let title_keys =
            self.titles.iter().flat_map(|&(address, document, title)| address.title_keys(ids.get(document), title));
        let id_keys = self.visitors.entries.iter().map(|(visitor, _)| visitor.address.new_ids_key());
        limits.quotas = writer.load_quotas(&id_keys.chain(title_keys).collect::<Vec<_>>()).await?;
        let (mut finalizer, mut ignored) =
            (VisitFinalizer::new(CrawlDetector::numeric_only(ids), &settings.lists), BTreeMap::new());
        for visit in &ended {
            finalizer
                .finalize(visit, &mut limits, |reason, views| *ignored.entry(reason).or_default() += u64::from(views));
        }
        let confirmed_titles = self.titles.iter().filter(|&&(address, document, title)| {
            limits.quotas.confirm_title(address, ids.get(document), title) && limits.admit_id(address, document).is_ok()
        });
        let confirmed_titles: Vec<_> =
            confirmed_titles.map(|&(_, document, title)| (ids.get(document), title)).collect();
        writer.save_quotas(&limits.quotas).await?;
        writer.add_baskets(finalizer.finish(), today).await?;
        writer.set_titles_from_pages(&confirmed_titles).await?;
        counts.push((DailyTotal::PageIds, limits.added_id_count));
        counts.extend(ignored.into_iter().map(|(reason, views)| (DailyTotal::Ignored(reason), views)));
        Ok(counts)
    }

    async fn record_period(&self, writer: &mut WriteTransaction) -> Result<()> {
        if self.view_spans.is_empty() {
            return Ok(());
        }
        let minutes: Vec<i64> = self.view_spans.iter().map(|view| view.first / 60_000).collect();
        writer.extend_widget_periods(&minutes).await
    }

    /// Adds the clicks, the visitors' open visits and the ended open visits to `view_spans`.
    async fn load_open_visits(&mut self, writer: &mut WriteTransaction, now: Option<i64>) -> Result<()> {
        let editions = self.outcomes.iter().flat_map(|reported| reported.editions.iter().copied());
        let documents: Vec<_> = self.clicks.iter().map(|click| click.document).chain(editions).collect();
        if !documents.is_empty() {
            let stored_ids = writer.load_ids(&documents).await?;
            let mut reindex = |document: &DocumentIndex| Some(self.ids.intern(stored_ids.get(document)?));
            self.view_spans.extend(
                self.clicks.iter().filter_map(|click| Some(ViewSpan { document: reindex(&click.document)?, ..*click })),
            );
            for reported in &mut self.outcomes {
                reported.editions = reported.editions.iter().filter_map(&mut reindex).collect();
            }
        }
        let keys: Vec<u64> = self.visitors.indexes.keys().copied().collect();
        for open in writer.take_open_visits(&keys, now, &mut self.ids).await? {
            let visitor = self.visitors.intern(
                Visitor { today: open.visitor, yesterday: open.visitor, address: open.address },
                open.contributor,
            );
            self.view_spans.extend(open.view_spans.into_iter().map(|view_span| ViewSpan { visitor, ..view_span }));
        }
        Ok(())
    }
}

fn list_outcomes_after_click(outcomes: &[ReportedOutcome], visits: &[Visit]) -> impl Iterator<Item = Outcome> {
    let mut by_visitor = HashMap::<u32, Vec<&Visit>>::default();
    visits
        .iter()
        .take_while(|_| !outcomes.is_empty())
        .for_each(|visit| by_visitor.entry(visit.visitor()).or_default().push(visit));
    let follows_click = move |reported: &&ReportedOutcome| {
        by_visitor
            .get(&reported.visitor)
            .into_iter()
            .flatten()
            .any(|visit| visit.has_click_before(reported.time, &reported.editions))
    };
    outcomes.iter().filter(follows_click).map(|reported| reported.outcome)
}

/// Enforces the per-address and per-catalogue quotas on unknown ids.
struct NewIdLimits<'a> {
    visitors: &'a VisitorIndex,
    quotas: QuotaCounters,
    /// Whether the catalogue has each id. Anyone can send fake ids, so unknown ones are subject to the quotas.
    is_known: IndexVec<DocumentIndex, bool>,
    max_new_ids: u64,
    added_id_count: u64,
}

impl<'a> NewIdLimits<'a> {
    async fn load(
        writer: &mut WriteTransaction,
        ids: &DocumentIds,
        visitors: &'a VisitorIndex,
        today: Day,
    ) -> Result<Self> {
        let indexes = writer.find_documents(&ids.iter().collect::<Vec<_>>()).await?;
        let used = writer.sum_total(DailyTotal::PageIds, today.add_days(1 - PAGE_ID_DAYS)).await?;
        Ok(Self {
            visitors,
            quotas: QuotaCounters::default(),
            is_known: indexes.iter().map(Option::is_some).collect(),
            max_new_ids: u64::from(writer.catalog.settings.visits.max_page_ids).saturating_sub(used as u64),
            added_id_count: 0,
        })
    }

    fn admit_id(&mut self, address: HashedAddress, document: DocumentIndex) -> Result<(), IgnoreReason> {
        if !self.is_known[document] {
            if self.added_id_count == self.max_new_ids || !self.quotas.allow_new_id(address) {
                return Err(IgnoreReason::NewIdLimit);
            }
            (self.is_known[document], self.added_id_count) = (true, self.added_id_count + 1);
        }
        Ok(())
    }
}

impl VisitValidator for NewIdLimits<'_> {
    fn contributor(&self, visit: &Visit) -> Option<UserBucket> {
        self.visitors.entries[visit.visitor() as usize].1
    }

    fn validate_document(&mut self, visit: &Visit, document: DocumentIndex) -> Result<(), IgnoreReason> {
        self.admit_id(self.visitors.address(visit.visitor()), document)
    }
}

/// Assigns indexes to the visitors of a batch, matching each by today's hash and by yesterday's.
#[derive(Default)]
struct VisitorIndex {
    indexes: HashMap<u64, u32>,
    entries: Vec<(Visitor, Option<UserBucket>)>,
}

impl VisitorIndex {
    fn intern(&mut self, visitor: Visitor, contributor: Option<UserBucket>) -> u32 {
        let existing = self.indexes.get(&visitor.today).or(self.indexes.get(&visitor.yesterday)).copied();
        let index = existing.unwrap_or(self.entries.len() as u32);
        match self.entries.get_mut(index as usize) {
            Some((earlier, existing)) => {
                (*earlier, *existing) =
                    (std::cmp::max_by_key(visitor, *earlier, |seen| seen.address.day), existing.or(contributor))
            }
            None => self.entries.push((visitor, contributor)),
        }
        self.indexes.extend([(visitor.today, index), (visitor.yesterday, index)]);
        index
    }

    fn address(&self, index: u32) -> HashedAddress {
        self.entries[index as usize].0.address
    }
}
