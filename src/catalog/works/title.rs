//! Separates a title into the name of its work and the parts that can tell two works of that name apart.
//!
//! Text that is not recognized is assumed to name a part, so an unknown language keeps records apart.

use super::designation::{Designation, DesignationKind, remove_edition_statement};
use super::segments::{SegmentKind, Word, for_each_segment, split_words};
use crate::catalog::lexicon::{Lexeme, WordClass};
use crate::catalog::tokenizer::{fold_text, hash_letters, is_stop_word, is_unspaced, stable_hash};

/// A subtitle with this many content words describes its work. Volumes have shorter names.
const MIN_DESCRIPTION_WORDS: usize = 5;
/// In a segment of at most this many words, a code such as `A1` designates a volume.
const MAX_CODE_SEGMENT_WORDS: usize = 3;
const MAX_BARE_SEQUEL: f32 = 99.0;

/// How well a title's name identifies a work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Specificity {
    /// "Untitled", "Editorial".
    #[default]
    Placeholder,
    /// "Selected poems", "Proceedings".
    Collective,
    Specific,
}

/// A Bloom filter of words, for approximate subset tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WordSignature(u64);

impl WordSignature {
    fn add(&mut self, word: &str) {
        let hash = stable_hash(word);
        self.0 |= 1 << (hash % 64) | 1 << (hash >> 58);
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_subset(self, other: Self) -> bool {
        self.0 & other.0 == self.0
    }

    pub fn bit_count(self) -> u32 {
        self.0.count_ones()
    }
}

/// A series, by the hash of its name, and a position in it.
#[derive(Debug, Clone, Copy)]
pub struct SeriesPosition {
    pub series: u64,
    pub number: Option<f32>,
}

/// Text is represented by hashes, and is `None` where the title has none.
#[derive(Debug, Default)]
pub struct ParsedTitle {
    /// The main title, without articles, numbering and edition statement.
    pub name: Option<u64>,
    pub specificity: Specificity,
    /// Subtitles that may name a part or a sequel.
    pub subtitle: Option<u64>,
    /// Subtitles that describe the work, which records often omit.
    pub description: Option<u64>,
    /// Bracketed text and parallel titles.
    pub note: Option<u64>,
    pub genre: Option<u8>,
    /// The words that mark a companion or an adaptation.
    pub derivation: Option<u64>,
    /// The keys of all designations, in order.
    pub numbering: Vec<u64>,
    /// The set that the text before the first volume number names, and that number.
    pub volume: Option<(SeriesPosition, DesignationKind)>,
    /// A series in brackets, as in "(Harbour pirates, #2)".
    pub bracketed_series: Option<SeriesPosition>,
    pub is_periodic: bool,
    /// It has a word such as "Selections".
    pub is_selection: bool,
    /// The number of words that are not common in titles.
    pub distinctive_word_count: usize,
    pub name_words: WordSignature,
    pub subtitle_words: WordSignature,
}

impl ParsedTitle {
    /// `author` is the record's author field, which some titles repeat.
    pub fn parse(title: &str, author: &str) -> Self {
        let mut parsed = Self::default();
        for_each_segment(title, |kind, text| {
            let mut words = split_words(text);
            if kind != SegmentKind::Main || words.len() > 1 {
                remove_edition_statement(&mut words);
            }
            parsed.is_periodic |= words.iter().any(|word| word.is(WordClass::Periodic));
            parsed.is_selection |= words.iter().any(|word| word.is(WordClass::Selection));
            parsed.add_segment(kind, &words, author);
        });
        parsed
    }

    fn add_segment(&mut self, mut kind: SegmentKind, mut words: &[Word], author: &str) {
        let is_alternative = |(index, word): (usize, &Word)| {
            let is_set_off = if index == 0 { kind == SegmentKind::Subtitle } else { word.follows_punctuation };
            word.is(WordClass::Alternative) && is_set_off && index + 1 < words.len()
        };
        if let Some(index) = words.iter().enumerate().position(is_alternative) {
            self.add_segment(kind, &words[..index], author);
            (kind, words) = (SegmentKind::Alternative, &words[index + 1..]);
        }
        while let Some(designation) = Designation::find(words) {
            let (before, after) = (&words[..designation.range.start], &words[designation.range.end..]);
            let is_number_the_name = before.iter().all(is_article) && designation.kind != DesignationKind::Volume;
            if kind == SegmentKind::Main && is_number_the_name {
                break;
            }
            self.add_text(kind, before, author);
            let is_year = designation.number.is_none_or(|number| (1_500.0..2_100.0).contains(&number));
            if kind == SegmentKind::Note && !before.is_empty() && after.is_empty() && !is_year {
                self.bracketed_series =
                    Some(SeriesPosition { series: hash_series_name(before), number: designation.number });
            } else {
                self.add_designation(kind, designation);
            }
            words = after;
            kind = if self.name.is_some() { SegmentKind::Subtitle } else { SegmentKind::Main };
        }
        self.add_text(kind, words, author);
    }

    fn add_designation(&mut self, kind: SegmentKind, designation: Designation) {
        let is_volume = match designation.kind {
            DesignationKind::Volume => true,
            DesignationKind::Bare => kind == SegmentKind::Note || designation.number <= Some(MAX_BARE_SEQUEL),
            DesignationKind::Other => false,
        };
        if let Some(name) = self.name.filter(|_| is_volume && self.volume.is_none()) {
            let series = self.subtitle.map_or(name, |subtitle| stable_hash((name, subtitle)));
            self.volume = Some((SeriesPosition { series, number: designation.number }, designation.kind));
        }
        // Some catalogues give the number twice.
        if !self.numbering.ends_with(&designation.keys) || designation.range.len() > designation.keys.len() {
            self.numbering.extend(designation.keys);
        }
    }

    fn add_text(&mut self, kind: SegmentKind, words: &[Word], author: &str) {
        if words.is_empty() {
            return;
        }
        if self.name.is_none() {
            return self.set_name(words, author);
        }
        let derivation = find_derivation(words);
        let repeats_name = self.name == Some(hash_name(strip_articles(words)));
        if repeats_name || (derivation.is_none() && is_label(words, author)) {
            self.genre = self.genre.or(words.iter().rev().find_map(|word| word.lexeme.genre));
            return;
        }
        self.derivation = self.derivation.into_iter().chain(derivation).reduce(u64::wrapping_add);
        let has_class = |classes: &[WordClass]| words.iter().any(|word| word.lexeme.is_any(classes));
        if kind == SegmentKind::Note && derivation.is_none() && has_class(&[WordClass::Series, WordClass::Carrier]) {
            return;
        }
        if words.len() <= MAX_CODE_SEGMENT_WORDS {
            self.numbering.extend(find_codes(words).map(|word| stable_hash(&word.text)));
        }
        let hash = hash_letters(words.iter().filter(|word| !is_filler(word)).map(|word| word.text.as_str()));
        let content_words = words.iter().filter(|word| !is_stop_word(&word.text));
        let is_indefinite = words[0].is(WordClass::Indefinite);
        let is_description = kind == SegmentKind::Alternative
            || words[0].is(WordClass::Question)
            || (is_indefinite && has_class(&[WordClass::Genre, WordClass::Description]))
            || content_words.clone().map(count_words).sum::<usize>() >= MIN_DESCRIPTION_WORDS;
        let is_note = matches!(kind, SegmentKind::Note | SegmentKind::Parallel);
        let part = match () {
            () if is_note => &mut self.note,
            () if is_description => &mut self.description,
            () => &mut self.subtitle,
        };
        *part = Some(part.map_or(hash, |previous| stable_hash((previous, hash))));
        // "A novel of suspense" and "an Inspector Vale mystery" can label the same book.
        if !is_note && !(is_indefinite && has_class(&[WordClass::Genre])) {
            self.distinctive_word_count += content_words.clone().map(count_words).sum::<usize>();
            words.iter().filter(|word| !is_filler(word)).for_each(|word| self.subtitle_words.add(&word.text));
        }
    }

    fn set_name(&mut self, words: &[Word], author: &str) {
        let words = strip_articles(words);
        self.name = Some(hash_name(words));
        let (mut is_placeholder, mut is_collective) = (true, true);
        for word in words.iter().filter(|word| words.len() == 1 || !is_stop_word(&word.text)) {
            let is_common =
                word.lexeme.is_any(&[WordClass::Collective, WordClass::PlaceholderTitle, WordClass::Periodic]);
            is_placeholder &= word.is(WordClass::PlaceholderTitle);
            is_collective &= is_common;
            self.distinctive_word_count += if is_common { 0 } else { count_words(word) };
            self.name_words.add(&word.text);
        }
        self.specificity = match () {
            // A title such as "It is what it is" has only stop words.
            () if self.name_words == WordSignature::default() => Specificity::Specific,
            () if is_placeholder => Specificity::Placeholder,
            // A performer can have several albums under their own name.
            () if is_collective || (words.len() == 2 && is_part_of_name(words.iter(), author)) => {
                Specificity::Collective
            }
            () => Specificity::Specific,
        };
    }
}

/// Whether `title` designates a volume without naming it, like "Vol. 1".
pub fn is_only_designation(title: &str) -> bool {
    let words = split_words(title.split(':').next().unwrap_or_default());
    Designation::find(&words)
        .is_some_and(|designation| designation.range.start == 0 && designation.kind == DesignationKind::Volume)
}

/// Hashes the name of a series like the name of a title, so that "Harbour pirates series" equals "Harbour pirates".
pub fn hash_series_name(words: &[Word]) -> u64 {
    match strip_articles(words) {
        [name @ .., last] if !name.is_empty() && last.text == "series" => hash_name(name),
        name => hash_name(name),
    }
}

fn hash_name(words: &[Word]) -> u64 {
    let is_kept = |word: &&Word| words.len() == 1 || !word.is(WordClass::Conjunction);
    hash_letters(words.iter().filter(is_kept).map(|word| word.text.as_str()))
}

/// Removes a leading article, or one that was moved behind a comma.
fn strip_articles(words: &[Word]) -> &[Word] {
    match words {
        [name @ .., last] if !name.is_empty() && last.follows_punctuation && last.is(WordClass::Article) => name,
        [first, name @ ..] if !name.is_empty() && is_article(first) => name,
        _ => words,
    }
}

fn is_article(word: &Word) -> bool {
    word.lexeme.is_any(&[WordClass::Article, WordClass::Indefinite])
}

/// Whether `word` can be omitted from a subtitle without changing it.
fn is_filler(word: &Word) -> bool {
    word.lexeme.is_any(&[WordClass::Article, WordClass::Indefinite, WordClass::Conjunction, WordClass::Particle])
}

/// In a script without spaces, two characters count as a word. Korean has spaces.
fn count_words(word: &Word) -> usize {
    let is_unseparated = |c: char| is_unspaced(c) && !('가'..='힣').contains(&c);
    if word.text.starts_with(is_unseparated) { (word.text.chars().count() / 2).max(1) } else { 1 }
}

/// Whether `words` name only a genre, a carrier or the author.
fn is_label(words: &[Word], author: &str) -> bool {
    let mut others = words
        .iter()
        .filter(|word| !is_filler(word) && !word.lexeme.is_any(&[WordClass::Genre, WordClass::Carrier]))
        .peekable();
    if others.peek().is_none() {
        // A lone "A" is a volume.
        return !words.iter().all(is_filler);
    }
    is_part_of_name(others, author)
}

fn is_part_of_name<'w>(mut words: impl Iterator<Item = &'w Word>, author: &str) -> bool {
    let folded_author = fold_text(author);
    words.all(|word| folded_author.split(|c: char| !c.is_alphanumeric()).any(|part| part == word.text))
}

/// Returns a hash of the words that mark a companion or an adaptation.
fn find_derivation(words: &[Word]) -> Option<u64> {
    let pairs = words.array_windows().map(|[first, second]| first.text.clone() + second.text.as_str());
    let marks = words.iter().map(|word| word.text.clone()).chain(pairs);
    let is_derivation = |text: &str| Lexeme::find(text).is_any(&[WordClass::Companion, WordClass::Adaptation]);
    marks.filter(|text| is_derivation(text)).map(|text| stable_hash(text.trim_suffix('s'))).reduce(u64::wrapping_add)
}

/// Returns the words that contain a digit, and a final letter.
fn find_codes(words: &[Word]) -> impl Iterator<Item = &Word> {
    let letter = words.last().filter(|word| word.is_single_letter() && word.text != "s");
    words.iter().filter(|word| word.text.contains(|c: char| c.is_ascii_digit())).chain(letter)
}
