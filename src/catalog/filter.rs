use compact_str::CompactString;

use super::tokenizer::fold_text;
use super::{Field, RecordFields};

/// The accepted values for each field. A record matches if it has an accepted value in every listed field.
#[derive(Debug, Clone, Default)]
pub struct RecordFilter(Vec<(Field, Vec<CompactString>)>);

impl RecordFilter {
    /// Adds the condition that `field` has one of `values`, ignoring case and accents. Empty `values` add no condition.
    pub fn require_any<'a>(&mut self, field: Field, values: impl IntoIterator<Item = &'a str>) {
        // Sorted for binary search, so that a long list costs little more than a short one.
        let mut values: Vec<CompactString> = values.into_iter().map(fold_text).collect();
        values.sort_unstable();
        self.0.extend((!values.is_empty()).then_some((field, values)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn matches(&self, fields: &RecordFields) -> bool {
        self.0.iter().all(|(field, accepted)| {
            fields.items(*field).any(|value| accepted.binary_search(&fold_text(value)).is_ok())
        })
    }
}
