//! Finds the words of a title that designate a volume or an edition.

use std::ops::Range;

use super::segments::{Word, split_words};
use crate::catalog::lexicon::WordClass;
use crate::catalog::tokenizer::stable_hash;

/// A larger number without a word such as "volume" is usually a year.
const MAX_BARE_VOLUME: f32 = 999.0;

/// Words such as "Vol. 7", "Level B", "第一部" or a final "2".
pub struct Designation {
    pub range: Range<usize>,
    /// One key for each number or letter, equal for every spelling of it.
    pub keys: Vec<u64>,
    /// Its value, unless it is a letter or a range.
    pub number: Option<f32>,
    pub kind: DesignationKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DesignationKind {
    Volume,
    /// A number that may be a volume's or part of the name, as in "Rocky 2" and "Catch-22".
    Bare,
    /// A number such as an opus or a year, which implies no reading order.
    Other,
}

impl Designation {
    /// Returns the first designation in `words`.
    pub fn find(words: &[Word]) -> Option<Self> {
        (0..words.len()).find_map(|start| Self::match_at(words, start))
    }

    fn match_at(words: &[Word], start: usize) -> Option<Self> {
        let word = &words[start];
        let is_boundary = |index: usize| words.get(index).is_none_or(|word| word.follows_punctuation);
        let is_value = |index: usize| {
            words.get(index).is_some_and(|word| {
                // "The book I read" has no volume.
                word.is_digits()
                    || ((word.lexeme.number.is_some() || word.is_single_letter()) && is_boundary(index + 1))
            })
        };
        // A range such as "1-3" or "2022/23" has several values.
        let scan_values = |first: usize| {
            let is_continued = |word: &&Word| word.is_digits() && !word.follows_punctuation;
            first..first + 1 + words[first + 1..].iter().take_while(is_continued).count()
        };
        let is_counter = |index: usize| {
            words.get(index).is_some_and(|word| word.is(WordClass::Volume) && !word.is_single_letter())
                && !is_value(index + 1)
                && (is_boundary(index + 1) || !words[index].text.is_ascii())
        };
        let (values, kind) = if word.lexeme.is_any(&[WordClass::Volume, WordClass::Numbering]) && is_value(start + 1) {
            let kind = if word.is(WordClass::Volume) { DesignationKind::Volume } else { DesignationKind::Other };
            (scan_values(start + 1), kind)
        } else if word.is(WordClass::Part) && is_boundary(start + 1) {
            (start..start + 1, DesignationKind::Volume)
        } else if word.lexeme.number.is_none() {
            return None;
        } else if (word.is_digits() || word.is(WordClass::Ordinal)) && is_counter(start + 1) {
            (start..start + 1, DesignationKind::Volume)
        } else {
            let (values, is_set_off) = (scan_values(start), word.is_digits() && word.follows_punctuation);
            if values.end < words.len() && !(is_set_off && is_boundary(values.end)) {
                return None;
            }
            match word.lexeme.number {
                Some(number) if number > MAX_BARE_VOLUME => (values, DesignationKind::Other),
                _ if is_set_off => (values, DesignationKind::Volume),
                _ => (values, DesignationKind::Bare),
            }
        };
        let to_key = |word: &Word| {
            word.lexeme.number.map_or_else(|| stable_hash(&word.text), |number| stable_hash(number.to_bits()))
        };
        Some(Self {
            range: start..values.end + usize::from(is_counter(values.end)),
            keys: words[values.clone()].iter().map(to_key).collect(),
            number: words[values.start].lexeme.number.filter(|_| values.len() == 1),
            kind,
        })
    }
}

/// Removes a statement such as "3rd revised edition" from `words`. Other words beside "edition", as in "teacher's
/// edition", may name another work and are kept.
pub fn remove_edition_statement(words: &mut Vec<Word>) {
    let Some(index) = words.iter().rposition(|word| word.is(WordClass::Edition)) else { return };
    let is_modifier =
        |word: &&Word| word.lexeme.is_any(&[WordClass::Revision, WordClass::Conjunction, WordClass::Carrier]);
    let end = index + 1 + words[index + 1..].iter().take_while(is_modifier).count();
    let mut start = index;
    while start > 0 && is_modifier(&&words[start - 1]) {
        start -= 1;
    }
    // The 10 of "Windows 10 revised edition" is not an edition's number.
    let is_edition_number = |position: usize| {
        let word = &words[position];
        let is_set_off = word.is_digits() && (word.follows_punctuation || position == 0);
        word.lexeme.number.is_some_and(|number| number <= MAX_BARE_VOLUME)
            && (word.is(WordClass::Ordinal) || is_set_off)
    };
    if start > 0 && is_edition_number(start - 1) {
        start -= 1;
    }
    // "Ed" can be a name, and "edition" a topic.
    if words.get(end).is_none_or(|next| next.follows_punctuation) {
        words.drain(start..end);
    }
}

/// Returns the number in a value such as `7`, `v. 7`, `VII` or `7,5`. A range such as `1-3` has none.
pub fn parse_volume_number(text: &str) -> Option<f32> {
    let is_decimal = text.split_once(',').is_some_and(|(whole, fraction)| {
        fraction.len() == 1 && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    });
    // In "12(1)", the issue follows the volume.
    let text = text.replace(',', if is_decimal { "." } else { "," }).replace('(', ",");
    let words = split_words(&text);
    match Designation::find(&words) {
        Some(designation) if designation.range.start == 0 || !words[0].is_digits() => designation.number,
        _ => words.iter().find(|word| word.is_digits())?.lexeme.number,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_number_is_read_in_any_spelling() {
        for text in
            ["7", "07", "v. 7.", "Bd. VII", "#7", "no. 7", "7. Band", "第7巻", "book seven", "7(2)", "v. 7, no. 2"]
        {
            assert_eq!(parse_volume_number(text), Some(7.0), "{text}");
        }
        assert_eq!(["7.5", "7,5", "0"].map(parse_volume_number), [7.5, 7.5, 0.0].map(Some));
        assert_eq!(["1-3", "v. 1-3", "prequel", ""].map(parse_volume_number), [None; 4]);
    }
}
