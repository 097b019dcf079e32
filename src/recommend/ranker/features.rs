//! The features from which a pair of works is scored.

use std::num::{NonZeroU16, NonZeroU32};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::named::impl_named;
use crate::catalog::tokenizer::{fold_text, stable_hash};
use crate::catalog::works::parse_authors;
use crate::catalog::{Field, Isbn, RecordFields, WorkGrouping, WorkIndex};
use crate::recommend::similar::{Overlap, TermKind};

/// Keeps the logarithm finite for co-viewed works that share no term.
const SIMILARITY_OFFSET: f32 = 0.02;

/// A genre at the start of a subtitle, a heading or a subdivision.
static FICTION_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let genres = "[Rr]omans?|[Aa] [Nn]ovel|[Tt]hriller|(?:Juvenile f|F|f)iction|[Bb]andes dessin|[Mm]angas?|[Cc]omic books|[Nn]ovela";
    Regex::new(&format!(r"(?m)(?:^|: |--)\[?(?:{genres})(?:[^a-z]|$)")).expect("the pattern is valid")
});

/// What is known about one work. The default is a work without a record or views.
#[derive(Debug, Clone, Copy, Default)]
pub struct WorkFeatures {
    /// `ln(1 + views)`.
    pub log_views: f32,
    /// The logarithm of its number of editions.
    log_editions: f32,
    pub has_subjects: bool,
    pub has_summary: bool,
    /// Its title or subjects mark it as a novel or a comic.
    pub is_fiction: bool,
    /// The first of its look-alikes.
    pub look_alike_group: WorkIndex,
    /// A hash of the first author's name, and that author's year of birth.
    pub author: Option<NonZeroU32>,
    birth_year: Option<NonZeroU16>,
    year: Option<NonZeroU16>,
    language: Option<NonZeroU32>,
    isbn: Option<Isbn>,
    /// The first volume of its series, and its own one-based position there.
    volume: Option<(WorkIndex, NonZeroU32)>,
}

impl WorkFeatures {
    /// `fields` are those of the edition that is shown for `work`.
    pub fn new(work: WorkIndex, fields: &RecordFields, grouping: &WorkGrouping) -> Self {
        let values = fields.values();
        let get = |field: Field| values[field as usize];
        let author = parse_authors(get(Field::Author)).next().map(|(_, name)| name);
        let to_key = |hash: u64| NonZeroU32::MIN | hash as u32;
        // "en", "en-US" and "eng" are one language.
        let language = get(Field::Language).get(..2).map(|code| to_key(stable_hash(fold_text(code))));
        Self {
            log_views: 0.0,
            is_fiction: [Field::Title, Field::Subjects].iter().any(|&field| FICTION_LABEL.is_match(get(field))),
            has_summary: !get(Field::Summary).is_empty(),
            has_subjects: !get(Field::Subjects).is_empty(),
            log_editions: (grouping.editions.editions_of(work).len().max(1) as f32).ln(),
            look_alike_group: grouping.look_alikes.first_of(work),
            author: author.map(|name| to_key(name.short_name)),
            birth_year: author.and_then(|name| NonZeroU16::new(name.birth_year?)),
            year: get(Field::Year).parse().ok(),
            language,
            isbn: get(Field::Isbn).split('\n').find_map(Isbn::new),
            volume: grouping
                .series
                .find(work)
                .map(|(volumes, position)| (volumes[0].0, NonZeroU32::MIN.saturating_add(position as u32))),
        }
    }

    pub fn with_views(self, views: u32) -> Self {
        Self { log_views: (views as f32).ln_1p(), ..self }
    }

    /// Whether the first authors are two people with one name.
    #[inline]
    pub fn has_homonym_author(&self, other: &Self) -> bool {
        self.author == other.author && self.birth_year.zip(other.birth_year).is_some_and(|(a, b)| a != b)
    }

    /// Returns how many positions later `other` is, if it is in the same series.
    #[inline]
    pub fn find_volume_offset(&self, other: &Self) -> Option<f32> {
        let ((series, position), (other_series, other_position)) = self.volume.zip(other.volume)?;
        (series == other_series).then(|| other_position.get() as f32 - position.get() as f32)
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
    CoviewWeight,
    /// The logarithm of the total similarity. The next six are each field's share of it.
    Similarity,
    Title,
    Subjects,
    Summary,
    Author,
    Series,
    ClassMark,
    Views,
    /// The difference between the two works' views.
    ViewGap,
    IsbnPrefix,
    YearGap,
    OtherLanguage,
    /// The reciprocal of the distance between two volumes of a series.
    VolumeProximity,
    Unviewed,
    Editions,
}

impl_named!(Feature);

/// One value for each of [`Feature::ALL`].
pub type FeatureVector = [f32; Feature::ALL.len()];

/// A seed and a candidate.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub seed: &'a WorkFeatures,
    pub candidate: &'a WorkFeatures,
    pub overlap: &'a Overlap,
    /// `None` for a similar title, whose order never depends on co-views.
    pub coview_weight: Option<u64>,
}

impl Pair<'_> {
    #[inline]
    pub fn compute_features(self) -> FeatureVector {
        let Self { seed, candidate, overlap, coview_weight } = self;
        let total = overlap.total_similarity() + SIMILARITY_OFFSET;
        Feature::ALL.map(|feature| match feature {
            Feature::CoviewWeight => coview_weight.map_or(0.0, |weight| (weight as f32).ln()),
            Feature::Similarity => total.ln(),
            Feature::Title => overlap.similarity(TermKind::TitleWord) / total,
            Feature::Subjects => {
                (overlap.similarity(TermKind::SubjectWord) + overlap.similarity(TermKind::Heading)) / total
            }
            Feature::Summary => overlap.similarity(TermKind::SummaryWord) / total,
            Feature::Author => overlap.similarity(TermKind::Author) / total,
            Feature::Series => overlap.similarity(TermKind::Series) / total,
            Feature::ClassMark => overlap.similarity(TermKind::ClassMark) / total,
            Feature::Views => candidate.log_views,
            Feature::ViewGap => (candidate.log_views - seed.log_views).abs(),
            Feature::IsbnPrefix => {
                // After the prefix 978, a longer common prefix means the same language area, publisher and period.
                let digit_count =
                    seed.isbn.zip(candidate.isbn).map_or(1, |(a, b)| a.common_prefix_length(b).saturating_sub(3));
                (1.0 + digit_count as f32).ln()
            }
            // An unknown year counts as a typical gap.
            Feature::YearGap => {
                seed.year.zip(candidate.year).map_or(2.0, |(a, b)| (1.0 + f32::from(a.get().abs_diff(b.get()))).ln())
            }
            Feature::OtherLanguage => seed.language.zip(candidate.language).is_some_and(|(a, b)| a != b).into(),
            Feature::VolumeProximity => {
                seed.find_volume_offset(candidate).map_or(0.0, |offset| offset.abs().max(1.0).recip())
            }
            Feature::Unviewed => (candidate.log_views == 0.0).into(),
            Feature::Editions => candidate.log_editions,
        })
    }
}
