//! Parses authors' names, so that the forms of one name can be matched.

use compact_str::CompactString;

use crate::catalog::lexicon::{Lexeme, WordClass};
use crate::catalog::tokenizer::{for_each_word, hash_letters, is_unspaced, stable_hash};

/// Text is represented by hashes.
#[derive(Debug, Clone, Copy)]
pub struct AuthorName {
    /// Ignores the order of the words, dates, qualifiers and middle initials.
    pub full_name: u64,
    /// Like `full_name`, and also ignores a single middle name.
    pub short_name: u64,
    pub surname: u64,
    /// The surname without the letters in which transliterations differ.
    pub surname_skeleton: u32,
    pub initial: Option<char>,
    /// The first forename, if it is written in full.
    pub forename: Option<u32>,
    /// The words that are neither surname nor first forename.
    pub middle_names: Option<u32>,
    /// Bracketed text, such as a corporate body's country.
    pub qualifier: Option<u32>,
    pub birth_year: Option<u16>,
    /// It is inverted or has initials, which the names of corporate bodies seldom do.
    pub is_personal: bool,
}

struct NamePart {
    text: CompactString,
    is_initial: bool,
    follows_comma: bool,
}

/// Returns the text and parsed form of each name in an author field, apart from placeholders such as "Anonymous".
pub fn parse_authors(authors: &str) -> impl Iterator<Item = (&str, AuthorName)> {
    authors.split(';').filter_map(|name| Some((name.trim(), AuthorName::parse(name)?)))
}

impl AuthorName {
    fn parse(text: &str) -> Option<Self> {
        let (name, bracketed) = text.trim_start_matches(['[', ' ']).split_once('(').unwrap_or((text, ""));
        let parts = split_name(name)?;
        let words = || parts.iter().enumerate().filter(|(_, part)| !part.is_initial);
        let is_inverted = parts.iter().any(|part| part.follows_comma);
        let (surname_index, surname) = words().rfind(|(_, part)| !part.follows_comma).or(words().next())?;
        let forename_index =
            (0..parts.len()).find(|&index| index != surname_index && parts[index].follows_comma == is_inverted);
        let first_forename = forename_index.map(|index| &parts[index]);
        let initial = first_forename.and_then(|part| part.text.chars().next());
        let hash_part = |part: &NamePart| hash_letters([part.text.as_str()]);
        let full_name = if surname.text.starts_with(is_unspaced) {
            hash_letters(parts.iter().map(|part| part.text.as_str()))
        } else {
            let sum = words().map(|(_, part)| hash_part(part)).fold(0, u64::wrapping_add);
            let has_only_initials =
                words().count() == 1 || (is_inverted && words().all(|(_, part)| !part.follows_comma));
            if has_only_initials { stable_hash((sum, initial)) } else { sum }
        };
        let middle_names = words()
            .filter(|&(index, _)| index != surname_index && Some(index) != forename_index)
            .map(|(_, part)| hash_part(part) as u32);
        let mut qualifier = None;
        for_each_word(bracketed, |word| {
            if !word.starts_with(|c: char| c.is_ascii_digit()) {
                qualifier = Some(stable_hash((qualifier, word)) as u32);
            }
        });
        let short_name = match first_forename.filter(|part| !part.is_initial && words().count() == 3) {
            Some(forename) => hash_part(surname).wrapping_add(hash_part(forename)),
            None => full_name,
        };
        let (surname, surname_skeleton) = match surname.text.starts_with(is_unspaced) {
            true => (full_name, full_name),
            false => (hash_part(surname), hash_skeleton(&surname.text)),
        };
        // A number that is no date numbers a body, as in "Ensemble 13".
        let last_word = name.rsplit(' ').next().filter(|word| word.len() <= 3 && word.parse::<u16>().is_ok());
        Some(Self {
            full_name,
            short_name,
            surname,
            surname_skeleton: surname_skeleton as u32,
            initial: initial.filter(|&initial| !is_unspaced(initial)),
            forename: first_forename.filter(|part| !part.is_initial).map(|part| hash_part(part) as u32),
            middle_names: middle_names.reduce(u32::wrapping_add),
            qualifier: qualifier.or(last_word.map(|number| stable_hash(number) as u32)),
            birth_year: find_birth_year(text),
            is_personal: is_inverted || parts.iter().any(|part| part.is_initial),
        })
    }
}

/// Returns the words and initials of `name`, without dates and affixes. Returns `None` for a placeholder.
fn split_name(name: &str) -> Option<Vec<NamePart>> {
    let (mut parts, mut is_placeholder) = (Vec::with_capacity(4), true);
    let has_lowercase = name.contains(char::is_lowercase);
    for (clause_index, clause) in name.split([',', '،', '，']).enumerate() {
        // In "Ann Ode, M.D." the letters are a degree, and in "Ode, M.D." initials.
        if parts.len() >= 2 && matches!(clause.trim(), "M.D." | "Ph.D." | "Ph. D.") {
            continue;
        }
        for raw_word in clause.split(' ') {
            let is_run_of_initials =
                has_lowercase && raw_word.len() <= 3 && raw_word.bytes().all(|byte| byte.is_ascii_uppercase());
            for_each_word(raw_word, |word| {
                let lexeme = Lexeme::find(word);
                if !lexeme.is(WordClass::NameAffix) && !word.starts_with(|c: char| c.is_ascii_digit()) {
                    let is_letter = word.chars().count() == 1 && !word.starts_with(is_unspaced);
                    let is_initial = is_letter || is_run_of_initials;
                    is_placeholder &=
                        is_initial || lexeme.is_any(&[WordClass::PlaceholderName, WordClass::Conjunction]);
                    parts.push(NamePart { text: word.into(), is_initial, follows_comma: clause_index > 0 });
                }
            });
        }
    }
    (!is_placeholder).then_some(parts)
}

/// Hashes the first letter and the consonants, so that "Dostoevsky" equals "Dostojewski". A short name is kept whole.
fn hash_skeleton(surname: &str) -> u64 {
    let is_kept = |&(index, letter): &(usize, u8)| index == 0 || surname.len() < 7 || !b"aeiouyjh".contains(&letter);
    let letters =
        surname.bytes().enumerate().filter(is_kept).map(|(_, letter)| if letter == b'w' { b'v' } else { letter });
    letters.fold(0, |hash, letter| stable_hash((hash, letter)))
}

/// Returns the year before the hyphen in dates such as `1802-1885` or `1950-`.
fn find_birth_year(name: &str) -> Option<u16> {
    let start = name.find(|c: char| c.is_ascii_digit())?;
    let (year, rest) = name[start..].split_at_checked(4)?;
    year.parse().ok().filter(|_| rest.trim_start_matches(['?', ' ']).starts_with(['-', '–']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_no_author() {
        let placeholders =
            "[Anonymous]; N.N.; AA.VV.; Various Artists; Auteur inconnu; Коллектив авторов; et al.; 佚名; ?";
        assert_eq!(parse_authors(placeholders).count(), 0);
        assert_eq!(parse_authors("Na, Ann; MTV; Dr. Seuss; 한강").count(), 4);
    }
}
