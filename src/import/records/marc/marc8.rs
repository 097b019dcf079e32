//! MARC-8 in Latin script: ASCII, ANSEL, and the three small sets of symbols.
//!
//! The crates that offer this either misplace accents or fail on the ligatures of romanised
//! Cyrillic. The tables are the Library of Congress's code tables; `?` marks an unused code.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Codes 0xA1 to 0xC8.
const LETTERS: &str = "ŁØĐÞÆŒʹ·♭®±ƠƯʼ?ʻłøđþæœʺı£ð?ơư??°ℓ℗©♯¿¡ß€";
/// Codes 0xE0 to 0xFE. They come before their letter, and in Unicode after it.
const ACCENTS: &str = "\u{309}\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30c}\u{30a}\u{fe20}\u{fe21}\u{315}\u{30b}\u{310}\
                       \u{327}\u{328}\u{323}\u{324}\u{325}\u{333}\u{332}\u{326}\u{31c}\u{32e}\u{fe22}\u{fe23}??\u{313}";
pub const ESCAPE: u8 = 0x1b;

/// `None` if the bytes are not MARC-8, or switch to another script.
pub fn decode(mut bytes: &[u8]) -> Option<String> {
    let look_up = |table: &str, index: usize| table.chars().nth(index).filter(|&character| character != '?');
    let (mut text, mut accents) = (String::new(), String::new());
    // While a symbol set is active: the ASCII codes that it remaps, and their characters.
    let mut symbols = ("", "");
    while let Some((&byte, rest)) = bytes.split_first() {
        bytes = rest;
        let character = match byte {
            ESCAPE => {
                (symbols, bytes) = match rest {
                    [b'b', rest @ ..] => (("0123456789()+-", "₀₁₂₃₄₅₆₇₈₉₍₎₊₋"), rest),
                    [b'p', rest @ ..] => (("0123456789()+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾⁺⁻"), rest),
                    [b'g', rest @ ..] => (("abc", "αβγ"), rest),
                    [b's', rest @ ..] | [b'(' | b',', b'B', rest @ ..] => (("", ""), rest),
                    // Selects ANSEL as G1, which is already the case.
                    [b')' | b'-', b'!', b'E', rest @ ..] | [b')' | b'-', b'E', rest @ ..] => (symbols, rest),
                    _ => return None,
                };
                continue;
            }
            // These bracket the words that sorting skips.
            0x88 | 0x89 => continue,
            0xe0..=0xfe => {
                accents.push(look_up(ACCENTS, usize::from(byte - 0xe0))?);
                continue;
            }
            0x8d => '\u{200d}',
            0x8e => '\u{200c}',
            0xa1..=0xc8 => look_up(LETTERS, usize::from(byte - 0xa1))?,
            ..0x80 => symbols.0.find(byte as char).map_or(Some(byte as char), |index| look_up(symbols.1, index))?,
            _ => return None,
        };
        text.push(character);
        text.extend(accents.drain(..));
    }
    // An accent with no letter after it is a sign of another encoding.
    accents.is_empty().then_some(text)
}

/// MARC-8 writes a character that it lacks as a reference such as `&#x2019;`. Many exports keep those in UTF-8.
pub fn resolve_references(text: &str) -> Cow<'_, str> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("&#[xX]([0-9a-fA-F]{4,6});").expect("the pattern is valid"));
    if memchr::memchr(b'&', text.as_bytes()).is_none() {
        return text.into();
    }
    REFERENCE.replace_all(text, |found: &Captures| {
        let character = u32::from_str_radix(&found[1], 16).ok().and_then(char::from_u32).filter(|c| !c.is_control());
        character.map_or_else(|| found[0].to_owned(), String::from)
    })
}

#[cfg(test)]
mod tests {
    use unicode_normalization::UnicodeNormalization;

    use super::*;

    #[test]
    fn decodes_accents_letters_and_symbols() {
        let composed = |bytes| decode(bytes).map(|text| text.nfc().collect::<String>());
        assert_eq!(composed(b"educa\xf0c\xe4ao, \xa1\xe2od\xe2z, Stra\xc7e").unwrap(), "educação, Łódź, Straße");
        assert_eq!(composed(b"CO\x1bb2\x1bs, \xebt\xecs\xfe?").unwrap(), "CO₂, t\u{fe20}s\u{fe21}?\u{313}");
        assert_eq!(composed(b"\x1b)!Ecaf\xe2e").unwrap(), "café");
        assert_eq!(resolve_references("miller&#x2019;s &#x0000; & co"), "miller’s &#x0000; & co");
        assert_eq!(composed(b"\x1b(NwOJNA"), None);
    }
}
