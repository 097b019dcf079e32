//! The features of a record that identify its work, and the differences that keep two records apart.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use utoipa::ToSchema;

use super::author::{AuthorName, parse_authors};
use super::designation::DesignationKind;
use super::series::find_series_statement;
use super::title::{ParsedTitle, SeriesPosition, Specificity, WordSignature};
use crate::catalog::tokenizer::{hash_letters, stable_hash, tokenize};
use crate::catalog::{Audience, DocumentIndex, Field, RecordFields};

/// A title with this many uncommon words identifies a work without an author.
const MIN_DISTINCTIVE_WORDS: usize = 4;

static COMIC_SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("[Cc]omic book|[Cc]omics|[Gg]raphic [Nn]ovel|[Bb]andes? dessinée|[Mm]anga(?:s|$|[^a-z])")
        .expect("the pattern is valid")
});

/// The field from which an [`Identity`] takes its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TitleSource {
    Title,
    Romanised,
    Uniform,
}

/// Whether records with equal features can be joined without a shared ISBN.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Joinability {
    Yes,
    /// Only with records of the same year.
    InYear(u16),
    /// The title is generic, and no year narrows it.
    TitleTooGeneric,
    NoAuthor,
    /// The field `work` decides.
    ExplicitWork,
}

/// A record under one of its titles. Text is represented by hashes, as in [`ParsedTitle`].
#[derive(Debug, Clone, Copy)]
pub struct Identity {
    pub document: DocumentIndex,
    pub source: TitleSource,
    pub name: u64,
    pub author: Option<AuthorName>,
    pub joinability: Joinability,
    pub is_placeholder: bool,
    pub medium: u8,
    /// Often the only sign that a record with a novel's title and author is its adaptation.
    has_comic_subject: bool,
    pub derivation: Option<u32>,
    pub numbering: Option<u32>,
    pub subtitle: Option<u32>,
    pub description: Option<u32>,
    note: Option<u32>,
    genre: Option<u8>,
    uniform_title: Option<u32>,
    is_for_adults: Option<bool>,
    /// From the series fields or from brackets in the title.
    pub series: Option<SeriesPosition>,
    /// From the title's own numbering.
    pub volume: Option<SeriesPosition>,
    pub name_words: WordSignature,
    pub subtitle_words: WordSignature,
}

impl Identity {
    /// Returns an identity for each title of the record that can name its work.
    pub fn extract_all(document: DocumentIndex, fields: &RecordFields) -> impl Iterator<Item = Self> + use<> {
        let values = fields.values();
        let get = |field: Field| values[field as usize];
        let parse = |field| ParsedTitle::parse(get(field), get(Field::Author));
        let title = parse(Field::Title);
        let Some(name) = title.name else { return [None; 3].into_iter().flatten() };
        let (author, year) =
            (parse_authors(get(Field::Author)).next().map(|(_, name)| name), get(Field::Year).parse().ok());
        let has_work = find_explicit_work(fields).is_some();
        let uniform = (!get(Field::UniformTitle).is_empty()).then(|| parse(Field::UniformTitle));
        let is_selection = uniform.as_ref().is_some_and(|uniform| uniform.is_selection);
        let to_identity = |source, name, parsed: &ParsedTitle| {
            // A romanised or uniform title often lacks the volume's number.
            let others = title.numbering.iter().filter(|key| !parsed.numbering.contains(key)).copied();
            let period = year.filter(|_| title.is_periodic && title.numbering.is_empty()).map(u64::from);
            let numbering = parsed.numbering.iter().copied().chain(others).chain(period);
            let is_generic = parsed.numbering.is_empty() && parsed.subtitle.or(parsed.description).is_none();
            let joinability = match parsed.specificity {
                _ if has_work => Joinability::ExplicitWork,
                Specificity::Placeholder if is_generic => Joinability::TitleTooGeneric,
                _ if author.is_none()
                    && source != TitleSource::Uniform
                    && parsed.distinctive_word_count < MIN_DISTINCTIVE_WORDS =>
                {
                    Joinability::NoAuthor
                }
                Specificity::Collective if is_generic => year.map_or(Joinability::TitleTooGeneric, Joinability::InYear),
                _ if is_selection => year.map_or(Joinability::TitleTooGeneric, Joinability::InYear),
                _ => Joinability::Yes,
            };
            let truncate = |hash: Option<u64>| hash.map(|hash| hash as u32);
            let uniform_title = Some(get(Field::UniformTitle)).filter(|text| !text.is_empty());
            Self {
                document,
                source,
                name,
                author,
                joinability,
                is_placeholder: is_generic && parsed.specificity == Specificity::Placeholder,
                medium: classify_medium(get(Field::Format)),
                has_comic_subject: COMIC_SUBJECT.is_match(get(Field::Subjects)),
                derivation: truncate(title.derivation),
                numbering: truncate(numbering.reduce(|hash, key| stable_hash((hash, key)))),
                subtitle: truncate(parsed.subtitle),
                description: truncate(parsed.description),
                note: truncate(parsed.note),
                genre: parsed.genre,
                uniform_title: truncate(
                    uniform_title.map(|text| hash_letters(tokenize(text).iter().map(|token| token.as_str()))),
                ),
                is_for_adults: Audience::from_name(get(Field::Audience)).map(|audience| audience == Audience::Adult),
                series: find_series_statement(get(Field::Series), get(Field::SeriesNumber), &title),
                volume: title.volume.map(|(volume, _)| volume),
                name_words: parsed.name_words,
                subtitle_words: parsed.subtitle_words,
            }
        };
        let to_alias = |source, parsed: ParsedTitle| {
            Some(to_identity(source, parsed.name.filter(|&alias| alias != name)?, &parsed))
        };
        let romanised = (!get(Field::RomanisedTitle).is_empty()).then(|| parse(Field::RomanisedTitle));
        let names_one_work = |uniform: &ParsedTitle| {
            !uniform.is_selection && (uniform.specificity == Specificity::Specific || !uniform.numbering.is_empty())
        };
        [
            Some(to_identity(TitleSource::Title, name, &title)),
            romanised.and_then(|parsed| to_alias(TitleSource::Romanised, parsed)),
            uniform.filter(names_one_work).and_then(|parsed| to_alias(TitleSource::Uniform, parsed)),
        ]
        .into_iter()
        .flatten()
    }
}

/// Returns the volume number that a record states, in its series fields or in its title.
pub fn find_series_number(fields: &RecordFields) -> Option<f32> {
    let get = |field| fields.get(field).unwrap_or_default();
    let title = ParsedTitle::parse(get(Field::Title), get(Field::Author));
    let in_title = title.volume.filter(|&(_, kind)| kind == DesignationKind::Volume).map(|(volume, _)| volume);
    find_series_statement(get(Field::Series), get(Field::SeriesNumber), &title)
        .into_iter()
        .chain(in_title)
        .find_map(|position| position.number)
}

/// Returns the work that staff or the catalogue name, unless it is what a spreadsheet or a script writes for a missing
/// value.
pub fn find_explicit_work(fields: &RecordFields) -> Option<&str> {
    let work = fields.get(Field::StaffWork).or_else(|| fields.get(Field::Work))?;
    let is_missing = ["", "-", "?", "0", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"];
    (!is_missing.iter().any(|missing| work.eq_ignore_ascii_case(missing))).then_some(work)
}

/// Returns an index for the medium of `format`. Print, e-book and audiobook share one, so they form one work.
fn classify_medium(format: &str) -> u8 {
    const MEDIA: [&[&str]; 7] = [
        &["video", "dvd", "film", "movie", "blu"],
        &["score"],
        &["music"],
        &["game", "software"],
        &["serial", "journal", "periodical"],
        &["article"],
        &["graphic", "comic", "manga"],
    ];
    if matches!(format, "" | "book" | "ebook") {
        return MEDIA.len() as u8;
    }
    let format = format.to_ascii_lowercase();
    MEDIA.iter().position(|words| words.iter().any(|word| format.contains(word))).unwrap_or(MEDIA.len()) as u8
}

/// A feature on which two records with the same name can disagree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    FullName,
    Surname,
    SurnameSkeleton,
    Initial,
    Forename,
    MiddleNames,
    BirthYear,
    Qualifier,
    Medium,
    ComicSubject,
    Derivation,
    Numbering,
    Subtitle,
    Year,
    SeriesNumber,
    UniformTitle,
    Description,
    Note,
    Genre,
    Audience,
}

impl Feature {
    /// Returns `None` if the record leaves the feature open, so that it agrees with any one value. For a feature whose
    /// absence is significant, the absence is a value.
    #[inline]
    pub fn value(self, identity: &Identity) -> Option<u64> {
        let (author, required) =
            (identity.author.as_ref(), |value: Option<u32>| Some(value.map_or(u64::MAX, u64::from)));
        match self {
            Self::FullName => author.map(|author| author.full_name),
            Self::Surname => author.map(|author| author.surname),
            Self::SurnameSkeleton => author.map(|author| author.surname_skeleton.into()),
            Self::Initial => author?.initial.map(u64::from),
            Self::Forename => author?.forename.map(u64::from),
            Self::MiddleNames => author?.middle_names.map(u64::from),
            Self::BirthYear => author?.birth_year.map(u64::from),
            Self::Qualifier => author?.qualifier.map(u64::from),
            Self::Medium => Some(identity.medium.into()),
            Self::ComicSubject => Some(identity.has_comic_subject.into()),
            Self::Derivation => required(identity.derivation),
            Self::Numbering => required(identity.numbering),
            Self::Subtitle => required(identity.subtitle),
            Self::Year => {
                required(if let Joinability::InYear(year) = identity.joinability { Some(year.into()) } else { None })
            }
            Self::SeriesNumber => identity.series?.number.map(|number| number.to_bits().into()),
            Self::UniformTitle => identity.uniform_title.map(u64::from),
            Self::Description => identity.description.map(u64::from),
            Self::Note => identity.note.map(u64::from),
            Self::Genre => identity.genre.map(u64::from),
            Self::Audience => identity.is_for_adults.map(u64::from),
        }
    }

    /// Whether two of `identities` have different values.
    pub fn is_contested(self, identities: &[&Identity]) -> bool {
        if self == Self::SeriesNumber {
            // Editions of one work have different numbers in different publishers' series.
            let to_position = |identity: &&Identity| Some((identity.series?.series, self.value(identity)?));
            let mut positions: Vec<_> = identities.iter().filter_map(to_position).collect();
            positions.sort_unstable();
            return positions.array_windows().any(|[a, b]| a.0 == b.0 && a.1 != b.1);
        }
        let mut values = identities.iter().filter_map(|identity| self.value(identity));
        values.next().is_some_and(|first| values.any(|value| value != first))
    }
}

/// Why two records with similar titles are not editions of one work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    /// One has a `work` that the other lacks.
    Work,
    Title,
    Author,
    Medium,
    /// One is a companion or an adaptation.
    Derivation,
    Volume,
    Subtitle,
    Year,
    UniformTitle,
    Audience,
    NoAuthor,
    GenericTitle,
    /// They agree with each other, but also with records that are different works.
    Ambiguous,
    /// The setting `box.group_editions` is false.
    GroupingOff,
}

/// Returns the first difference between two records, or `None` if by themselves they would be joined.
pub fn find_difference(a: &RecordFields, b: &RecordFields) -> Option<Difference> {
    let [a, b] = [a, b].map(|fields| Identity::extract_all(DocumentIndex::default(), fields).collect::<Vec<_>>());
    let mut pairs = a.iter().flat_map(|a| b.iter().map(move |b| [a, b]));
    let Some(pair @ [a, b]) = pairs.find(|[a, b]| a.name == b.name) else { return Some(Difference::Title) };
    let is_contested = |features: &[Feature]| features.iter().any(|feature| feature.is_contested(&pair));
    let has_joinability = |joinability| pair.iter().any(|identity| identity.joinability == joinability);
    let is_other_name = is_contested(&[Feature::FullName])
        && (is_contested(&[Feature::Surname, Feature::Initial, Feature::Forename, Feature::MiddleNames])
            || !pair.iter().any(|identity| identity.author.is_some_and(|author| author.is_personal)));
    Some(match () {
        () if has_joinability(Joinability::ExplicitWork) => Difference::Work,
        () if is_other_name || is_contested(&[Feature::BirthYear, Feature::Qualifier]) => Difference::Author,
        () if is_contested(&[Feature::Medium, Feature::ComicSubject]) => Difference::Medium,
        () if is_contested(&[Feature::Derivation]) => Difference::Derivation,
        () if is_contested(&[Feature::Numbering, Feature::SeriesNumber]) => Difference::Volume,
        () if is_contested(&[Feature::Subtitle, Feature::Description, Feature::Note, Feature::Genre]) => {
            Difference::Subtitle
        }
        () if is_contested(&[Feature::UniformTitle]) => Difference::UniformTitle,
        () if is_contested(&[Feature::Audience]) => Difference::Audience,
        () if has_joinability(Joinability::TitleTooGeneric) => Difference::GenericTitle,
        () if a.author.is_some() != b.author.is_some() || has_joinability(Joinability::NoAuthor) => {
            Difference::NoAuthor
        }
        () if is_contested(&[Feature::Year]) => Difference::Year,
        () => return None,
    })
}
