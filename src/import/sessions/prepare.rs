//! Prepares a sessions file for storage.
//!
//! Ordinary sessions are stored under a hash of their id, which makes a re-import idempotent. That would let anyone
//! with the secret look up a borrower, so people's histories get random keys, and their rows are deduplicated by
//! fingerprints that omit the person.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use foldhash::HashMap;
use rayon::prelude::*;

use super::fingerprints::day_of;
use super::times::RowTime;
use super::undated::{HistoryMatch, NewHistory, match_histories};
use super::{SessionIdKind, SessionRows, UsageKind, parse_exported_attribution};
use crate::base::csv_escape::parse_basket_name;
use crate::base::day::Day;
use crate::base::format::format_number;
use crate::base::index_vec::IndexVec;
use crate::catalog::DocumentIndex;
use crate::ingest::{
    AddedCounts, BasketBatch, BatchKind, ContributorHasher, Loan, NewBasket, SessionHasher, StoredHistory,
};
use crate::recommend::{Attribution, Baskets};

/// A session that lasts longer than a week is a person's history.
const MAX_SESSION_SECONDS: u32 = 7 * 86_400;

pub struct SessionKeys {
    pub sessions: SessionHasher,
    pub contributors: ContributorHasher,
    /// Prepended to each session id.
    pub prefix: String,
}

/// The stored data that the file may duplicate.
#[derive(Default)]
pub struct StoredState {
    /// The sorted row fingerprints of each of [`SessionRows::days`].
    pub fingerprints: BTreeMap<Day, Vec<i32>>,
    /// These two are needed if [`SessionRows::has_undated_people`]. The second maps the file's documents to the catalogue's.
    pub undated_histories: Vec<StoredHistory>,
    pub catalog_indexes: IndexVec<DocumentIndex, Option<DocumentIndex>>,
}

pub struct PreparedImport {
    pub batch: BasketBatch,
    /// The fingerprints of the new rows, if the file contains histories.
    pub fingerprints: Vec<(Day, i32)>,
    /// The number of rows that an earlier file of histories contained.
    pub imported_row_count: usize,
    /// `None` for histories, whose ids are not stored.
    pub reuse: Option<ReuseCheck>,
}

impl SessionRows {
    pub fn has_undated_people(&self) -> bool {
        self.subject == SessionIdKind::Person && self.times.is_empty() && !self.is_export()
    }

    fn is_export(&self) -> bool {
        self.idle.is_none() && self.session_ids.iter().all(|name| parse_basket_name(name).is_some())
    }

    /// The days whose fingerprints [`Self::prepare`] needs.
    pub fn days(&self) -> Vec<Day> {
        let changes = self.times.chunk_by(|a, b| a.day() == b.day()).map(|times| day_of(times[0]));
        changes.chain((!self.times.is_empty()).then_some(Day::MIN)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn prepare(mut self, keys: &SessionKeys, stored: &StoredState) -> PreparedImport {
        let (is_history, fingerprints) = self.detect_histories(keys, &stored.fingerprints);
        let matches = if self.has_undated_people() { self.match_undated(keys, stored) } else { HashMap::default() };
        let mut imported_row_count = self.is_imported.iter().filter(|&&known| known).count();

        let mut loans = Vec::new();
        // Keys are hashed later, in parallel. Until then, `key` contains the session's index and its start time.
        let (mut baskets, mut sessions, mut documents) =
            (Baskets::with_capacity(self.session_ids.len(), self.documents.len()), Vec::new(), Vec::new());
        self.for_each_session(|session_index, views| {
            if matches.get(&session_index) == Some(&HistoryMatch::Equal) {
                imported_row_count += views.len();
                return;
            }
            let name = self.session_ids.get(session_index);
            let attribution = match (is_history, self.idle) {
                (true, None) => Some(Attribution::OnlyBasket(keys.contributors.hash_person(name))),
                (true, Some(_)) => Some(Attribution::Capped(keys.contributors.hash_person(name))),
                (false, _) => parse_exported_attribution(name)
                    .or_else(|| self.find_visitor_bucket(session_index, &keys.contributors).map(Attribution::Capped)),
            };
            let is_only_basket = matches!(attribution, Some(Attribution::OnlyBasket(_)));
            if let (UsageKind::Loans, Some(attribution)) = (self.kind, attribution) {
                let to_loan = |&(time, document): &(RowTime, _)| {
                    Some(Loan { day: time.day()?, document, borrower: attribution.contributor() })
                };
                loans.extend(views.iter().filter_map(to_loan));
            }
            for same_day in views.chunk_by(|a, b| a.0.day() == b.0.day()) {
                documents.clear();
                documents.extend(same_day.iter().map(|&(_, document)| document));
                let (key, day) =
                    (i64::from(session_index) << 32 | i64::from(views[0].0.to_bits()), same_day[0].0.day());
                let position = baskets.push_with_contributor(attribution.map(Attribution::contributor), &documents);
                sessions.push(NewBasket { key, day, position, is_only_basket });
            }
        });
        // Histories are stored under random keys. They need these keys only to find the baskets that they replace,
        // including any that an earlier release stored under the same people.
        sessions.par_iter_mut().for_each(|basket| {
            let (session_index, start, prefix) = ((basket.key >> 32) as u32, basket.key as u32, &keys.prefix);
            let name = self.session_ids.get(session_index);
            basket.key = match (matches.get(&session_index), prefix.is_empty(), self.idle) {
                (Some(&HistoryMatch::Extends(key)), ..) => key,
                (_, true, None) => {
                    parse_basket_name(name).map_or_else(|| keys.sessions.hash_session(name), |(key, _)| key)
                }
                (.., None) => keys.sessions.hash_session(&format!("{prefix}{name}")),
                (.., Some(_)) => keys.sessions.hash_session(&format!("{prefix}{name}@{start}")),
            };
        });
        let kind = match self.kind {
            UsageKind::Loans => BatchKind::Loans(loans),
            UsageKind::Views if is_history => BatchKind::Histories,
            UsageKind::Views => BatchKind::Sessions,
        };
        PreparedImport {
            batch: BasketBatch {
                ids: self.ids,
                has_people: baskets.contributor_code_count() > 0 && (is_history || self.visitors.is_empty()),
                baskets,
                sessions,
                kind,
            },
            fingerprints,
            imported_row_count,
            reuse: (!is_history).then_some(ReuseCheck { file: self.file, dated: !self.times.is_empty() }),
        }
    }

    /// Returns whether the file holds people's histories. If so, also marks the dated rows that were
    /// imported before, and returns the fingerprints of the others.
    fn detect_histories(&mut self, keys: &SessionKeys, imported: &BTreeMap<Day, Vec<i32>>) -> (bool, Vec<(Day, i32)>) {
        if self.is_export() {
            return (false, Vec::new());
        }
        let is_history = self.subject == SessionIdKind::Person || self.has_long_session();
        if self.times.is_empty() || (!is_history && imported.is_empty()) {
            return (is_history, Vec::new());
        }
        let fingerprints = self.mark_known_rows(keys, imported);
        // An export of a few days has no long session by which to detect it. It is treated as histories if more than 1%
        // of its comparable rows match an earlier file of histories.
        let comparable =
            (0..self.documents.len()).filter(|&row| imported.contains_key(&day_of(self.time_of(row)))).count();
        if is_history || 100 * self.is_imported.iter().filter(|&&known| known).count() > comparable {
            return (true, fingerprints);
        }
        self.is_imported = Vec::new();
        (false, Vec::new())
    }

    /// Returns the match of each person who has one, by session index.
    fn match_undated(&self, keys: &SessionKeys, stored: &StoredState) -> HashMap<u32, HistoryMatch> {
        if stored.undated_histories.is_empty() {
            return HashMap::default();
        }
        let (mut session_indexes, mut histories) = (Vec::new(), Vec::new());
        self.for_each_session(|session_index, views| {
            let mut known_documents: Vec<_> =
                views.iter().filter_map(|&(_, document)| stored.catalog_indexes[document]).collect();
            let has_unknown_documents = known_documents.len() < views.len();
            known_documents.sort_unstable();
            known_documents.dedup();
            let contributor = keys.contributors.hash_person(self.session_ids.get(session_index));
            histories.push(NewHistory { contributor, known_documents, has_unknown_documents });
            session_indexes.push(session_index);
        });
        let matches = session_indexes.into_iter().zip(match_histories(&histories, &stored.undated_histories));
        matches.filter(|&(_, found)| found != HistoryMatch::None).collect()
    }

    fn has_long_session(&self) -> bool {
        let mut found = false;
        if !self.times.is_empty() {
            self.for_each_session(|_, views| {
                let last = views.iter().rev().find_map(|view| view.0.second());
                found |= views[0].0.second().zip(last).is_some_and(|(first, last)| last - first > MAX_SESSION_SECONDS)
            });
        }
        found
    }
}

/// Detects, after a file is added, whether it reused stored session ids for different sessions.
pub struct ReuseCheck {
    file: String,
    dated: bool,
}

impl ReuseCheck {
    pub fn check(self, added: &AddedCounts, today: Day) -> anyhow::Result<()> {
        let Self { file, dated } = self;
        // A session that runs past midnight can be in two daily exports, with other documents in each.
        // But that happens to few sessions. If many differ, or are days apart, the ids were used again.
        let ([_, next_day, far], different) = (added.diverging, added.diverging.iter().sum::<u64>());
        let (all, unexplained) = (added.baskets + added.reused, if dated { far } else { different });
        if different >= 2 && (10 * unexplained > added.reused || 10 * next_day > all || 2 * different > all) {
            bail!(
                "{file}: {} of its session ids are already stored, and {} of those with other documents. \
                 Session numbers often restart in each export.\n\
                 Nothing was applied. If these are different sessions, import this file by itself with a prefix, \
                 such as ⟨prefix⟩ {today}-. If they are the same sessions, say so with ⟨same_sessions⟩",
                format_number(added.reused),
                format_number(different),
            );
        }
        Ok(())
    }
}
