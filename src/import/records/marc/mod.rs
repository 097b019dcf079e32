//! Parses MARC records, and maps MARC 21 and UNIMARC fields to patches.

pub mod binary;
mod copies;
pub mod json;
mod marc21;
mod marc8;
mod punctuation;
mod record;
mod unimarc;

pub use copies::list_item_keys;
pub use record::MarcRecord;

use super::builder::RecordBuilder;
use crate::catalog::{Field, RecordPatch, Withdrawal};
use crate::import::BadRow;
use crate::settings::{HidingRule, RecordSettings};

/// Large enough for a serial with thousands of items.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// Holdings, authority, classification and community records can share a file, and its ids, with books.
pub fn is_bibliographic(record: &MarcRecord) -> bool {
    !b"quvwxyz".contains(&record.leader(6))
}

pub fn to_patch(record: &MarcRecord, id: String, settings: &RecordSettings) -> Result<RecordPatch, BadRow> {
    let mut builder = RecordBuilder::default();
    // UNIMARC has its title in 200, a tag that MARC 21 does not use.
    let is_unimarc = record.has_field(b"200") && !record.has_field(b"245");
    if is_unimarc {
        unimarc::extract_fields(record, &mut builder)?
    } else {
        marc21::extract_fields(record, &mut builder)?
    }
    if !settings.location_fields.is_empty() {
        builder.clear(Field::Locations);
        settings
            .location_fields
            .iter()
            .for_each(|&field| builder.add_values(Field::Locations, record.values_at(field)));
    }
    let matches = |rule: &HidingRule| {
        record
            .values_at(rule.field)
            .any(|value| rule.value.as_ref().is_none_or(|hidden| *hidden == value.to_lowercase()))
    };
    let withdrawn = if record.leader(5) == b'd' {
        Some(Withdrawal::Deleted)
    } else {
        (is_suppressed_by_source(record) || settings.hide_when.iter().any(matches)).then_some(Withdrawal::Hidden)
    };
    Ok(builder.into_patch(id, withdrawn))
}

fn is_suppressed_by_source(record: &MarcRecord) -> bool {
    let in_koha = record.values(b"942", b'n').any(|value| value == "1");
    // Other systems keep a copy's type or number in 999$t. FOLIO's own field has the indicators ff.
    let in_folio = record.fields(b"999").any(|field| field.indicators == *b"ff" && field.get(b't') == Some("1"));
    in_koha || in_folio
}

/// Returns the format for the leader codes on which MARC 21 and UNIMARC agree.
fn classify_format(record: &MarcRecord, is_online: bool) -> &'static str {
    match (record.leader(6), record.leader(7)) {
        (b'a' | b'b' | b't', b'a' | b'b') => "article",
        (b'a' | b'b' | b't', b's' | b'i') => "serial",
        (b'a' | b'b' | b't', _) if is_online => "ebook",
        (b'a' | b'b' | b't', _) => "book",
        (b'c' | b'd', _) => "score",
        (b'e' | b'f', _) => "map",
        (b'g', _) => "video",
        (b'i', _) => "audiobook",
        (b'j', _) => "music",
        (b'k', _) => "image",
        (b'r', _) => "object",
        _ => "",
    }
}

/// Returns an empty string for an uninformative code, such as "undetermined".
fn parse_language(code: &str) -> &str {
    let code = code.get(..3).unwrap_or_default();
    if code.bytes().all(|byte| byte.is_ascii_lowercase()) && !["und", "zxx"].contains(&code) { code } else { "" }
}

/// Joins the subfields in `parts` with `--`. The subfields in `continuations` are appended to the preceding part with
/// `separator`.
fn format_heading(field: record::MarcField, parts: &[u8], continuations: &[u8], separator: &str) -> String {
    let mut heading = String::new();
    for (code, text) in field.subfields().filter(|(code, _)| parts.contains(code) || continuations.contains(code)) {
        let separator = match () {
            () if heading.is_empty() => "",
            () if parts.contains(&code) => "--",
            // An abbreviation keeps its full stop.
            () if heading.ends_with('.') => separator.trim_start_matches('.'),
            () => separator,
        };
        heading.extend([separator, punctuation::strip_isbd_punctuation(text, true)]);
    }
    heading
}

/// Converts a date of the form `yyyymmdd` to ISO 8601.
fn format_compact_date(date: &str) -> Option<String> {
    Some(format!("{}-{}-{}", date.get(..4)?, date.get(4..6)?, date.get(6..8)?))
}
