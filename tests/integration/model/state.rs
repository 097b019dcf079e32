//! What an installation should hold, in the plainest form.

use std::collections::{BTreeMap, BTreeSet};

use alsoviewed::base::day::Day;
use alsoviewed::recommend::MIN_SNAPSHOT_STEP;

#[derive(Debug, Clone)]
pub struct Basket {
    /// The id under which later events can add to it.
    pub session_id: Option<String>,
    /// The person who made it, if the service can know that.
    pub person: Option<String>,
    pub day: Option<Day>,
    pub documents: BTreeSet<String>,
    /// It has changed since the popularity snapshot last advanced.
    pub is_recent: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    File,
    Harvest(usize),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub title: Option<String>,
    pub audience: Option<&'static str>,
    pub source: Source,
    pub is_withdrawn: bool,
    pub is_suppressed: bool,
    pub merged_into: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Model {
    pub baskets: Vec<Basket>,
    pub records: BTreeMap<String, Record>,
    pub is_complete: bool,
    pub blocks: BTreeSet<[String; 2]>,
    pub picks: BTreeSet<[String; 2]>,
    /// The views of each day when retention deleted its baskets.
    pub expired_views: BTreeMap<Day, usize>,
    /// Rises whenever the view counts that order similar titles may change.
    pub snapshot_version: u32,
    /// What each repository lists. `None` is a deleted record.
    pub repositories: [BTreeMap<String, Option<String>>; 2],
    /// The last file of loans, while importing it again must change nothing.
    pub last_loans: Option<String>,
}

impl Model {
    /// Adds baskets that are stored in one batch.
    pub fn add_baskets(&mut self, baskets: impl IntoIterator<Item = Basket>) {
        for new in baskets {
            match self.baskets.iter_mut().find(|old| old.session_id.is_some() && old.session_id == new.session_id) {
                Some(old) => {
                    old.is_recent |= !new.documents.is_subset(&old.documents);
                    old.documents.extend(new.documents);
                }
                None => self.baskets.push(new),
            }
        }
        if self.baskets.iter().filter(|basket| basket.is_recent).count() >= MIN_SNAPSHOT_STEP {
            self.baskets.iter_mut().for_each(|basket| basket.is_recent = false);
            self.snapshot_version += 1;
        }
    }

    pub fn delete_views(&mut self, is_deleted: impl Fn(Option<Day>, &str) -> bool) {
        self.baskets.iter_mut().for_each(|basket| basket.documents.retain(|id| !is_deleted(basket.day, id)));
        self.baskets.retain(|basket| !basket.documents.is_empty());
        self.snapshot_version += 1;
        self.last_loans = None;
    }

    pub fn reported_views(&self, day: Day) -> usize {
        let stored = self.baskets.iter().filter(|basket| basket.day == Some(day)).map(|basket| basket.documents.len());
        stored.sum::<usize>().max(self.expired_views.get(&day).copied().unwrap_or(0))
    }

    /// Applies what `source` says of `id`: its title, or `None` for a deletion. Returns the record if it was changed.
    pub fn apply_record(&mut self, source: Source, id: &str, title: Option<String>) -> Option<&mut Record> {
        let record = self.records.entry(id.into()).or_default();
        if record.title.is_some() && record.source != source {
            return None;
        }
        (record.is_withdrawn, record.source) = (title.is_none(), source);
        record.title = title.or(record.title.take());
        Some(record)
    }

    pub fn withdraw_missing(&mut self, source: Source, is_listed: impl Fn(&str) -> bool) {
        for (id, record) in &mut self.records {
            record.is_withdrawn |=
                record.source == source && record.title.is_some() && record.merged_into.is_none() && !is_listed(id);
        }
    }

    /// `id`, and each record that it was merged into in turn.
    pub fn merge_chain<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(id), |&id| self.records.get(id)?.merged_into.as_deref())
    }

    pub fn successor<'a>(&'a self, id: &'a str) -> &'a str {
        self.merge_chain(id).last().unwrap()
    }

    pub fn record(&self, id: &str) -> Record {
        self.records.get(self.successor(id)).cloned().unwrap_or_default()
    }

    pub fn is_hidden(&self, id: &str) -> bool {
        let mut suppressed = self.records.iter().filter(|(_, record)| record.is_suppressed);
        self.record(id).is_withdrawn || suppressed.any(|(other, _)| self.successor(other) == self.successor(id))
    }

    pub fn has_rule(&self, rules: &BTreeSet<[String; 2]>, pair: [&str; 2]) -> bool {
        rules.iter().any(|rule| rule.iter().zip(pair).all(|(a, b)| self.successor(a) == self.successor(b)))
    }

    /// The baskets that hold every one of `ids`, after merges.
    pub fn baskets_with<'a>(&'a self, ids: &'a [&str]) -> impl Iterator<Item = &'a Basket> {
        let holds =
            |basket: &Basket, id| basket.documents.iter().any(|viewed| self.successor(viewed) == self.successor(id));
        self.baskets.iter().filter(move |basket| ids.iter().all(|id| holds(basket, id)))
    }
}
