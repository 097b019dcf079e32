//! Classifies the words that have a function in titles, names and subject headings. `lexicon.txt` lists them.

use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashMap;

use super::tokenizer::{for_each_word, is_unspaced};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum WordClass {
    Article,
    Indefinite,
    Conjunction,
    /// Introduces an alternative title.
    Alternative,
    /// Opens a subtitle that describes the work.
    Question,
    /// A preposition within a name or a title.
    Particle,
    /// Beside a number, designates a volume of a sequence.
    Volume,
    /// Before a number, designates a work, such as an opus.
    Numbering,
    /// Designates a volume without a number.
    Part,
    Edition,
    /// Qualifies an edition without changing the work.
    Revision,
    /// Names a physical form.
    Carrier,
    Genre,
    /// After an indefinite article, describes the work.
    Description,
    /// Marks bracketed text as the name of a series.
    Series,
    /// Marks a separate work that accompanies another. Two words can be listed as one.
    Companion,
    Adaptation,
    /// A title of only these words is shared by several works of one author.
    Collective,
    /// Marks a uniform title as collective.
    Selection,
    /// Marks a title that names another volume each year.
    Periodic,
    /// A title of only these words identifies nothing.
    PlaceholderTitle,
    /// A name of only these words identifies nobody.
    PlaceholderName,
    /// An honorific, a degree or a relator.
    NameAffix,
    /// A subject heading of only these words names a form, not a topic.
    Form,
    Ordinal,
}

/// What is known about one word.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lexeme {
    /// One bit for each [`WordClass`].
    classes: u32,
    /// Its value, if it is a number in digits or words.
    pub number: Option<f32>,
    /// Equal for the words of one genre.
    pub genre: Option<u8>,
}

static LEXICON: LazyLock<HashMap<CompactString, Lexeme>> = LazyLock::new(|| {
    let (mut lexicon, mut genre_count) = (HashMap::<_, Lexeme>::default(), 0);
    let lines = include_str!("lexicon.txt").lines().filter(|line| !line.starts_with('#'));
    for (label, words) in lines.filter_map(|line| line.split_once(':')) {
        let number = label.parse::<f32>().ok();
        let class = match number {
            Some(_) => label.ends_with('.').then_some(WordClass::Ordinal),
            None => Some(label.parse().expect("lexicon.txt names only known classes")),
        };
        let genre = (class == Some(WordClass::Genre)).then_some(genre_count);
        genre_count += u8::from(genre.is_some());
        for_each_word(words, |word| {
            let lexeme = lexicon.entry(word.into()).or_default();
            lexeme.classes |= class.map_or(0, WordClass::bit);
            (lexeme.number, lexeme.genre) = (lexeme.number.or(number), lexeme.genre.or(genre));
        });
    }
    lexicon
});

pub fn list_words() -> impl Iterator<Item = (&'static str, Lexeme)> {
    LEXICON.iter().map(|(word, &lexeme)| (word.as_str(), lexeme))
}

impl WordClass {
    const fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl Lexeme {
    /// `word` must come from [`for_each_word`].
    #[inline]
    pub fn find(word: &str) -> Self {
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            return Self::parse_digits(word);
        }
        match LEXICON.get(word) {
            Some(&lexeme) => lexeme,
            None if !word.is_ascii() && word.starts_with(is_unspaced) => Self::parse_unspaced(word),
            None => Self::default(),
        }
    }

    #[inline]
    pub fn is(self, class: WordClass) -> bool {
        self.classes & class.bit() != 0
    }

    #[inline]
    pub fn is_any(self, classes: &[WordClass]) -> bool {
        classes.iter().any(|&class| self.is(class))
    }

    /// Parses `7`, `7.5` or an ordinal such as `7th`.
    fn parse_digits(word: &str) -> Self {
        let suffix = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let digits = &word[..word.len() - suffix.len()];
        let is_ordinal = matches!(suffix, "st" | "nd" | "rd" | "th" | "d" | "e" | "er" | "re" | "eme" | "te");
        // An `f32` is exact up to seven digits.
        let number = digits.parse().ok().filter(|_| digits.len() <= 7 && (suffix.is_empty() || is_ordinal));
        Self { classes: if is_ordinal { WordClass::Ordinal.bit() } else { 0 }, number, genre: None }
    }

    /// In a script without spaces, `word` can be a whole phrase. Its end decides its class.
    fn parse_unspaced(word: &str) -> Self {
        let numeral = word.trim_prefix('第').trim_end_matches(['巻', '卷', '部', '册', '冊', '集', '季']);
        if numeral.len() < word.len()
            && let Some(number) = parse_han_numeral(numeral)
        {
            return Self { classes: WordClass::Part.bit(), number: Some(number.into()), genre: None };
        }
        if ["소설", "소설집", "小説", "小说"].iter().any(|ending| word.ends_with(ending)) {
            return Self::find("novel");
        }
        let ending = word.char_indices().nth_back(1).and_then(|(start, _)| LEXICON.get(&word[start..]));
        Self { classes: ending.map_or(0, |lexeme| lexeme.classes & WordClass::Periodic.bit()), ..Self::default() }
    }
}

/// Parses a Chinese or Japanese numeral from 1 to 99.
fn parse_han_numeral(numeral: &str) -> Option<u8> {
    let parse_digit = |digit: &str| {
        (1..).zip("一二三四五六七八九".split_inclusive(|_| true)).find(|&(_, d)| d == digit).map(|(n, _)| n)
    };
    let Some((tens, units)) = numeral.split_once('十') else { return parse_digit(numeral) };
    let parse_or = |digit: &str, default| if digit.is_empty() { Some(default) } else { parse_digit(digit) };
    Some(10 * parse_or(tens, 1)? + parse_or(units, 0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_digits_and_in_words() {
        let numbers =
            ["07", "2.5", "3rd", "xiv", "zweiter", "第二十一巻", "第十部"].map(|word| Lexeme::find(word).number);
        assert_eq!(numbers, [7.0, 2.5, 3.0, 14.0, 2.0, 21.0, 10.0].map(Some));
        assert_eq!(["3x", "1.2.3", "9780306406157", "一", "bee"].map(|word| Lexeme::find(word).number), [None; 5]);
    }
}
