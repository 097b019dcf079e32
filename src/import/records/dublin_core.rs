//! Dublin Core, as repositories such as EPrints, DSpace and OJS give it.

use super::builder::RecordBuilder;
use crate::catalog::{Field, Isbn, RecordPatch, find_year};

/// A record's elements by their local names, in order.
#[derive(Default)]
pub struct DublinCore(pub Vec<(String, String)>);

/// `type` also contains a paper's review status, which is not a format.
const NON_FORMAT_TYPES: [&str; 4] = ["reviewed", "version", "info:eu-repo/semantics/other", "http"];
const MAX_AUTHORS: usize = 3;

impl DublinCore {
    pub fn values(&self, element: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(name, text)| name == element && !text.is_empty()).map(|(_, text)| text.as_str())
    }

    /// `description` also holds notes, such as a funder or a degree. The abstract is the longest.
    fn find_abstract(&self) -> Option<&str> {
        self.values("description").min_by_key(|text| std::cmp::Reverse(text.len()))
    }

    /// With `includes_url`, the URL in the record that ends in `id` becomes its link.
    pub fn to_patch(&self, id: String, includes_url: bool) -> RecordPatch {
        let mut builder = RecordBuilder::default();
        builder.add_values(Field::Title, self.values("title"));
        builder.add_value(Field::Author, &self.values("creator").take(MAX_AUTHORS).collect::<Vec<_>>().join("; "));
        builder.add_values(Field::Subjects, self.values("subject").flat_map(|subjects| subjects.split(';')));
        // DSpace gives the days of deposit and release beside the date of publication.
        builder.add_values(Field::Year, self.values("issued").chain(self.values("date").filter_map(find_year).min()));
        builder.add_values(Field::Language, self.values("language"));
        builder.add_values(Field::Series, self.values("isPartOf").filter(|name| !name.contains("://")));
        builder.add_values(Field::Summary, self.values("abstract").chain(self.find_abstract()));
        // Only the dates that a repository records itself have a time of day.
        let timestamps = self.values("date").filter(|date| date.get(10..11) == Some("T"));
        builder.add_values(Field::Added, self.values("available").chain(timestamps.min()));
        builder.add_values(Field::Audience, self.values("audience"));

        let types = self
            .values("type")
            .map(str::to_lowercase)
            .filter(|kind| !NON_FORMAT_TYPES.iter().any(|word| kind.contains(word)));
        builder
            .add_values(Field::Format, types.map(|kind| kind.trim_start_matches("info:eu-repo/semantics/").to_owned()));

        let isbns = self.values("identifier").filter_map(|text| {
            Isbn::extract_characters(text.to_lowercase().trim_start_matches("urn:").trim_start_matches("isbn"))
        });
        builder.add_values(Field::Isbn, isbns.filter(|characters| Isbn::new(characters).is_some()));

        if includes_url {
            // The others lead to files, or to publishers.
            let is_record_url = |address: &&str| {
                address.trim_end_matches('/').strip_suffix(&id).is_some_and(|before| before.ends_with(['/', '=']))
            };
            builder
                .add_values(Field::Url, self.values("identifier").chain(self.values("relation")).filter(is_record_url));
        }
        builder.into_patch(id, None)
    }
}
