//! Decides which records with the same name are editions of one work, and which only look alike.
//!
//! Joining pools views and hides a record behind another, so it needs near certainty. Omitting a look-alike from a list
//! costs little, so that relation is looser.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::MatchRule;
use super::identity::{Feature, Identity, Joinability, TitleSource};
use crate::catalog::{DocumentIndex, Field, Isbn, RecordTable};

/// A uniform title that this many authors use is collective, like "Novels".
const MIN_COLLECTIVE_AUTHORS: usize = 3;
/// The maximum number of distinct subtitles with which a record is compared.
const MAX_SUBTITLE_VARIANTS: usize = 16;
/// Smaller slices are sorted on one thread.
const MIN_PARALLEL_SORT: usize = 10_000;

/// Features whose absence is significant come first, so that the others are compared among fewer records.
const TEXT_FEATURES: [Feature; 10] = [
    Feature::Medium,
    Feature::Derivation,
    Feature::Numbering,
    Feature::Subtitle,
    Feature::SeriesNumber,
    Feature::UniformTitle,
    Feature::Description,
    Feature::Note,
    Feature::Genre,
    Feature::Audience,
];
const FULL_NAME_FEATURES: [Feature; 5] =
    [Feature::FullName, Feature::ComicSubject, Feature::Year, Feature::BirthYear, Feature::Qualifier];
const SHORT_NAME_FEATURES: [Feature; 8] = [
    Feature::Surname,
    Feature::ComicSubject,
    Feature::Initial,
    Feature::Forename,
    Feature::MiddleNames,
    Feature::Year,
    Feature::BirthYear,
    Feature::Qualifier,
];
const LOOK_ALIKE_FEATURES: [Feature; 9] = [
    Feature::SurnameSkeleton,
    Feature::Medium,
    Feature::Derivation,
    Feature::Numbering,
    Feature::Initial,
    Feature::BirthYear,
    Feature::Qualifier,
    Feature::SeriesNumber,
    Feature::UniformTitle,
];

/// Pairs of documents. Both relations are closed transitively later.
#[derive(Default)]
pub struct Matches {
    pub editions: Vec<([DocumentIndex; 2], MatchRule)>,
    pub look_alikes: Vec<[DocumentIndex; 2]>,
}

impl Matches {
    pub fn merge(mut self, mut other: Self) -> Self {
        self.editions.append(&mut other.editions);
        self.look_alikes.append(&mut other.look_alikes);
        self
    }

    /// Adds the matches among `homonyms`, which have the same name.
    pub fn add_homonyms(&mut self, homonyms: &[&Identity], records: &RecordTable) {
        let mut members = homonyms.to_vec();
        if has_collective_uniform_title(homonyms) {
            members.retain(|identity| identity.source != TitleSource::Uniform || identity.numbering.is_some());
        }
        self.join_by_title(&members);
        self.join_by_isbn(&members, records);
        split_on_conflicts(&mut members, &LOOK_ALIKE_FEATURES, &mut |group| self.match_subtitles(group));
    }

    fn join_by_title(&mut self, members: &[&Identity]) {
        let is_joinable =
            |identity: &&Identity| matches!(identity.joinability, Joinability::Yes | Joinability::InYear(_));
        let (mut authored, mut anonymous): (Vec<_>, Vec<_>) =
            members.iter().copied().filter(is_joinable).partition(|identity| identity.author.is_some());
        self.join_agreeing(&mut anonymous, MatchRule::Title);
        split_on_conflicts(&mut authored, &FULL_NAME_FEATURES, &mut |group| {
            self.join_agreeing(group, MatchRule::TitleAndAuthor)
        });
        authored.retain(|identity| Feature::Initial.value(identity).is_some());
        if Feature::FullName.is_contested(&authored) {
            split_on_conflicts(&mut authored, &SHORT_NAME_FEATURES, &mut |group| {
                let is_personal = group.iter().any(|identity| identity.author.is_some_and(|author| author.is_personal));
                if is_personal && Feature::FullName.is_contested(group) {
                    self.join_agreeing(group, MatchRule::TitleAndAuthor);
                }
            });
        }
    }

    /// The volumes of a set share the set's ISBN, so a shared ISBN replaces only the author.
    fn join_by_isbn(&mut self, members: &[&Identity], records: &RecordTable) {
        let joinable = members
            .iter()
            .filter(|identity| !identity.is_placeholder && identity.joinability != Joinability::ExplicitWork);
        let mut by_isbn: Vec<_> = joinable.flat_map(|&identity| list_isbns(identity, records)).collect();
        by_isbn.sort_unstable_by_key(|&(isbn, _)| isbn);
        for same_isbn in by_isbn.chunk_by(|a, b| a.0 == b.0).filter(|same_isbn| same_isbn.len() > 1) {
            self.join_agreeing(
                &mut same_isbn.iter().map(|&(_, identity)| identity).collect::<Vec<_>>(),
                MatchRule::Isbn,
            );
        }
    }

    fn join_agreeing(&mut self, members: &mut [&Identity], rule: MatchRule) {
        split_on_conflicts(members, &TEXT_FEATURES, &mut |group| {
            // Different titles can have the same romanisation, so one record must have it as its own title.
            let Some(first) = group.iter().find(|identity| identity.source != TitleSource::Romanised) else { return };
            let has_uniform_title = group.iter().any(|identity| identity.source == TitleSource::Uniform);
            let rule = if has_uniform_title { MatchRule::UniformTitle } else { rule };
            let others = group.iter().filter(|other| other.document != first.document);
            self.editions.extend(others.map(|other| ([first.document, other.document], rule)));
        });
    }

    /// Matches each record with the one whose subtitle includes its own.
    fn match_subtitles(&mut self, members: &mut [&Identity]) {
        let get_text = |identity: &Identity| (identity.subtitle, identity.description);
        members.sort_unstable_by_key(|identity| {
            (Reverse(identity.subtitle_words.bit_count()), identity.subtitle_words, get_text(identity))
        });
        let mut variants: Vec<&Identity> = Vec::new();
        for same_words in members.chunk_by(|a, b| a.subtitle_words == b.subtitle_words) {
            let identity = same_words[0];
            // A signature can collide, which the hash of a short subtitle reveals.
            let is_same = |[a, b]: &&[&Identity; 2]| a.subtitle == b.subtitle;
            self.look_alikes
                .extend(same_words.array_windows().filter(is_same).map(|pair| pair.map(|member| member.document)));
            let includes = |variant: &&&Identity| {
                identity.subtitle_words.is_subset(variant.subtitle_words) || get_text(variant) == get_text(identity)
            };
            let including: Vec<_> = variants.iter().filter(includes).collect();
            // "Saga" is included in both "Saga: the moon" and "Saga: the ship", so it names their series.
            if including.len() == 1
                || (including.len() > 1 && including.iter().all(|variant| variant.subtitle.is_none()))
            {
                self.look_alikes.push([including[0].document, identity.document]);
            } else if including.is_empty() && variants.len() < MAX_SUBTITLE_VARIANTS {
                variants.push(identity);
            }
        }
    }

    /// Adds the look-alikes among records that share an ISBN but not a name: those whose title includes another's.
    pub fn add_isbn_variants(&mut self, members: &mut [&Identity]) {
        let get_words = |identity: &Identity| identity.name_words.union(identity.subtitle_words);
        split_on_conflicts(members, &LOOK_ALIKE_FEATURES, &mut |group| {
            if let [a, b] = group
                && (get_words(a).is_subset(get_words(b)) || get_words(b).is_subset(get_words(a)))
            {
                self.look_alikes.push([a.document, b.document]);
            }
        });
    }
}

pub fn list_isbns<'i>(identity: &'i Identity, records: &RecordTable) -> impl Iterator<Item = (Isbn, &'i Identity)> {
    records.fields_of(identity.document).items(Field::Isbn).filter_map(Isbn::new).map(move |isbn| (isbn, identity))
}

fn has_collective_uniform_title(homonyms: &[&Identity]) -> bool {
    let uniform = homonyms.iter().filter(|identity| identity.source == TitleSource::Uniform);
    let mut surnames: Vec<_> = uniform.filter_map(|identity| Feature::Surname.value(identity)).collect();
    surnames.sort_unstable();
    surnames.dedup();
    surnames.len() >= MIN_COLLECTIVE_AUTHORS
}

/// Splits `members` on each of `features` that two of them contest, and calls `on_group` with each group of two or
/// more. A record that leaves a contested feature open could belong to either side, so it joins neither.
fn split_on_conflicts(members: &mut [&Identity], features: &[Feature], on_group: &mut dyn FnMut(&mut [&Identity])) {
    if members.len() < 2 {
        return;
    }
    let Some(index) = features.iter().position(|feature| feature.is_contested(members)) else {
        return on_group(members);
    };
    let get_value = |identity: &&Identity| features[index].value(identity);
    if members.len() < MIN_PARALLEL_SORT {
        members.sort_unstable_by_key(get_value);
    } else {
        members.par_sort_by_cached_key(get_value);
    }
    for group in members.chunk_by_mut(|a, b| get_value(a) == get_value(b)) {
        split_on_conflicts(group, &features[index + 1..], on_group);
    }
}
