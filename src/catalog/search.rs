//! Ranked keyword search over records.

use compact_str::CompactString;

use super::tokenizer::{for_each_token, stable_hash, tokenize};
use super::{Field, RecordFields};

const MAX_WORDS: usize = 32;

/// Search words, matched as prefixes in any order, ignoring case and accents.
pub struct SearchQuery {
    words: Vec<CompactString>,
    bloom_filter: PrefixBloomFilter,
}

/// A 128-bit Bloom filter of a record's word prefixes. It excludes most records without reading their fields.
#[derive(Debug, Clone, Copy, Default)]
pub struct PrefixBloomFilter(u128);

impl PrefixBloomFilter {
    /// A shorter query word sets no bits.
    const MIN_PREFIX_BYTES: usize = 3;

    pub fn from_fields(description: &RecordFields) -> Self {
        let mut bloom_filter = Self::default();
        let values = description.values();
        for field in [Field::Title, Field::RomanisedTitle, Field::Author] {
            for_each_token(values[field as usize], |word| bloom_filter.add(word));
        }
        bloom_filter
    }

    fn add(&mut self, word: &str) {
        // The longer prefix distinguishes words with a common stem.
        for length in [Self::MIN_PREFIX_BYTES, 2 * Self::MIN_PREFIX_BYTES] {
            if let Some(hash) = word.as_bytes().get(..length).map(stable_hash) {
                self.0 |= 1 << (hash % 128) | 1 << (hash / 128 % 128);
            }
        }
    }
}

/// The sort key of a match. Lower is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MatchRank {
    prefix_match_count: u32,
    /// The main title has words beside the query's, as that of a study of the requested work does.
    is_longer_title: bool,
    /// The main title matches whole, and no query word is in the author's name.
    lacks_author: bool,
    non_title_match_count: u32,
    /// The title does not start with the query's words in query order.
    is_out_of_order: bool,
    title_word_count: usize,
}

impl SearchQuery {
    pub fn new(text: &str) -> Self {
        let mut words = tokenize(text);
        words.truncate(MAX_WORDS);
        let mut bloom_filter = PrefixBloomFilter::default();
        words.iter().for_each(|word| bloom_filter.add(word));
        Self { words, bloom_filter }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub fn may_match(&self, record: PrefixBloomFilter) -> bool {
        record.0 & self.bloom_filter.0 == self.bloom_filter.0
    }

    /// Returns the better rank of the title and the romanised title.
    pub fn rank_record(&self, description: &RecordFields) -> Option<MatchRank> {
        let titles = [description.get(Field::Title).or(Some("")), description.get(Field::RomanisedTitle)];
        titles.into_iter().filter_map(|title| self.rank(title?, description.get(Field::Author))).min()
    }

    /// Returns `None` unless every query word occurs in `title` or in `other_texts`, such as the author.
    pub fn rank<'a>(&self, title: &str, other_texts: impl IntoIterator<Item = &'a str>) -> Option<MatchRank> {
        let (mut matched, mut title_word_count, mut in_order) = (MatchedWords::default(), 0, 0);
        for_each_token(title, |word| {
            matched.record_word(&self.words, word);
            in_order +=
                usize::from(self.words.get(title_word_count).is_some_and(|query_word| word.starts_with(&**query_word)));
            title_word_count += 1;
        });
        let (in_title, mut in_others) = (matched.prefix_mask, MatchedWords::default());
        other_texts.into_iter().for_each(|text| for_each_token(text, |word| in_others.record_word(&self.words, word)));
        matched.prefix_mask |= in_others.prefix_mask;
        matched.exact_mask |= in_others.exact_mask;
        if self.is_empty() || matched.prefix_mask.count_ones() as usize != self.words.len() {
            return None;
        }
        let is_longer_title = !self.covers_main_title(title);
        Some(MatchRank {
            prefix_match_count: (matched.prefix_mask & !matched.exact_mask).count_ones(),
            is_longer_title,
            lacks_author: !is_longer_title && in_others.prefix_mask == 0,
            non_title_match_count: (matched.prefix_mask & !in_title).count_ones(),
            is_out_of_order: in_order < self.words.len(),
            title_word_count,
        })
    }

    /// Whether the query has every word of `title` before its subtitle, apart from a leading article.
    fn covers_main_title(&self, title: &str) -> bool {
        const MAX_ARTICLE_BYTES: usize = 3;
        let main_title = title.split([':', '/', '(', '[', ';', '=']).next().unwrap_or(title);
        let (mut word_count, mut covered_count, mut has_article) = (0, 0, false);
        for_each_token(main_title, |word| {
            let is_covered = self.words.iter().any(|query_word| word.starts_with(query_word.as_str()));
            has_article |= word_count == 0 && !is_covered && word.len() <= MAX_ARTICLE_BYTES;
            (word_count, covered_count) = (word_count + 1, covered_count + usize::from(is_covered));
        });
        covered_count > 0 && covered_count + usize::from(has_article) == word_count
    }
}

/// Bit masks with one bit per query word.
#[derive(Default)]
struct MatchedWords {
    prefix_mask: u32,
    exact_mask: u32,
}

impl MatchedWords {
    #[inline]
    fn record_word(&mut self, query_words: &[CompactString], word: &str) {
        for (index, prefix) in query_words.iter().enumerate().filter(|(_, prefix)| word.starts_with(prefix.as_str())) {
            self.prefix_mask |= 1 << index;
            self.exact_mask |= u32::from(prefix.len() == word.len()) << index;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_punctuation_and_order_do_not_matter() {
        for (query, title, author) in [
            ("Bronte", "Jane Eyre", "Charlotte Brontë"),
            ("Alice's Adventures", "Alice’s Adventures in Wonderland", ""),
            ("H.G. Wells", "The Time Machine", "H. G. Wells"),
            ("Austen, Jane", "Emma", "Jane Austen"),
            ("œuvres complètes", "Oeuvres completes", ""),
            ("wonder", "Alice’s Adventures in Wonderland", ""),
            ("源氏", "源氏物語", ""),
        ] {
            let (words, record) = (SearchQuery::new(query), RecordFields::new(&[title, author]));
            assert!(
                words.may_match(PrefixBloomFilter::from_fields(&record)) && words.rank_record(&record).is_some(),
                "{query}"
            );
        }
        assert_eq!(SearchQuery::new("jane woolf").rank("Emma", ["Jane Austen"]), None);
        assert_eq!(SearchQuery::new("?").rank("Emma", []), None);
    }

    #[test]
    fn a_work_comes_before_its_studies() {
        for query in ["L'étranger", "etranger", "étranger camus", "Albert Camus L'Étranger"] {
            let rank = |title, author| SearchQuery::new(query).rank(title, [author]).unwrap();
            for study in [
                "L'étranger d'Albert Camus",
                "Albert Camus, L'étranger : étude",
                "L'étranger : Albert Camus : profil d'une oeuvre",
            ] {
                assert!(rank("L'étranger : roman", "Camus, Albert") < rank(study, "Roe, Ann"), "{query}: {study}");
            }
        }
    }

    #[test]
    fn the_exact_title_comes_first() {
        let best_first = [
            ("Histoire de la Suisse", ""),
            ("Histoire de la Suisse romande", ""),
            ("Nouvelle histoire de la Suisse", ""),
            ("Histoire de la poste", "Poste suisse"),
            ("Histoires de la Suisse", ""),
        ];
        let query = SearchQuery::new("histoire de la suisse");
        assert!(best_first.map(|(title, author)| query.rank(title, [author]).unwrap()).is_sorted_by(|a, b| a < b));
    }
}
