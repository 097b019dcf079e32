//! Extracts the index terms of a record.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::catalog::lexicon::{self, WordClass};
use crate::catalog::tokenizer::{for_each_token, for_each_word, is_stop_word, stable_hash};
use crate::catalog::works::{SegmentKind, for_each_segment, identify_series, parse_authors};
use crate::catalog::{Field, RecordFields};

/// Bounds the cost of a record with hundreds of headings or authors.
const MAX_HEADINGS: usize = 24;
const MAX_AUTHORS: usize = 6;
const MAX_INDEXED_SUMMARY_BYTES: usize = 1_500;
/// A shorter title word has too many meanings to name a topic.
const MIN_TOPIC_LETTERS: usize = 10;

/// Words of all three kinds share their keys, so they match each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumCount, strum::FromRepr)]
pub enum TermKind {
    TitleWord,
    SubjectWord,
    SummaryWord,
    /// A heading that names a person shares that author's key.
    Author,
    Heading,
    Series,
    ClassMark,
}

impl TermKind {
    /// The weight factor for terms of this kind.
    pub fn weight(self) -> f32 {
        match self {
            Self::TitleWord | Self::SubjectWord => 0.78,
            Self::SummaryWord => 0.6,
            Self::Heading | Self::ClassMark => 0.55,
            Self::Author => 0.97,
            Self::Series => 0.6,
        }
    }
}

/// What a term says about a record, however rare it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
pub enum Meaning {
    /// A function word, a number, a form or a publisher's series.
    None,
    Ambiguous,
    Definite,
}

#[derive(Debug, Clone, Copy)]
pub struct Term<'a> {
    pub kind: TermKind,
    pub meaning: Meaning,
    pub key: u64,
    /// The title, heading or other value from which it comes.
    pub source: &'a str,
}

/// The most that a common word can mean in running text, and whether it names a form in a subject.
#[derive(Clone, Copy)]
struct CommonWord {
    meaning: Meaning,
    is_form: bool,
}

/// A function word of a rarer language is often a noun in one of these, like "tea" and "bag".
const MAJOR_LANGUAGES: [&str; 7] = ["en", "fr", "de", "es", "it", "pt", "nl"];

/// By key.
static COMMON_WORDS: LazyLock<HashMap<u64, CommonWord>> = LazyLock::new(|| {
    use WordClass::*;
    let mut words = HashMap::<u64, CommonWord>::default();
    let mut add = |word: &str, meaning: Meaning, is_form: bool| {
        let entry = words.entry(stable_hash(word)).or_insert(CommonWord { meaning, is_form });
        *entry = CommonWord { meaning: entry.meaning.min(meaning), is_form: entry.is_form || is_form };
    };
    for language in stop_words::available_languages() {
        for entry in stop_words::get(language).iter().filter(|entry| !entry.contains(' ')) {
            for_each_word(entry, |word| {
                let may_be_noun = word.len() > 2 && word.is_ascii() && !MAJOR_LANGUAGES.contains(language);
                add(word, if may_be_noun { Meaning::Ambiguous } else { Meaning::None }, false);
            });
        }
    }
    for (word, lexeme) in lexicon::list_words() {
        let classes = [
            Volume,
            Numbering,
            Edition,
            Revision,
            Carrier,
            Genre,
            Description,
            Series,
            Companion,
            Collective,
            Periodic,
            PlaceholderTitle,
        ];
        let is_void = lexeme.number.is_some() || lexeme.is_any(&classes);
        add(word, if is_void { Meaning::None } else { Meaning::Definite }, lexeme.is(Form));
    }
    words
});

/// Splits `heading` into its topic, a person's forenames and its subdivisions, each with the most that one of its words
/// can mean. A subdivision such as "Technique" follows any topic.
fn split_heading(heading: &str) -> [(&str, Meaning); 3] {
    let (first_part, subdivisions) = heading.split_once("--").unwrap_or((heading, ""));
    let name = first_part.split_once(", ").filter(|(_, forenames)| forenames.starts_with(char::is_uppercase));
    let (topic, forenames) = name.unwrap_or((first_part, ""));
    [(topic, Meaning::Definite), (forenames, Meaning::None), (subdivisions, Meaning::Ambiguous)]
}

/// Calls `visit` with each term of a record. A term may occur more than once.
pub fn for_each_term<'a>(fields: &'a RecordFields, publisher_series: &BTreeSet<u64>, mut visit: impl FnMut(Term<'a>)) {
    let (values, common_words) = (fields.values(), &*COMMON_WORDS);
    let get = |field: Field| values[field as usize];
    let get_common =
        |key| common_words.get(&key).copied().unwrap_or(CommonWord { meaning: Meaning::Definite, is_form: false });
    let get_author_key = |name: u64| stable_hash(("author", name));
    let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    for source in [get(Field::Title), get(Field::RomanisedTitle)].into_iter().filter(|title| !title.is_empty()) {
        for_each_segment(source, |segment_kind, segment| {
            for_each_content_word(segment, |key, word| {
                // Brackets usually name a publisher's series.
                let meaning = match () {
                    () if segment_kind == SegmentKind::Note || is_number(word) => Meaning::None,
                    () if word.chars().count() < MIN_TOPIC_LETTERS => Meaning::Ambiguous,
                    () => Meaning::Definite,
                };
                visit(Term { kind: TermKind::TitleWord, meaning: meaning.min(get_common(key).meaning), key, source });
            })
        });
    }
    for source in get(Field::Subjects).split_terminator('\n').take(MAX_HEADINGS) {
        let (mut heading_key, mut heading_meaning) = (0, Meaning::None);
        for (part, max_meaning) in split_heading(source) {
            for_each_content_word(part, |key, word| {
                let meaning =
                    if is_number(word) || get_common(key).is_form { Meaning::None } else { Meaning::Definite };
                (heading_key, heading_meaning) = (stable_hash((heading_key, key)), heading_meaning.max(meaning));
                visit(Term { kind: TermKind::SubjectWord, meaning: meaning.min(max_meaning), key, source });
            });
        }
        if heading_key != 0 {
            visit(Term { kind: TermKind::Heading, meaning: heading_meaning, key: heading_key, source });
        }
        let first_part = source.split("--").next().filter(|part| part.contains(", ")).unwrap_or_default();
        for (_, name) in parse_authors(first_part).take(1) {
            visit(Term {
                kind: TermKind::Heading,
                meaning: heading_meaning,
                key: get_author_key(name.short_name),
                source,
            });
        }
    }
    let summary = get(Field::Summary);
    let source = &summary[..summary.floor_char_boundary(MAX_INDEXED_SUMMARY_BYTES)];
    for_each_token(source, |word| {
        let key = stable_hash(word);
        if word.len() > 1 && !is_number(word) && get_common(key).meaning != Meaning::None {
            visit(Term { kind: TermKind::SummaryWord, meaning: Meaning::Ambiguous, key, source });
        }
    });
    for (source, name) in parse_authors(get(Field::Author)).take(MAX_AUTHORS) {
        visit(Term {
            kind: TermKind::Author,
            meaning: Meaning::Definite,
            key: get_author_key(name.short_name),
            source,
        });
    }
    if let Some((source, series)) = identify_series(get(Field::Series)) {
        let meaning = if publisher_series.contains(&series) { Meaning::None } else { Meaning::Definite };
        visit(Term { kind: TermKind::Series, meaning, key: stable_hash(("series", series)), source });
    }
    for (source, meaning) in expand_class_mark(get(Field::ClassMark)) {
        visit(Term { kind: TermKind::ClassMark, meaning, key: stable_hash(("class", source)), source });
    }
}

#[inline]
pub fn for_each_content_word(text: &str, mut visit: impl FnMut(u64, &str)) {
    for_each_token(text, |word| {
        if !is_stop_word(word) {
            visit(stable_hash(word), word);
        }
    });
}

/// Returns the classes that contain `mark`, broadest first. `595.799 ODE` is in 595, 595.7, 595.79 and 595.799, and
/// `QL568.A6` in QL, QL568 and QL568.A6. A mark of any other scheme is one class.
fn expand_class_mark(mark: &str) -> impl Iterator<Item = (&str, Meaning)> {
    let scan_while = |from: usize, is_part: fn(&u8) -> bool| {
        from + mark.as_bytes()[from..].iter().take_while(|byte| is_part(byte)).count()
    };
    let letters = scan_while(0, u8::is_ascii_uppercase);
    let number_end = scan_while(letters, u8::is_ascii_digit);
    let mut ends: Vec<usize> = match (letters, number_end - letters) {
        _ if mark.is_empty() => Vec::new(),
        (0, 3) => {
            [3].into_iter().chain(5..=scan_while(3, |&byte| byte.is_ascii_digit() || byte == b'.').min(8)).collect()
        }
        (1..=3, 1..=4) => {
            vec![letters, number_end, scan_while(number_end, |&byte| byte.is_ascii_alphanumeric() || byte == b'.')]
        }
        _ => vec![mark.len()],
    };
    ends.dedup();
    // Letters alone are a whole discipline, or a shelf such as "FIC".
    let get_meaning =
        |class: &str| if class.contains(char::is_numeric) { Meaning::Definite } else { Meaning::Ambiguous };
    ends.into_iter().map(move |end| (&mark[..end], get_meaning(&mark[..end])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_mark_expands_to_its_broader_classes() {
        let expand = |mark| expand_class_mark(mark).map(|(class, _)| class).collect::<Vec<_>>();
        assert_eq!(expand("595.79 ODE"), ["595", "595.7", "595.79"]);
        assert_eq!(expand("QL568.A6 O3 1999"), ["QL", "QL568", "QL568.A6"]);
        assert_eq!((expand("Éco 12"), expand("")), (vec!["Éco 12"], vec![]));
    }
}
