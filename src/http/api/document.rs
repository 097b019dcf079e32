//! The public representation of a document in a list.

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::catalog::{DocumentIndex, Field, RecordLink};
use crate::http::ServedCatalog;
use crate::serving::CatalogState;

#[derive(Serialize, ToSchema)]
#[schema(as = Shown)]
pub struct DocumentResponse<'a> {
    #[schema(example = "b17")]
    document_id: &'a str,
    #[schema(required, example = "Persuasion")]
    title: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "Austen, Jane")]
    author: Option<&'a str>,
    #[schema(required, value_type = Option<String>, example = "https://opac.example.org/Record/b17")]
    url: Option<RecordLink<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = 1998)]
    year: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "book")]
    format: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "serialize_lines")]
    #[schema(nullable = false, value_type = Option<Vec<String>>)]
    isbn: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, value_type = Option<String>)]
    cover_url: Option<RecordLink<'a>>,
}

impl<'a> DocumentResponse<'a> {
    pub fn new(catalog: &'a ServedCatalog, state: &'a CatalogState, document: DocumentIndex) -> Self {
        let (id, values) = (state.ids().get(document), state.fields_of(document).values());
        let get = |field: Field| Some(values[field as usize]).filter(|value| !value.is_empty());
        let templated_cover = || catalog.cover.as_ref()?.build_link(id, values[Field::Isbn as usize].split('\n'));
        Self {
            document_id: id,
            title: get(Field::Title),
            author: get(Field::Author),
            url: RecordLink::new(get(Field::Url), catalog.link.as_ref(), id),
            year: get(Field::Year).and_then(|year| year.parse().ok()),
            format: get(Field::Format),
            isbn: get(Field::Isbn),
            cover_url: get(Field::CoverUrl).map(RecordLink::Explicit).or_else(templated_cover),
        }
    }
}

fn serialize_lines<S: Serializer>(list: &Option<&str>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(list.unwrap_or_default().split('\n'))
}
