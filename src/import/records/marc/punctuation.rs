//! Converts ISBD punctuation to display form.

use std::borrow::Cow;

/// Joins the parts of a title, given with their MARC 21 subfield codes.
pub fn join_title_parts<'a>(parts: impl Iterator<Item = (u8, &'a str)>) -> String {
    // The punctuation at the end of one part determines the separator before the next.
    let (mut title, mut mark) = (String::new(), None);
    for (code, text) in parts.filter(|(code, _)| b"abhknp".contains(code)) {
        // The medium is omitted, but it carries the punctuation for the part after it.
        if code != b'h' {
            let separator = match (mark, code) {
                _ if title.is_empty() => "",
                (Some('='), _) => " = ",
                (Some(';'), _) => "; ",
                (Some(','), _) => ", ",
                (_, b'b') if !title.ends_with(['?', '!']) => ": ",
                _ if title.ends_with(['.', '?', '!']) => " ",
                _ => ". ",
            };
            title.extend([separator, strip_isbd_punctuation(text, false)]);
        }
        mark = text.chars().last();
    }
    title
}

/// Removes non-sorting markers and bidirectional control characters.
pub fn strip_control_marks(text: &str) -> Cow<'_, str> {
    const MARKS: [char; 11] = [
        '\u{88}', '\u{89}', '\u{98}', '\u{9c}', '\u{200e}', '\u{200f}', '\u{202a}', '\u{202b}', '\u{202c}', '\u{202d}',
        '\u{202e}',
    ];
    if memchr::memchr3(b'<', 0xc2, 0xe2, text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace(MARKS, "").replace("<<", "").replace(">>", "").into()
}

/// Removes the trailing punctuation that introduces the next subfield. A full stop stays in an abbreviation or an
/// ellipsis, and after an initial if `is_name`.
pub fn strip_isbd_punctuation(text: &str, is_name: bool) -> &str {
    const MARKS: [char; 8] = [' ', '/', ':', ';', ',', '=', '،', '؛'];
    let text = text.trim_end_matches(MARKS);
    let Some(stem) = text.strip_suffix('.') else { return text };
    let word = stem.rsplit([' ', '.', '-']).next().unwrap_or_default();
    let letters = word.chars().filter(|&c| !unicode_normalization::char::is_combining_mark(c)).count();
    let dotted = stem[..stem.len() - word.len()].ends_with('.');
    let abbreviated = ["etc", "Jr", "Sr", "Inc", "Co", "Ltd", "St", "&c"].contains(&word);
    if abbreviated || (dotted && letters <= 1) || (is_name && letters == 1) {
        text
    } else {
        stem.trim_end_matches(MARKS)
    }
}
