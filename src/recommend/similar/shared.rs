//! Finds what two records share, in the records' own spelling, for explanations.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::terms::{Meaning, TermKind, for_each_content_word, for_each_term};
use crate::catalog::RecordFields;

/// In the order in which they are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SharedTerm {
    Series,
    Author,
    Subject,
    /// A subject of either record that has a word of the other.
    RelatedSubject,
    Class,
    TitleWord,
    SummaryWord,
}

/// Returns what two works share, each given by the records of its indexed editions. A publisher's series is included
/// only if `includes_series`, which the caller knows from the entry's reason.
pub fn find_shared_terms(
    seed: &[&RecordFields],
    candidate: &[&RecordFields],
    includes_series: bool,
) -> Vec<(SharedTerm, String)> {
    let [seed_terms, candidate_terms] = [seed, candidate].map(|editions| {
        let mut terms = Vec::new();
        editions.iter().for_each(|fields| for_each_term(fields, &BTreeSet::new(), |term| terms.push(term)));
        terms.retain(|term| term.meaning != Meaning::None && (includes_series || term.kind != TermKind::Series));
        terms
    });
    // The first occurrence of a word is in the title if it is there, and else in a subject.
    let mut unmatched: HashMap<_, _> = seed_terms.into_iter().rev().map(|term| (term.key, term)).collect();
    let mut shared = Vec::new();
    for term in candidate_terms {
        let Some(seed_term) = unmatched.remove(&term.key) else { continue };
        let quoted = if seed_term.kind > term.kind { seed_term } else { term };
        shared.push(match quoted.kind {
            TermKind::Series => (SharedTerm::Series, quoted.source),
            TermKind::Author => (SharedTerm::Author, quoted.source),
            TermKind::Heading => (SharedTerm::Subject, quoted.source),
            TermKind::SubjectWord => (SharedTerm::RelatedSubject, quoted.source),
            TermKind::ClassMark => (SharedTerm::Class, quoted.source),
            TermKind::TitleWord => (SharedTerm::TitleWord, find_word(quoted.source, quoted.key)),
            TermKind::SummaryWord => (SharedTerm::SummaryWord, find_word(quoted.source, quoted.key)),
        });
    }
    // A shared heading subsumes its words, and the narrowest class subsumes the broader ones.
    let has_subject = shared.iter().any(|&(kind, _)| kind == SharedTerm::Subject);
    let narrowest_class = shared.iter().rfind(|&&(kind, _)| kind == SharedTerm::Class).copied();
    let mut seen = HashSet::default();
    shared.retain(|&term| match term.0 {
        SharedTerm::RelatedSubject if has_subject => false,
        SharedTerm::Class => Some(term) == narrowest_class,
        _ => seen.insert(term),
    });
    // The longest words of a summary are the most specific.
    shared.sort_by_key(|&(kind, text)| (kind, (kind == SharedTerm::SummaryWord).then_some(!text.len())));
    shared.into_iter().map(|(kind, text)| (kind, text.into())).collect()
}

/// Returns the word of `text` that yields the token `key`, without the punctuation around it.
fn find_word(text: &str, key: u64) -> &str {
    let has_key = |word: &&str| {
        let mut is_found = false;
        for_each_content_word(word, |other, _| is_found |= other == key);
        is_found
    };
    let word = text.split([' ', '\'', '’', '，', '。', '、']).find(has_key).unwrap_or(text);
    word.trim_matches(|c: char| {
        !c.is_alphanumeric() && !matches!(c, '+' | '#') && !unicode_normalization::char::is_combining_mark(c)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Field;

    #[test]
    fn terms_are_quoted_as_the_record_spells_them() {
        let build = |title, subjects| {
            RecordFields::default().with_changes([(Field::Title, title), (Field::Subjects, subjects)])
        };
        let seed = build("L'Égypte and when it fell, 1910", "Pharaons\nElectronic books");
        let candidate = build("When «ÉGYPTE» rose: 1910", "Tombeaux des pharaons--Thèbes\nElectronic books");
        assert_eq!(
            find_shared_terms(&[&seed], &[&candidate], true),
            [
                (SharedTerm::RelatedSubject, "Tombeaux des pharaons--Thèbes".into()),
                (SharedTerm::TitleWord, "ÉGYPTE".into())
            ]
        );
    }
}
