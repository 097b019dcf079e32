//! The order of class marks on a shelf.

use compact_str::CompactString;

use super::tokenizer::fold_text;
use super::{Field, RecordFields};

/// Ends each part of a key. It sorts before digits and letters, so a shorter part comes first.
const PART_END: char = ' ';
/// Stands before the `b` of `D548b`, which follows every volume of `D548`, and precedes `D5481`.
const WORK_MARK_START: char = '!';
/// Ends the class mark in a key, and sorts before any further part.
const MARK_END: char = '\u{1}';
/// The number of letters of the author or title that order records with equal marks.
const TIE_BREAK_LENGTH: usize = 6;

/// Returns a key that sorts as the records stand on the shelf, or `None` if the record has no class mark.
pub fn build_shelf_key(fields: &RecordFields) -> Option<CompactString> {
    let mut key = encode_class_mark(fields.get(Field::ClassMark)?);
    let entry = fields.get(Field::Author).or_else(|| fields.get(Field::Title)).unwrap_or_default();
    let letters: CompactString = entry.chars().filter(|c| c.is_alphanumeric()).take(TIE_BREAK_LENGTH).collect();
    key.pop()?;
    key.push(MARK_END);
    key.push_str(&fold_text(&letters));
    Some(key)
}

/// The class number is a decimal, as in `595.79` and `QA76.73`. The digits of a cutter such as `J38` are a fraction.
/// Any other number, such as a year or a volume's, is an integer.
fn encode_class_mark(mark: &str) -> CompactString {
    let (class, item) =
        mark.split_at(mark.find(|c: char| !c.is_ascii_digit() && !"./'".contains(c)).unwrap_or(mark.len()));
    // In a Dewey number, slashes and primes only show where it may be cut short.
    let is_dewey = class.find(['.', '/', '\'']) == Some(3) && class.contains('.');
    let mark: CompactString = class.split(|c| is_dewey && matches!(c, '/' | '\'')).chain([item]).collect();
    let has_capitals = mark.contains(char::is_uppercase);

    let (mut key, mut rest, mut has_class_number) = (CompactString::default(), mark.as_str(), false);
    loop {
        take_while(&mut rest, |c| !c.is_alphanumeric());
        let letters = take_while(&mut rest, |c| c.is_alphanumeric() && !c.is_ascii_digit());
        let digits = take_while(&mut rest, |c| c.is_ascii_digit());
        if letters.is_empty() && digits.is_empty() {
            return key;
        }
        key.push_str(&fold_text(letters));
        // Beside capitals, small letters name a volume or a copy, as in `v10`.
        let is_cutter = has_class_number && letters.starts_with(|c: char| c.is_uppercase() || !has_capitals);
        if is_cutter {
            key.push_str(digits);
        } else if !digits.is_empty() {
            key.extend((!letters.is_empty()).then_some(PART_END));
            let integer = digits.trim_start_matches('0');
            // With its length first, a number sorts by its value, and before any letter.
            key.push(char::from(b'0' + integer.len().min(40) as u8));
            key.push_str(integer);
            while !has_class_number && matches!(rest.as_bytes(), [b'.' | b',', b'0'..=b'9', ..]) {
                rest = &rest[1..];
                key.push_str(take_while(&mut rest, |c| c.is_ascii_digit()));
            }
            has_class_number = true;
        }
        key.push(if has_capitals && rest.starts_with(char::is_lowercase) { WORK_MARK_START } else { PART_END });
    }
}

/// Removes the longest prefix of `text` whose characters satisfy `predicate`, and returns it.
fn take_while<'a>(text: &mut &'a str, predicate: impl Fn(char) -> bool) -> &'a str {
    let prefix;
    (prefix, *text) = text.split_at(text.find(|c| !predicate(c)).unwrap_or(text.len()));
    prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_key(mark: &str, author: &str) -> Option<CompactString> {
        build_shelf_key(&RecordFields::default().with_changes([(Field::ClassMark, mark), (Field::Author, author)]))
    }

    #[test]
    fn class_marks_sort_as_on_the_shelf() {
        for shelf in [
            "004 | 5.1 | 005.133 | 005.2 | 020 | 595 ZED | 595.7 | 595.79 ODE | 595.799 | 595.8 | 823 A1 | 823.8 A93 \
             | 823.8 A932 | 823.8 A94 | 823.8 D548 v.2 | 823.8 D548 v.10 | 823.8 D548b | 823.8 D5481 | 823.8 DIC | 823.91 | 823.912",
            "B72 | B105 .A8 | BF1 | Q1 | QA9 | QA76 1990 | QA76 .A1 | QA76.5 | QA76.73.C15 | QA76.73.J38 B5 1999 \
             | QA76.73.J38 B5 2005 | QA76.73.J38 B52 | QA76.73.J4 | QA76.76 | QA76.8 | QA100 v2 | QA100 v10 | QB1",
            "DVD 9 | DVD 10 | FIC ABE | FIC ÉCO | FIC ODE | J 599.75 | J 599.8 | J 600",
        ] {
            let marks: Vec<_> = shelf.split(" | ").collect();
            for [a, b] in marks.array_windows() {
                assert!(build_key(a, "Zed") < build_key(b, "Abe"), "{a} comes before {b}");
            }
        }
    }

    #[test]
    fn spellings_of_one_mark_are_equal_and_the_author_breaks_the_tie() {
        for [a, b] in [["823/.8", "823.8"], ["595.79/9", "595.799"], ["qa 76.73 .j38", "QA76.73.J38"]] {
            assert_eq!(build_key(a, ""), build_key(b, ""));
        }
        assert!(build_key("823", "Émery") < build_key("823", "Ode"));
        assert_eq!([build_key("", "Ode"), build_key("--", "Ode")], [None, None]);
    }
}
