//! Splits a title at its punctuation into segments of classified words.

use compact_str::CompactString;

use crate::catalog::lexicon::{Lexeme, WordClass};
use crate::catalog::tokenizer::{for_each_word, is_word_symbol};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SegmentKind {
    Main,
    Subtitle,
    /// Follows "or".
    Alternative,
    /// The title in another language, after ` = `.
    Parallel,
    /// Bracketed text at the end of another segment.
    Note,
}

#[derive(Debug, Clone)]
pub struct Word {
    pub text: CompactString,
    pub lexeme: Lexeme,
    /// A comma, a full stop or a number sign precedes it.
    pub follows_punctuation: bool,
}

impl Word {
    #[inline]
    pub fn is(&self, class: WordClass) -> bool {
        self.lexeme.is(class)
    }

    pub fn is_digits(&self) -> bool {
        self.lexeme.number.is_some() && self.text.ends_with(|c: char| c.is_ascii_digit())
    }

    pub fn is_single_letter(&self) -> bool {
        self.text.len() <= 2 && self.text.chars().count() == 1 && self.lexeme.number.is_none()
    }
}

pub fn split_words(text: &str) -> Vec<Word> {
    let (mut words, mut start) = (Vec::with_capacity(text.len() / 4), 0);
    let is_punctuation = |&(index, c): &(usize, char)| match c {
        '.' | '#' => !is_word_symbol(text.as_bytes(), index),
        _ => matches!(c, ',' | '、' | '，' | '،'),
    };
    for (end, punctuation) in text.char_indices().filter(is_punctuation).chain([(text.len(), ' ')]) {
        let mut follows_punctuation = start > 0;
        for_each_word(&text[start..end], |word| {
            let follows_punctuation = std::mem::take(&mut follows_punctuation);
            words.push(Word { text: word.into(), lexeme: Lexeme::find(word), follows_punctuation });
        });
        start = end + punctuation.len_utf8();
    }
    words
}

/// Calls `visit` with the kind and text of each segment of `title`, in order.
pub fn for_each_segment<'t>(title: &'t str, mut visit: impl FnMut(SegmentKind, &'t str)) {
    let (mut kind, mut start, mut index) = (SegmentKind::Main, 0, 0);
    while let Some(c) = title[index..].chars().next() {
        let mut next = index + c.len_utf8();
        let has_words = || title[start..index].contains(char::is_alphanumeric);
        if let Some(next_kind) = classify_separator(c, &title[next..]) {
            if has_words() {
                visit(kind, &title[start..index]);
                kind = next_kind;
            }
            start = next;
        } else if is_opening_bracket(c) {
            next = index + measure_brackets(&title[index..]);
            // Other brackets are part of their segment: "Logic (and more) for all", "Saga : (the return)".
            let ends_segment = title[next..].trim_start().chars().next().is_none_or(|c| !c.is_alphanumeric());
            if ends_segment && (has_words() || title[..start].ends_with(is_closing_bracket)) {
                visit(kind, &title[start..index]);
                visit(SegmentKind::Note, &title[index..next]);
                (kind, start) = (SegmentKind::Subtitle, next);
            }
        }
        index = next;
    }
    visit(kind, &title[start..]);
}

/// Returns the kind of segment that `c` opens, given the text after it.
#[inline]
fn classify_separator(c: char, rest: &str) -> Option<SegmentKind> {
    match c {
        ':' | '：' | ';' | '；' | '؛' => Some(SegmentKind::Subtitle),
        '/' if rest.starts_with(' ') => Some(SegmentKind::Subtitle),
        '=' if rest.starts_with(' ') => Some(SegmentKind::Parallel),
        _ => None,
    }
}

#[inline]
fn is_opening_bracket(c: char) -> bool {
    matches!(c, '(' | '[' | '（' | '［' | '【' | '〔' | '〈')
}

fn is_closing_bracket(c: char) -> bool {
    matches!(c, ')' | ']' | '）' | '］' | '】' | '〕' | '〉')
}

/// Returns the length in bytes of the bracketed text at the start of `text`, which is all of it if it is not closed.
fn measure_brackets(text: &str) -> usize {
    let mut depth = 0;
    let end = text.char_indices().find(|&(_, c)| {
        depth += i32::from(is_opening_bracket(c)) - i32::from(is_closing_bracket(c));
        depth == 0
    });
    end.map_or(text.len(), |(index, c)| index + c.len_utf8())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_are_a_note_only_at_the_end_of_a_segment() {
        for (title, expected) in [
            ("A (b: c (d)) [e]: f = g", "Main A|Note (b: c (d))|Note [e]|Subtitle f|Parallel g"),
            ("(A) b (c) d : (e)", "Main (A) b (c) d|Subtitle (e)"),
            (": A/B (c", "Main A/B|Note (c"),
        ] {
            let mut segments = Vec::new();
            for_each_segment(title, |kind, text| {
                segments.extend((!text.trim().is_empty()).then(|| format!("{kind:?} {}", text.trim())))
            });
            assert_eq!(segments.join("|"), expected);
        }
    }
}
