//! Tokenizes text in any script, folding case and accents and dropping punctuation.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashSet;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Calls `visit` with each token of `text`: its words, or their character bigrams in a script without spaces.
#[inline]
pub fn for_each_token(text: &str, mut visit: impl FnMut(&str)) {
    for_each_word(text, |word| {
        let starts = || word.char_indices().map(|(start, _)| start).chain([word.len()]);
        if word.starts_with(is_unspaced) && starts().count() > 3 {
            starts().zip(starts().skip(2)).for_each(|(start, end)| visit(&word[start..end]));
        } else {
            visit(word);
        }
    });
}

/// Calls `visit` with each folded word of `text`. In a script without spaces, a word is a whole run of characters.
#[inline]
pub fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
    if !text.is_ascii() {
        return for_each_unicode_word(text, &mut visit);
    }
    let (bytes, mut start) = (text.as_bytes(), 0);
    while start < bytes.len() {
        let (mut end, mut has_uppercase) = (start, false);
        while end < bytes.len() && (bytes[end].is_ascii_alphanumeric() || (end > start && is_word_symbol(bytes, end))) {
            has_uppercase |= bytes[end].is_ascii_uppercase();
            end += 1;
        }
        if has_uppercase {
            let mut lowercase = CompactString::new(&text[start..end]);
            lowercase.make_ascii_lowercase();
            visit(&lowercase);
        } else if end > start {
            visit(&text[start..end]);
        }
        start = end + 1;
    }
}

/// Whether the symbol at `index` belongs to the word before it, as in `2.5`, `C++` and `F#`.
#[inline]
pub fn is_word_symbol(bytes: &[u8], index: usize) -> bool {
    let (previous, next) = (bytes[index.saturating_sub(1)], bytes.get(index + 1).copied().unwrap_or(b' '));
    match bytes[index] {
        b'.' => previous.is_ascii_digit() && next.is_ascii_digit(),
        b'+' if previous == b'+' => true,
        b'+' | b'#' => previous.is_ascii_alphabetic() && !next.is_ascii_alphanumeric(),
        _ => false,
    }
}

fn for_each_unicode_word(text: &str, visit: &mut dyn FnMut(&str)) {
    let (mut word, mut is_word_unspaced) = (String::new(), false);
    for (index, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if !word.is_empty() && index < text.len() && (is_word_symbol(text.as_bytes(), index) || matches!(c, '♭' | '♯'))
        {
            word.push(c);
            continue;
        }
        fold_character(c, |folded| {
            let is_letter = folded.is_alphanumeric() || is_combining_mark(folded);
            if !word.is_empty() && (!is_letter || is_unspaced(folded) != is_word_unspaced) {
                visit(&word);
                word.clear();
            }
            if is_letter {
                is_word_unspaced = is_unspaced(folded);
                word.push(folded);
            }
        });
    }
}

/// Returns `text` in lower case and without accents. Punctuation is kept.
#[inline]
pub fn fold_text(text: &str) -> CompactString {
    if text.is_ascii() {
        return CompactString::new(text).to_ascii_lowercase();
    }
    let mut folded = CompactString::default();
    text.chars().for_each(|c| fold_character(c, |c| folded.push(c)));
    folded
}

#[inline]
fn fold_character(c: char, mut push: impl FnMut(char)) {
    if c.is_ascii() || is_unspaced(c) {
        return push(c.to_ascii_lowercase());
    }
    decompose_compatible(c, |part| match part {
        // Accents, Hebrew and Arabic vowel signs, the marks of romanisation, and the soft hyphen.
        '\u{2b9}'..='\u{36f}'
        | '\u{591}'..='\u{5bd}'
        | '\u{5c1}'..='\u{5c7}'
        | '\u{64b}'..='\u{65f}'
        | '\u{640}'
        | '\u{fe20}'..='\u{fe2f}'
        | '\u{ad}' => {}
        _ => part.to_lowercase().for_each(|lowercase| match fold_letter(lowercase) {
            Some(folded) => folded.chars().for_each(&mut push),
            None => push(lowercase),
        }),
    });
}

/// Whether `c` is Thai, Lao, Burmese, Khmer, Japanese or Chinese, or Korean, whose words include their particles.
#[inline]
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}' | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{323af}')
}

/// Returns the common substitute for a letter that has no Unicode decomposition.
fn fold_letter(letter: char) -> Option<&'static str> {
    Some(match letter {
        'œ' => "oe",
        'æ' => "ae",
        'ß' => "ss",
        'þ' => "th",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ı' => "i",
        'ς' => "σ",
        'ی' | 'ى' => "ي",
        'ک' => "ك",
        _ => return None,
    })
}

pub fn tokenize(text: &str) -> Vec<CompactString> {
    let mut words = Vec::new();
    for_each_token(text, |word| words.push(word.into()));
    words
}

/// A hash with a fixed seed, so that results are equal in every process.
#[inline]
pub fn stable_hash(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// Hashes the letters of `words` without the spaces between them, so that "Moby-Dick" equals "MobyDick". A spelt-out
/// umlaut equals the plain vowel, to which an umlaut is folded.
pub fn hash_letters<'a>(words: impl IntoIterator<Item = &'a str>) -> u64 {
    // FNV-1a, which needs no buffer.
    let mut hash = 0xcbf2_9ce4_8422_2325u64;
    for word in words {
        let mut previous = 0;
        for byte in word.bytes() {
            if byte != b'e' || !matches!(previous, b'a' | b'o' | b'u') {
                hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
            previous = byte;
        }
    }
    stable_hash(hash)
}

/// Whether `word` is a single Latin letter, or an article, preposition or similar in a common catalogue language.
#[inline]
pub fn is_stop_word(word: &str) -> bool {
    static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        "the an and of in on to for with from by at or as is are its it into about my your our you how what why not no this that
         le la les un une des du de et en au aux dans sur pour par avec ou est ne pas qui que qu ce cette ces se sa son ses je il nous vous selon tout tous
         der die das den dem ein eine einer eines und im zu zur zum von vom mit fur auf aus bei nach uber als
         el los las del al con por para una lo gli di della delle dei nel alla dell da do dos os em um uma het een van voor och av og
         и в на с о по для из к في من على الي של על"
            .split_whitespace()
            .collect()
    });
    word.len() <= 6 && (matches!(word.as_bytes(), [b'a'..=b'z']) || STOP_WORDS.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_any_script() {
        for (text, expected) in [
            ("L’Œuvre de Brontë, H.G.", "l oeuvre de bronte h g"),
            ("Alice's 2nd", "alice s 2nd"),
            ("C++, C# and A+B, v. 2.5. Saga #3", "c++ c# and a b v 2.5 saga 3"),
            ("C++와 B♭, é 2.5", "c++ 와 b♭ e 2.5"),
            ("Straße ΟΔΌΣ Vi︠a︡tkin Nūrī, ʻAbd", "strasse οδοσ viatkin nuri abd"),
            ("日本の歴史 2 ＡＢ 猫", "日本 本の の歴 歴史 2 ab 猫"),
            ("हिन्दी साहित्य", "हिन्दी साहित्य"),
            ("שָׁלוֹם", "שלום"),
        ] {
            assert_eq!(tokenize(text).join(" "), expected);
        }
    }
}
