//! Blends the sources' lists into recommendations at read time. Every interface uses this module.

mod browse;
#[cfg(test)]
mod tests;
mod volumes;

use std::ops::ControlFlow;

pub use browse::{BrowseEntry, RecordList, ScanLimit};
use foldhash::{HashMap, HashSet};

use super::coview::{Method, SignificanceTest};
use super::similar::SimilarityReason;
use super::{Lists, RecommendationReason, RecommendationSettings, SourceKind};
use crate::catalog::works::parse_authors;
use crate::catalog::{
    Audience, DocumentIds, DocumentIndex, ExclusionReason, Field, RecordFilter, RecordTable, WorkGrouping, WorkIndex,
    WorkResolver,
};

/// The number of entries that a reader sees at first.
const PROMINENT_COUNT: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Recommendation {
    /// The edition to show.
    pub document: DocumentIndex,
    pub work: WorkIndex,
    pub reason: RecommendationReason,
    pub is_next_in_series: bool,
}

/// The limit, enabled sources, filter and exclusions of a request.
#[derive(Debug, Clone)]
pub struct RecommendationQuery {
    pub limit: usize,
    pub include_picks: bool,
    pub include_tested: bool,
    pub include_similar: bool,
    pub filter: RecordFilter,
    /// Every edition of these documents is excluded.
    pub exclude: Vec<DocumentIndex>,
}

impl RecommendationQuery {
    pub fn with_limit(limit: usize) -> Self {
        Self {
            limit,
            include_picks: true,
            include_tested: true,
            include_similar: true,
            filter: RecordFilter::default(),
            exclude: Vec::new(),
        }
    }

    pub fn coview_only(limit: usize) -> Self {
        Self { include_picks: false, include_similar: false, ..Self::with_limit(limit) }
    }
}

#[derive(Clone, Copy)]
pub struct Recommender<'a> {
    pub ids: &'a DocumentIds,
    pub records: &'a RecordTable,
    pub grouping: &'a WorkGrouping,
    pub coview: &'a Lists<SignificanceTest>,
    pub similar: &'a Lists<SimilarityReason>,
    pub settings: RecommendationSettings,
    pub method: Method,
}

/// The work for which recommendations are made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SeedItem {
    pub work: WorkIndex,
    /// The record's audience, if that restricts its recommendations.
    protected_audience: Option<Audience>,
}

impl<'a> Recommender<'a> {
    pub fn works(self) -> WorkResolver<'a> {
        WorkResolver { visibility: &self.records.visibility, editions: &self.grouping.editions }
    }

    pub fn resolve_seed(self, document: DocumentIndex) -> Result<SeedItem, ExclusionReason> {
        let document = self.records.visibility.resolve_seed(document)?;
        let audience = self.records.fields_of(document).audience();
        let protected_audience =
            audience.filter(|&audience| self.settings.protect_children && audience != Audience::Adult);
        Ok(SeedItem { work: self.works().work_of(document), protected_audience })
    }

    /// Returns the edition to show when `source` recommends `work` for `seed`.
    #[inline]
    pub fn select_edition(
        self,
        seed: SeedItem,
        source: SourceKind,
        work: WorkIndex,
        filter: &RecordFilter,
    ) -> Result<DocumentIndex, ExclusionReason> {
        // Checked first, since a work may have thousands of editions that would each be rejected.
        if self.records.rules.is_blocked(seed.work, work) {
            return Err(ExclusionReason::Blocked);
        }
        self.works().find_best_edition(work, |edition| self.check_edition(seed, source, edition, filter))
    }

    /// Like [`Self::select_edition`], but prefers the edition `picked`.
    pub fn select_picked_edition(
        self,
        seed: SeedItem,
        picked: DocumentIndex,
        filter: &RecordFilter,
    ) -> Result<DocumentIndex, ExclusionReason> {
        let chosen = self
            .records
            .visibility
            .resolve_candidate(picked)
            .and_then(|shown| self.check_edition(seed, SourceKind::Pick, shown, filter).map(|()| shown));
        chosen.or_else(|error| {
            self.select_edition(seed, SourceKind::Pick, self.works().work_of(picked), filter).or(Err(error))
        })
    }

    /// Applies block rules, the audience restriction and `filter` to a visible `edition`.
    #[inline]
    fn check_edition(
        self,
        seed: SeedItem,
        source: SourceKind,
        edition: DocumentIndex,
        filter: &RecordFilter,
    ) -> Result<(), ExclusionReason> {
        let description = || self.records.fields_of(edition);
        let is_suitable = |audience: Audience| match source {
            // Staff have reviewed a pick, so it needs no audience marking.
            SourceKind::Pick => description().audience() != Some(Audience::Adult),
            SourceKind::Tested | SourceKind::Similar => audience.allows(description().audience()),
        };
        if self.records.rules.is_blocked(seed.work, self.works().work_of(edition)) {
            Err(ExclusionReason::Blocked)
        } else if !seed.protected_audience.is_none_or(is_suitable) {
            Err(ExclusionReason::NotForChildren)
        } else if !filter.matches(description()) {
            Err(ExclusionReason::Filtered)
        } else {
            Ok(())
        }
    }

    /// Returns the recommendations for one or more `documents`. No entry is the same work as another or as one of
    /// `documents`. Nor does it look like one, unless staff picked it.
    pub fn recommend(self, documents: &[DocumentIndex], query: &RecommendationQuery) -> Vec<Recommendation> {
        self.prefetch(documents.iter().copied());
        let mut used = UsedWorks::with_capacity(documents.len() + query.limit.min(32));
        documents
            .iter()
            .chain(&query.exclude)
            .for_each(|&document| used.add(self.grouping, self.works().work_of(document)));
        let mut entries = Vec::with_capacity(query.limit.min(32) + 1);
        let sources = SourceKind::ALL.into_iter().filter(|&source| self.is_enabled(source, query));
        if let [document] = documents {
            if let Ok(seed) = self.resolve_seed(*document) {
                let next_volume = self.find_next_volume(*document, seed, query, &used);
                sources.for_each(|source| self.append_from_source(seed, source, query, &mut used, &mut entries));
                self.arrange_volumes(next_volume, &mut entries, query.limit);
                self.limit_author_share(seed, query, &used, &mut entries);
            }
            return entries;
        }
        let seeds: HashSet<SeedItem> =
            documents.iter().filter_map(|&document| self.resolve_seed(document).ok()).collect();
        for source in sources {
            let remaining = query.limit - entries.len();
            if remaining > 0 {
                let is_allowed = |entry: &Recommendation| {
                    !seeds.iter().any(|seed| self.records.rules.is_blocked(seed.work, entry.work))
                };
                let merged = self.merge_seed_lists(&seeds, source, query, &used).filter(is_allowed);
                entries.extend(merged.filter(|entry| used.try_add(self.grouping, entry.work, source)).take(remaining));
            }
        }
        entries
    }

    /// If the first five `entries` are similar titles by one author, inserts the best by another as the fifth.
    #[inline]
    fn limit_author_share(
        self,
        seed: SeedItem,
        query: &RecommendationQuery,
        used: &UsedWorks,
        entries: &mut Vec<Recommendation>,
    ) {
        let Some(first_entries) =
            entries.first_chunk::<PROMINENT_COUNT>().filter(|first| first[0].reason.source() == SourceKind::Similar)
        else {
            return;
        };
        let get_author = |entry: &Recommendation| {
            parse_authors(self.records.fields_of(entry.document).get(Field::Author)?)
                .next()
                .map(|(_, name)| name.short_name)
        };
        let author = get_author(&first_entries[0]);
        if author.is_none() || first_entries[1..].iter().any(|entry| get_author(entry) != author) {
            return;
        }
        let to_unlisted = |(listed, reason)| {
            let document = self.select_edition(seed, SourceKind::Similar, listed, &query.filter).ok()?;
            let (work, reason) = (self.works().work_of(document), RecommendationReason::Similar(reason));
            (!used.contains(self.grouping, work, SourceKind::Similar)).then_some(Recommendation {
                document,
                work,
                reason,
                is_next_in_series: false,
            })
        };
        let unlisted = self.similar.get(seed.work).filter_map(to_unlisted);
        let other =
            entries[PROMINENT_COUNT..].iter().copied().chain(unlisted).find(|entry| get_author(entry) != author);
        if let Some(other) = other {
            entries.retain(|&entry| entry != other);
            entries.insert(PROMINENT_COUNT - 1, other);
            entries.truncate(query.limit);
        }
    }

    fn is_enabled(self, source: SourceKind, query: &RecommendationQuery) -> bool {
        match source {
            SourceKind::Pick => query.include_picks,
            SourceKind::Tested => query.include_tested,
            SourceKind::Similar => query.include_similar && self.settings.similar,
        }
    }

    /// Appends entries from `source` up to `query.limit`, skipping and extending `used`.
    fn append_from_source(
        self,
        seed: SeedItem,
        source: SourceKind,
        query: &RecommendationQuery,
        used: &mut UsedWorks,
        entries: &mut Vec<Recommendation>,
    ) {
        let remaining = query.limit - entries.len();
        match source {
            _ if remaining == 0 => return,
            SourceKind::Pick => {}
            SourceKind::Tested => {
                self.prefetch(self.coview.get(seed.work).take(remaining).map(|(work, _)| work.representative()))
            }
            SourceKind::Similar => {
                self.prefetch(self.similar.get(seed.work).take(remaining).map(|(work, _)| work.representative()))
            }
        }
        // Breaks when `query.limit` is reached.
        let mut try_append = |reason, listed: WorkIndex, edition: Result<DocumentIndex, ExclusionReason>| {
            match edition {
                Ok(document) => {
                    // Merges apply immediately, so two works of the last recomputation may now be one.
                    let work = self.works().work_of(document);
                    if used.try_add(self.grouping, work, source) {
                        entries.push(Recommendation { document, work, reason, is_next_in_series: false });
                    }
                }
                // A look-alike must not replace a blocked work.
                Err(ExclusionReason::Blocked) => used.add(self.grouping, listed),
                Err(_) => {}
            }
            if entries.len() < query.limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let edition = |work| self.select_edition(seed, source, work, &query.filter);
        _ = match source {
            SourceKind::Pick => self.records.rules.picks(seed.work).iter().try_for_each(|&picked| {
                let edition = self.select_picked_edition(seed, picked, &query.filter);
                try_append(RecommendationReason::Pick, self.works().work_of(picked), edition)
            }),
            SourceKind::Tested => self
                .coview
                .get(seed.work)
                .try_for_each(|(work, test)| try_append(RecommendationReason::Tested(test), work, edition(work))),
            SourceKind::Similar => self
                .similar
                .get(seed.work)
                .try_for_each(|(work, reason)| try_append(RecommendationReason::Similar(reason), work, edition(work))),
        };
    }

    /// Prefetches the data of `documents`. Sequential cache misses would otherwise dominate a read.
    #[inline]
    fn prefetch(self, documents: impl Iterator<Item = DocumentIndex> + Clone) {
        for document in documents.clone() {
            self.records.fields.prefetch(document);
            self.records.visibility.prefetch(document);
            self.grouping.editions.prefetch(document);
            self.grouping.look_alikes.prefetch(WorkIndex::from_representative(document));
            self.grouping.series.prefetch(WorkIndex::from_representative(document));
            self.ids.prefetch(document);
        }
        documents.for_each(|document| self.records.fields_of(document).prefetch());
    }

    /// Reciprocal rank fusion over `seeds`. Each work keeps the edition and reason of its best rank.
    fn merge_seed_lists(
        self,
        seeds: &HashSet<SeedItem>,
        source: SourceKind,
        query: &RecommendationQuery,
        used: &UsedWorks,
    ) -> impl Iterator<Item = Recommendation> + use<> {
        let unlimited = RecommendationQuery { limit: usize::MAX, ..query.clone() };
        let used_works: HashSet<WorkIndex> = used.0.iter().map(|&(work, _)| work).collect();
        let mut scores = HashMap::default();
        for &seed in seeds {
            let mut list = Vec::new();
            self.append_from_source(seed, source, &unlimited, &mut UsedWorks::with_capacity(32), &mut list);
            for (rank, entry) in (1u64..).zip(list.into_iter().filter(|entry| !used_works.contains(&entry.work))) {
                let candidate = (rank, entry.reason, entry.document);
                let (score, best) = scores.entry(entry.work).or_insert((0u64, candidate));
                // A common multiple of 1 to 16, so that sums of the top ranks tie exactly.
                *score += (720_720u64 << 20) / rank;
                *best = candidate.min(*best);
            }
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_unstable_by_key(|&(_, (score, (rank, _, document)))| (!score, rank, self.ids.get(document)));
        ranked.into_iter().map(|(work, (_, (_, reason, document)))| Recommendation {
            document,
            work,
            reason,
            is_next_in_series: false,
        })
    }
}

/// The works that a list already has or must not have, each with the first of its look-alikes.
struct UsedWorks(Vec<(WorkIndex, WorkIndex)>);

impl UsedWorks {
    fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    #[inline]
    fn add(&mut self, grouping: &WorkGrouping, work: WorkIndex) {
        self.0.push((work, grouping.look_alikes.first_of(work)));
    }

    /// Whether `work` is used, or looks like a used work and is not from the picks. `first` is its first look-alike.
    #[inline]
    fn contains_entry(&self, work: WorkIndex, first: WorkIndex, source: SourceKind) -> bool {
        match source {
            SourceKind::Pick => self.0.iter().any(|used| used.0 == work),
            SourceKind::Tested | SourceKind::Similar => self.0.iter().any(|used| used.1 == first),
        }
    }

    fn contains(&self, grouping: &WorkGrouping, work: WorkIndex, source: SourceKind) -> bool {
        self.contains_entry(work, grouping.look_alikes.first_of(work), source)
    }

    /// Adds `work` unless it is contained, and returns whether it was added.
    #[inline]
    fn try_add(&mut self, grouping: &WorkGrouping, work: WorkIndex, source: SourceKind) -> bool {
        let first = grouping.look_alikes.first_of(work);
        let is_new = !self.contains_entry(work, first, source);
        if is_new {
            self.0.push((work, first));
        }
        is_new
    }
}
