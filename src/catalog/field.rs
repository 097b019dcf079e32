//! The fields of a record, and the canonical form of their values for all sources.

use chrono::NaiveDate;

use super::works::parse_volume_number;
use super::{Audience, Isbn, normalize_text, normalize_url, truncate_text};
use crate::base::named::impl_named;

/// The maximum total size of the items of a list field.
pub const MAX_LIST_BYTES: usize = 16 << 10;
/// A longer summary is truncated.
const MAX_SUMMARY_BYTES: usize = 4_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Title,
    Author,
    Url,
    Year,
    Format,
    Isbn,
    CoverUrl,
    Language,
    Audience,
    Locations,
    Subjects,
    Series,
    ClassMark,
    Work,
    UniformTitle,
    /// The title in Latin letters, where `Title` is in another script.
    RomanisedTitle,
    SeriesNumber,
    /// The date of acquisition.
    Added,
    /// Overrides `Work`. Staff set it, so it survives imports of the catalogue.
    StaffWork,
    /// Last, so that finding another field does not scan it.
    Summary,
}

impl_named!(Field);

impl Field {
    /// The fields that reads display, filter on or search. The cache holds no others.
    pub const SERVED: [Self; 15] = [
        Self::Title,
        Self::Author,
        Self::Url,
        Self::Year,
        Self::Format,
        Self::Isbn,
        Self::CoverUrl,
        Self::Language,
        Self::Audience,
        Self::Locations,
        Self::Series,
        Self::ClassMark,
        Self::RomanisedTitle,
        Self::SeriesNumber,
        Self::Added,
    ];

    /// The fields used to group editions and to find similar titles.
    pub const COMPARED: [Self; 16] = [
        Self::Title,
        Self::Author,
        Self::Year,
        Self::Format,
        Self::Isbn,
        Self::Language,
        Self::Audience,
        Self::Subjects,
        Self::Series,
        Self::ClassMark,
        Self::Work,
        Self::StaffWork,
        Self::UniformTitle,
        Self::RomanisedTitle,
        Self::SeriesNumber,
        Self::Summary,
    ];

    pub fn is_list(self) -> bool {
        matches!(self, Self::Isbn | Self::Locations | Self::Subjects)
    }

    /// Returns the canonical form of `input`, which is empty if there is no value. List items are separated by
    /// semicolons in `input` and by newlines in the result. An error message continues a sentence that starts with the
    /// field's name.
    pub fn normalize(self, input: &str) -> Result<String, String> {
        if !self.is_list() {
            return self.normalize_item(input);
        }
        let mut list = String::new();
        for item in input.split(';') {
            let item = self.normalize_item(item)?;
            if !item.is_empty() && !list.split('\n').any(|listed| listed == item) {
                list.extend([if list.is_empty() { "" } else { "\n" }, &item]);
            }
            if list.len() > MAX_LIST_BYTES {
                return Err(format!("is over the limit of {MAX_LIST_BYTES} bytes"));
            }
        }
        Ok(list)
    }

    fn normalize_item(self, input: &str) -> Result<String, String> {
        let cleaned = match self {
            Self::Url | Self::CoverUrl => normalize_url(input),
            Self::Summary => truncate_text(input, MAX_SUMMARY_BYTES),
            _ => normalize_text(input),
        };
        let Some(text) = cleaned? else { return Ok(String::new()) };
        Ok(match self {
            Self::Year => find_year(&text).ok_or("must hold a year of four digits")?.into(),
            Self::Audience => Audience::parse(&text)?.map_or("", Audience::name).into(),
            Self::SeriesNumber => {
                parse_volume_number(&text).ok_or("must hold one number, such as 7 or 7.5")?.to_string()
            }
            Self::Added => {
                let date =
                    NaiveDate::parse_and_remainder(&text, "%Y-%m-%d").ok().filter(|_| text.get(4..5) == Some("-"));
                date.ok_or("must be a date such as 2024-03-01")?.0.to_string()
            }
            // Catalogues contain many invalid ISBNs. Those are stored unchanged and never matched.
            Self::Isbn => Isbn::extract_characters(&text).unwrap_or(text),
            _ => text,
        })
    }
}

/// Returns the first year in a catalogue date such as `c1998.` or `2024-03-01`.
pub fn find_year(date: &str) -> Option<&str> {
    let mut numbers = date.split(|c: char| !c.is_ascii_digit());
    numbers.find(|digits| matches!(digits.len(), 4 | 8) && digits.starts_with(['1', '2'])).map(|digits| &digits[..4])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_normalized() {
        for (field, input, normalized) in [
            (Field::Year, "[c1998]-2001", "1998"),
            (Field::Year, "20240301", "2024"),
            (Field::Audience, "Young Adult", "young_adult"),
            (Field::Audience, "general", ""),
            (Field::Isbn, "0-14-043467-4 (pbk.); 014043467x;12", "0140434674\n014043467X\n12"),
            (Field::Subjects, " Gardens ;;Gardens; Bees--History", "Gardens\nBees--History"),
            (Field::Title, "One; two", "One; two"),
            (Field::SeriesNumber, "v. 07", "7"),
            (Field::SeriesNumber, "2.50", "2.5"),
            (Field::Added, "2024-03-01T10:00:00Z", "2024-03-01"),
        ] {
            assert_eq!(field.normalize(input).as_deref(), Ok(normalized));
        }
        assert!(Field::Year.normalize("soon").is_err() && Field::CoverUrl.normalize("javascript:x").is_err());
        assert!(Field::Added.normalize("24-03-01").is_err() && Field::SeriesNumber.normalize("1-3").is_err());
    }

    #[test]
    fn a_long_summary_is_truncated_once() {
        let summary = Field::Summary.normalize(&"é\n".repeat(9_000)).unwrap();
        assert!(summary.len() <= MAX_SUMMARY_BYTES && summary.starts_with("é é") && summary.ends_with('…'));
        assert_eq!(Field::Summary.normalize(&summary), Ok(summary));
    }
}
