use crate::catalog::{Field, MAX_LIST_BYTES, RecordPatch, Withdrawal};

/// Longer values are truncated. Early printed books can have a whole page as their title, which should not stop an
/// import.
const MAX_VALUE_BYTES: usize = 1_000;

/// Collects the fields of a MARC or Dublin Core record. Invalid values are skipped, since such a record cannot be
/// corrected by hand.
#[derive(Default)]
pub struct RecordBuilder([String; Field::ALL.len()]);

impl RecordBuilder {
    fn accepts(&self, field: Field) -> bool {
        field.is_list() || self.0[field as usize].is_empty()
    }

    /// Appends `value` to a list field if it is new, or sets any other field if that is empty.
    pub fn add_value(&mut self, field: Field, value: &str) {
        if value.is_empty() || !self.accepts(field) {
            return;
        }
        let is_limited_by_field = matches!(field, Field::Url | Field::CoverUrl | Field::Summary);
        let normalized = if field.is_list() && value.contains(';') {
            field.normalize(&value.trim_end_matches(';').replace(';', ","))
        } else if value.len() > MAX_VALUE_BYTES && !is_limited_by_field {
            field.normalize(&format!("{}…", &value[..value.floor_char_boundary(MAX_VALUE_BYTES)]))
        } else {
            field.normalize(value)
        };
        let (Ok(value), stored) = (normalized, &mut self.0[field as usize]) else { return };
        if stored.is_empty() {
            *stored = value;
        } else if !value.is_empty()
            && stored.len() + value.len() < MAX_LIST_BYTES
            && !stored.split('\n').any(|item| item == value)
        {
            stored.extend(["\n", &value]);
        }
    }

    pub fn add_values(&mut self, field: Field, values: impl IntoIterator<Item: AsRef<str>>) {
        let mut values = values.into_iter();
        while self.accepts(field)
            && let Some(value) = values.next()
        {
            self.add_value(field, value.as_ref());
        }
    }

    /// Sets the series and its number, unless the record has a series. The two must come from one statement.
    pub fn add_series(&mut self, name: &str, number: Option<&str>) {
        if self.accepts(Field::Series) && !name.is_empty() {
            self.add_value(Field::Series, name);
            self.add_values(Field::SeriesNumber, number);
        }
    }

    pub fn clear(&mut self, field: Field) {
        self.0[field as usize].clear();
    }

    /// Builds a patch that clears the fields missing from the record, except those that usually come from another
    /// source.
    pub fn into_patch(self, id: String, withdrawn: Option<Withdrawal>) -> RecordPatch {
        // Koha sends a stub without title or author when it cannot read a record's metadata.
        let is_stub = [Field::Title, Field::Author].iter().all(|&field| self.0[field as usize].is_empty());
        if is_stub && withdrawn.is_none() {
            return RecordPatch::placeholder(id);
        }
        // A deleted record often comes as a stub too.
        let clears = |field| {
            withdrawn != Some(Withdrawal::Deleted)
                && !is_stub
                && !matches!(
                    field,
                    Field::Title | Field::Url | Field::CoverUrl | Field::Work | Field::StaffWork | Field::Added
                )
        };
        let fields =
            Field::ALL.into_iter().zip(self.0).filter(|(field, value)| !value.is_empty() || clears(*field)).collect();
        RecordPatch { id, fields, withdrawn: Some(withdrawn), ..RecordPatch::default() }
    }
}
