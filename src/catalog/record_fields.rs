use super::{Audience, Field};
use crate::base::prefetch::prefetch;

/// The values of a record's fields, NUL-separated in one allocation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RecordFields(Box<str>);

impl RecordFields {
    /// `values` come from [`Field::normalize`], in the order of [`Field::ALL`]. Trailing values may be omitted.
    pub fn new(values: &[&str]) -> Self {
        let used_count = values.iter().rposition(|value| !value.is_empty()).map_or(0, |last| last + 1);
        Self(values[..used_count].join("\0").into())
    }

    #[inline]
    pub fn prefetch(&self) {
        [0, 64].into_iter().for_each(|offset| prefetch(self.0.as_ptr().wrapping_add(offset)));
    }

    /// Returns every value in the order of [`Field::ALL`]. A missing value is empty.
    #[inline]
    pub fn values(&self) -> [&str; Field::ALL.len()] {
        let (mut values, mut rest) = ([""; Field::ALL.len()], &*self.0);
        for value in &mut values {
            if rest.is_empty() {
                break;
            }
            (*value, rest) = split_first_value(rest);
        }
        values
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<&str> {
        let rest = (0..field as usize).fold(&*self.0, |rest, _| split_first_value(rest).1);
        Some(split_first_value(rest).0).filter(|value| !value.is_empty())
    }

    pub fn items(&self, field: Field) -> impl Iterator<Item = &str> + Clone {
        self.get(field).unwrap_or_default().split_terminator('\n')
    }

    #[inline]
    pub fn audience(&self) -> Option<Audience> {
        Audience::from_name(self.get(Field::Audience)?)
    }

    /// Returns a copy with `changes` applied. An empty value clears its field.
    pub fn with_changes<'a>(&'a self, changes: impl IntoIterator<Item = (Field, &'a str)>) -> Self {
        let mut values = self.values();
        changes.into_iter().for_each(|(field, value)| values[field as usize] = value);
        Self::new(&values)
    }
}

#[inline]
fn split_first_value(packed: &str) -> (&str, &str) {
    let end = match packed.as_bytes() {
        [] => None,
        [0, ..] => Some(0),
        bytes => memchr::memchr(0, bytes),
    };
    end.map_or((packed, ""), |end| (&packed[..end], &packed[end + 1..]))
}
