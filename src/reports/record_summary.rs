//! The summary of a record that staff see in lists.

use serde::Serialize;
use utoipa::ToSchema;

use super::reasons::HiddenReason;
use crate::catalog::{DocumentIndex, ExclusionReason, Field};
use crate::serving::CatalogState;

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
#[schema(as = Brief)]
pub struct RecordSummary {
    pub document_id: String,
    pub title: Option<String>,
    pub author: Option<String>,
    pub year: Option<String>,
    pub format: Option<String>,
    /// Why it is never shown.
    #[schema(value_type = Option<String>)]
    pub hidden: Option<HiddenReason>,
}

impl RecordSummary {
    pub fn new(state: &CatalogState, document: DocumentIndex) -> Self {
        let get = |field| state.fields_of(document).get(field).map(String::from);
        let visibility = state.visibility();
        let hidden = match visibility.resolve_candidate(document) {
            _ if visibility.is_suppressed(document) => Some(HiddenReason::Excluded(ExclusionReason::Suppressed)),
            _ if visibility.successor(document) != document => Some(HiddenReason::Merged),
            shown => shown.err().map(HiddenReason::Excluded),
        };
        Self {
            document_id: state.ids().get(document).into(),
            title: get(Field::Title),
            author: get(Field::Author),
            year: get(Field::Year),
            format: get(Field::Format),
            hidden,
        }
    }

    /// For an id from the database, which the cache may not contain yet.
    pub fn from_id(state: &CatalogState, id: &str) -> Self {
        state
            .find(id)
            .map_or_else(|| Self { document_id: id.into(), ..Self::default() }, |document| Self::new(state, document))
    }

    /// The title, or else the id.
    pub fn name(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.document_id)
    }

    /// Author, year and format, as far as they are known.
    pub fn format_details(&self) -> String {
        [&self.author, &self.year, &self.format]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" · ")
    }
}
