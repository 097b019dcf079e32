/// A valid ISBN, packed as thirteen 4-bit digits. An ISBN-10 equals its ISBN-13.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Isbn(u64);

impl Isbn {
    /// Returns the 10 or 13 ISBN characters at the start of `text`, without hyphens and spaces.
    pub fn extract_characters(text: &str) -> Option<String> {
        let (mut characters, mut found) = (String::with_capacity(13), None);
        for word in text.split([' ', '(', ':']) {
            characters.extend(word.chars().filter(|&c| c != '-').map(|c| c.to_ascii_uppercase()));
            match characters.trim_end_matches('.').as_bytes() {
                all @ ([_, _, _, _, _, _, _, _, _, b'0'..=b'9' | b'X']
                | [b'9', b'7', _, _, _, _, _, _, _, _, _, _, b'0'..=b'9'])
                    if all[..all.len() - 1].iter().all(u8::is_ascii_digit) =>
                {
                    // Ten digits can be the start of a spaced ISBN-13.
                    found = Some(all.len());
                }
                _ if characters.len() > 13 => break,
                _ => {}
            }
        }
        characters.truncate(found?);
        Some(characters)
    }

    /// The number of leading digits that the two ISBNs share.
    pub fn common_prefix_length(self, other: Self) -> u32 {
        ((self.0 ^ other.0) << 12).leading_zeros().min(52) / 4
    }

    /// Returns `None` unless `characters` is an ISBN with a correct check digit.
    pub fn new(characters: &str) -> Option<Self> {
        let values =
            || characters.bytes().map(|byte| if byte == b'X' { 10 } else { u64::from(byte.wrapping_sub(b'0')) });
        let (prefix, stem): (&[u64], _) = match characters.len() {
            10 if values().zip(1..).map(|(value, weight)| value * weight).sum::<u64>() % 11 == 0 => (&[9, 7, 8], 9),
            13 => (&[], 12),
            _ => return None,
        };
        let digits = || prefix.iter().copied().chain(values().take(stem));
        let check = (10
            - digits().zip([1, 3].into_iter().cycle()).map(|(digit, weight)| digit * weight).sum::<u64>() % 10)
            % 10;
        // An all-zero ISBN is a placeholder.
        let is_valid = digits().all(|digit| digit < 10)
            && values().any(|value| value > 0)
            && (stem == 9 || values().next_back() == Some(check));
        is_valid.then(|| Self(digits().chain([check]).fold(0, |packed, digit| packed << 4 | digit)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn isbn_10_equals_isbn_13_and_invalid_isbns_are_rejected() {
        assert!(Isbn::new("0306406152").is_some() && Isbn::new("080442957X").is_some());
        assert_eq!(Isbn::new("0306406152"), Isbn::new("9780306406157"));
        assert_eq!(Isbn::new("0306406152").unwrap().common_prefix_length(Isbn::new("080442957X").unwrap()), 4);
        assert_eq!(Isbn::extract_characters("978 0 306406 15 7 (pbk.)").unwrap(), "9780306406157");
        for invalid in ["0306406153", "9780306406158", "0000000000", "", "é", "12"] {
            assert_eq!(Isbn::new(invalid), None);
        }
    }
}
