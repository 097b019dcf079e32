//! Orders the volumes of each series. A publisher's series has no reading order, and is left out.

use std::collections::BTreeSet;

use foldhash::HashSet;
use rayon::prelude::*;

use super::designation::parse_volume_number;
use super::identity::{Feature, Identity, TitleSource};
use super::segments::split_words;
use super::title::{ParsedTitle, SeriesPosition, hash_series_name};
use super::{Editions, WorkGroups};
use crate::base::named::impl_named;
use crate::catalog::tokenizer::stable_hash;
use crate::catalog::{DocumentIds, WorkIndex};

/// A series with this many authors is a publisher's.
const MANY_AUTHORS: usize = 8;
/// So is one with this many, if they have fewer than two works each.
const SEVERAL_AUTHORS: usize = 3;

/// How a volume's number relates to the previous volume's. Stored by position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum VolumeStep {
    /// It is the first volume, has no number, or follows a missing volume.
    Gap,
    Same,
    /// Higher, but below the next whole number.
    Fraction,
    /// The next whole number.
    Next,
}

impl_named!(VolumeStep);

impl VolumeStep {
    fn between(previous: Option<f32>, number: Option<f32>) -> Self {
        match previous.zip(number) {
            Some((previous, number)) if number == previous => Self::Same,
            Some((previous, number)) if number < previous.floor() + 1.0 => Self::Fraction,
            Some((previous, number)) if number == previous.floor() + 1.0 => Self::Next,
            _ => Self::Gap,
        }
    }
}

impl WorkGroups<VolumeStep> {
    /// Returns the works that have the next whole number after `work`, or else the next fraction.
    #[inline]
    pub fn find_next_volumes(&self, work: WorkIndex) -> &[(WorkIndex, VolumeStep)] {
        let Some((volumes, position)) = self.find(work) else { return &[] };
        let mut fraction: &[_] = &[];
        for same_number in volumes[position..].chunk_by(|_, next| next.1 == VolumeStep::Same).skip(1) {
            match same_number[0].1 {
                VolumeStep::Next => return same_number,
                VolumeStep::Fraction if fraction.is_empty() => fraction = same_number,
                VolumeStep::Fraction | VolumeStep::Same => {}
                VolumeStep::Gap => break,
            }
        }
        fraction
    }
}

/// Splits a series statement such as `Harbour pirates ; 7` or `Harbour pirates, #7` into name and number.
fn split_series_statement(statement: &str) -> (&str, Option<f32>) {
    let split = statement.split_once(';').or_else(|| {
        let (name, number) = statement.rsplit_once(" #").or(statement.rsplit_once(", "))?;
        parse_volume_number(number)
            .filter(|&value| value < 1_000.0 && split_words(number).len() <= 2)
            .map(|_| (name, number))
    });
    split.map_or((statement, None), |(name, number)| (name.trim_end_matches([' ', ',']), parse_volume_number(number)))
}

/// Returns the name in a series statement, and the hash that identifies that series.
pub fn identify_series(statement: &str) -> Option<(&str, u64)> {
    let (name, _) = split_series_statement(Some(statement).filter(|statement| !statement.is_empty())?);
    Some(split_words(name)).filter(|words| !words.is_empty()).map(|words| (name, hash_series_name(&words)))
}

/// Returns the series that a record names in its fields `series` and `series_number`, or else in `title`'s brackets.
pub(super) fn find_series_statement(series: &str, number: &str, title: &ParsedTitle) -> Option<SeriesPosition> {
    let number = number.parse().ok();
    if series.is_empty() {
        let set_name = title.volume.map(|(volume, _)| volume.series).or(title.name);
        let unnamed = set_name.filter(|_| number.is_some()).map(|series| SeriesPosition { series, number });
        return title
            .bracketed_series
            .map(|position| SeriesPosition { number: number.or(position.number), ..position })
            .or(unnamed);
    }
    let (name, stated_number) = split_series_statement(series);
    let series = hash_series_name(&split_words(name));
    let bracketed_number = title.bracketed_series.and_then(|position| position.number);
    Some(SeriesPosition { series, number: number.or(stated_number).or(bracketed_number) })
}

/// A work's position in a series.
#[derive(Clone, Copy)]
struct Volume {
    work: WorkIndex,
    /// Identifies the series, and the medium within it.
    sequence: u64,
    author: Option<u64>,
    number: Option<f32>,
    /// The series is named by a statement, and not only by the title.
    is_stated: bool,
}

/// Returns the hashes of the names of publishers' series.
pub(super) fn find_publisher_series<'i>(identities: impl ParallelIterator<Item = &'i Identity>) -> BTreeSet<u64> {
    let to_entry = |identity: &Identity| Some((identity.series?.series, Feature::Surname.value(identity)));
    let mut entries: Vec<_> =
        identities.filter(|identity| identity.source == TitleSource::Title).filter_map(to_entry).collect();
    entries.par_sort_unstable();
    let is_publishers = |series: &&[(u64, Option<u64>)]| {
        let author_count = series.chunk_by(|a, b| a == b).count();
        author_count >= MANY_AUTHORS || (author_count >= SEVERAL_AUTHORS && 2 * author_count > series.len())
    };
    entries.chunk_by(|a, b| a.0 == b.0).filter(is_publishers).map(|series| series[0].0).collect()
}

/// Returns the works of each series, in reading order. Volumes without a number come last.
pub(super) fn order_series(
    titles: &[&Identity],
    publisher_series: &BTreeSet<u64>,
    editions: &Editions,
    ids: &DocumentIds,
) -> WorkGroups<VolumeStep> {
    let to_volume = |identity: &&Identity| {
        let stated = identity.series.filter(|position| !publisher_series.contains(&position.series));
        let position = stated.or(identity.volume)?;
        // A series can continue under another title, so a stated one is not split by its derivation.
        let derivation = identity.derivation.filter(|_| stated.is_none());
        Some(Volume {
            work: editions.work_of(identity.document),
            sequence: stable_hash((position.series, identity.medium, derivation)),
            author: Feature::SurnameSkeleton.value(identity),
            number: position.number.or(identity.volume.and_then(|volume| volume.number)),
            is_stated: stated.is_some(),
        })
    };
    let mut volumes: Vec<Volume> = titles.par_iter().filter_map(to_volume).collect();
    // Numbers are not negative, so their bits sort as they do.
    let get_rank = |volume: &Volume| volume.number.map_or(u32::MAX, f32::to_bits);
    // The editions of a work can name different series. A numbered one is preferred.
    volumes.par_sort_unstable_by_key(|volume| {
        (volume.work, volume.number.is_none(), !volume.is_stated, volume.sequence, get_rank(volume), volume.author)
    });
    volumes.dedup_by_key(|volume| volume.work);
    volumes.par_sort_unstable_by(|a, b| {
        let get_id = |volume: &Volume| ids.get(volume.work.representative());
        (a.sequence, get_rank(a)).cmp(&(b.sequence, get_rank(b))).then_with(|| get_id(a).cmp(get_id(b)))
    });

    let mut groups = WorkGroups::default();
    for sequence in volumes.chunk_by_mut(|a, b| a.sequence == b.sequence).filter(|sequence| sequence.len() > 1) {
        let is_shared = is_shared_by_authors(sequence);
        if !is_shared {
            sequence.sort_by_key(|volume| volume.author);
        }
        for series in sequence.chunk_by(|a, b| is_shared || a.author == b.author) {
            let previous_numbers = [None].into_iter().chain(series.iter().map(|volume| volume.number));
            let to_member =
                |(volume, previous): (&Volume, _)| (volume.work, VolumeStep::between(previous, volume.number));
            groups.add(&series.iter().zip(previous_numbers).map(to_member).collect::<Vec<_>>());
        }
    }
    groups
}

/// Whether several authors continue one series, as opposed to each having a series of that name. `sequence` is ordered
/// by number.
fn is_shared_by_authors(sequence: &[Volume]) -> bool {
    let author_count = sequence.iter().map(|volume| volume.author).collect::<HashSet<_>>().len();
    sequence.len() >= 2 * author_count
        && sequence.iter().all(|volume| volume.number.is_some())
        && sequence.array_windows().all(|[a, b]| a.number != b.number || a.author == b.author)
}
