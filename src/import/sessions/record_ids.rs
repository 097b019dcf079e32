//! Turns the cells of a file's document column into the catalogue's record ids.

use std::borrow::Cow;
use std::sync::Arc;

use super::identity::{is_address_heading, is_page_address};
use super::{SessionLayout, UsageKind};
use crate::catalog::check_id;
use crate::import::BadRow;
use crate::import::items::{ItemKey, ItemMap, RECORD_HEADINGS};
use crate::import::log::RecordUrlMatcher;
use crate::import::records::transform_id;
use crate::import::report::quote;
use crate::import::table::normalize_heading;
use crate::settings::{IdExtractor, IdTemplate};

pub const UNKNOWN_ITEM: &str = "a copy that ⟨items⟩ lacks";

#[derive(Debug, Clone, Default)]
pub struct RecordIdOptions {
    pub pattern: Option<IdExtractor>,
    pub template: Option<IdTemplate>,
    /// Its record ids have been reshaped already.
    pub items: Option<Arc<ItemMap>>,
}

/// What one file's document column holds.
pub enum RecordIdResolver<'a> {
    Addresses(RecordUrlMatcher, &'a RecordIdOptions),
    Items(&'a ItemMap, ItemKey),
    Ids { options: &'a RecordIdOptions, is_address_column: bool },
}

impl<'a> RecordIdResolver<'a> {
    /// Fails if the column `heading` holds the numbers of copies, which would be taken for those of records.
    pub fn new(layout: &'a SessionLayout, heading: &str) -> Result<Self, String> {
        let (options, name) = (&layout.record_ids, normalize_heading(heading));
        Ok(match (&layout.record_urls, &options.items, ItemKey::from_heading(heading)) {
            (Some(urls), ..) => Self::Addresses(urls.clone(), options),
            (None, Some(items), Some(key)) => Self::Items(items, key),
            // A column that is called `document_id` can hold anything.
            (None, Some(items), None) if !RECORD_HEADINGS[1..].contains(&&*name) => {
                Self::Items(items, ItemKey::Barcode)
            }
            (None, None, Some(ItemKey::Number)) if layout.kind == UsageKind::Loans && name != "itemid" => {
                return Err(format!(
                    "the column {} names copies, not records. Give ⟨items⟩ an export of the catalogue with its copies",
                    quote(heading)
                ));
            }
            _ => Self::Ids { options, is_address_column: is_address_heading(heading) },
        })
    }

    /// Errors do not quote an address, because it may contain a reader's search. `is_export` says whether the row was
    /// written by `export sessions`, whose ids are as they were stored.
    #[inline]
    pub fn resolve<'c>(&mut self, cell: &'c str, is_export: impl FnOnce() -> bool) -> Result<Cow<'c, str>, BadRow>
    where
        'a: 'c,
    {
        let (id, options) = match self {
            Self::Items(items, key) => {
                let id = items.find_record(*key, cell).map(Cow::Borrowed);
                return id.ok_or_else(|| BadRow::expected(UNKNOWN_ITEM, quote(cell)));
            }
            Self::Addresses(urls, options) => {
                let id = urls
                    .extract_id(cell)
                    .ok_or_else(|| BadRow::expected("not a record's page", "the address does not match"))?;
                check_id(&id).map_err(|error| BadRow::new("a bad id", format!("the id in the address {error}")))?;
                (id, options)
            }
            Self::Ids { is_address_column, .. } if is_page_address(cell, *is_address_column) && !is_export() => {
                return Err(BadRow::new(
                    "a page address",
                    "document_id is a page address, which could hold a reader's search. \
                     Give ⟨preset⟩ or ⟨pattern⟩ to take the record ids from such addresses",
                ));
            }
            Self::Ids { options, .. } => (cell.into(), options),
        };
        match (&options.pattern, &options.template) {
            (None, None) => Ok(id),
            (pattern, template) => transform_id(&id, pattern.as_ref(), template.as_ref()).map(Cow::Owned),
        }
    }
}
