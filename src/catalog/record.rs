use super::{Audience, DocumentIndex, Field, RecordFields, RecordStatus, Withdrawal};

/// The id of the harvest that supplied a record.
pub type HarvestId = i32;

/// A partial update of one document's record. Omitted fields are unchanged.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RecordPatch {
    pub id: String,
    /// Values from [`Field::normalize`]. An empty value clears its field.
    pub fields: Vec<(Field, String)>,
    /// The title was reported by pages, not by the catalogue. Only an imported export sets this.
    pub title_from_pages: bool,
    pub suppressed: Option<bool>,
    pub withdrawn: Option<Option<Withdrawal>>,
    pub merged_into: Option<Option<String>>,
    /// The source lists the record but gave no usable data, so the patch only keeps it from counting as missing.
    pub is_placeholder: bool,
}

impl RecordPatch {
    pub fn placeholder(id: String) -> Self {
        Self { id, is_placeholder: true, ..Self::default() }
    }

    /// Returns the new value of `field`, or `None` if it is unchanged.
    pub fn get(&self, field: Field) -> Option<&str> {
        self.fields.iter().rfind(|(changed, _)| *changed == field).map(|(_, value)| value.as_str())
    }

    /// Whether it changes only what staff decide: suppression and grouping.
    pub fn is_staff_edit(&self) -> bool {
        self.fields.iter().all(|(field, _)| *field == Field::StaffWork)
            && self.withdrawn.is_none()
            && self.merged_into.is_none()
    }

    /// Returns the title in this patch, unless it is empty or from pages.
    pub fn title(&self) -> Option<&str> {
        self.get(Field::Title).filter(|title| !title.is_empty() && !self.title_from_pages)
    }
}

/// A document's metadata and status.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub fields: RecordFields,
    /// The title was reported by pages, and any other title replaces it.
    pub title_from_pages: bool,
    pub status: RecordStatus,
    pub origin: Option<HarvestId>,
    /// The catalogue's revision when [`Self::has_same_content`] was last false for a change.
    pub content_revision: i64,
}

impl Record {
    /// `successor` is `patch.merged_into`, resolved to an index.
    pub fn apply(&mut self, patch: &RecordPatch, successor: Option<Option<DocumentIndex>>) {
        let changes = patch.fields.iter().map(|(field, value)| (*field, value.as_str()));
        self.fields =
            self.fields.with_changes(changes.chain(self.derive_audience(patch).map(|name| (Field::Audience, name))));
        for (field, value) in &patch.fields {
            let is_title = *field == Field::Title;
            if is_title {
                self.title_from_pages = patch.title_from_pages;
            }
            let from_pages = is_title && patch.title_from_pages;
            let from_catalog = !value.is_empty() && !from_pages && *field != Field::StaffWork;
            self.status.has_metadata |= from_catalog;
            // A deleted record that is sent again has been reinstated. A hidden record appears in every export, so it
            // stays hidden until the catalogue clears that flag.
            if is_title && from_catalog {
                self.status.withdrawn.take_if(|withdrawal| *withdrawal == Withdrawal::Deleted);
            }
        }
        self.status.suppressed = patch.suppressed.unwrap_or(self.status.suppressed);
        self.status.withdrawn = patch.withdrawn.unwrap_or(self.status.withdrawn);
        self.status.merged_into = successor.unwrap_or(self.status.merged_into);
    }

    /// Whether the two are equal in all that grouping and similar titles depend on.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let [values, other_values] = [self, other].map(|record| record.fields.values());
        Field::COMPARED.iter().all(|&field| values[field as usize] == other_values[field as usize])
            && self.status.merged_into == other.status.merged_into
            && self.status.withdrawn.is_some() == other.status.withdrawn.is_some()
    }

    /// Returns the audience that the subjects in `patch` imply, which is empty if they imply none. Returns `None` if
    /// the patch has no subjects, or an audience was stated.
    fn derive_audience(&self, patch: &RecordPatch) -> Option<&'static str> {
        let subjects = patch.get(Field::Subjects)?;
        let is_stated = match (patch.get(Field::Audience), self.fields.audience()) {
            (Some(audience), _) => !audience.is_empty(),
            (None, None) => false,
            (None, stored) => stored != self.fields.get(Field::Subjects).and_then(Audience::from_subjects),
        };
        (!is_stated).then(|| Audience::from_subjects(subjects).map_or("", Audience::name))
    }

    /// Sets a title reported by pages, unless the record has one from an authenticated source.
    pub fn set_title_from_pages(&mut self, title: &str) {
        if self.fields.get(Field::Title).is_none() || self.title_from_pages {
            (self.fields, self.title_from_pages) = (self.fields.with_changes([(Field::Title, title)]), true);
        }
    }
}
