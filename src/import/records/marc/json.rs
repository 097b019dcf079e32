//! MARC-in-JSON, as one record to a line, as an array, or indented.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use anyhow::{Context, ensure};
use encoding_rs::Encoding;
use serde::Deserialize;

use super::{MAX_RECORD_BYTES, MarcRecord};
use crate::import::Input;
use crate::import::input::{BUFFER_BYTES, LimitedReader};

#[derive(Deserialize)]
struct JsonRecord {
    #[serde(default)]
    leader: String,
    /// Each object has one key, which is the tag.
    fields: Vec<BTreeMap<String, JsonField>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a field must be a string, or an object with `subfields`")]
enum JsonField {
    Control(String),
    Data { ind1: Option<String>, ind2: Option<String>, subfields: Vec<BTreeMap<String, Option<String>>> },
}

/// Whether `head` is JSON in which `fields` is an array of objects that are keyed by tags.
pub fn is_marc_in_json(head: &[u8]) -> bool {
    let pattern = regex::bytes::Regex::new(r#"(?s-u)^[\[{].*?"fields"\s*:\s*\[\s*\{\s*"\d{3}""#);
    pattern.expect("the pattern is valid").is_match(head)
}

/// Calls `on_record` with the one-based number and content of each record.
pub fn read_records(
    input: Input,
    encoding: Option<&'static Encoding>,
    mut on_record: impl FnMut(u64, &MarcRecord) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let name = input.name.clone();
    let mut text =
        BufReader::with_capacity(BUFFER_BYTES, LimitedReader::new(input.into_utf8(encoding), MAX_RECORD_BYTES));
    let (mut record, mut is_in_array, mut record_number) = (MarcRecord::default(), false, 1);
    // The punctuation of an array is skipped here, so that the array is not held in memory.
    while let Some(&byte) = text.fill_buf().with_context(|| format!("cannot read {name}"))?.first() {
        if matches!(byte, b'[' | b']' | b',') || byte.is_ascii_whitespace() {
            is_in_array = (is_in_array || byte == b'[') && byte != b']';
            text.consume(1);
            continue;
        }
        let parsed = JsonRecord::deserialize(&mut serde_json::Deserializer::from_reader(&mut text));
        ensure!(!text.get_ref().is_exceeded(), "{name}, record {record_number}: it is over the limit of 16 MiB");
        text.get_mut().reset();
        parsed.with_context(|| format!("{name}, record {record_number}: bad MARC-in-JSON"))?.copy_into(&mut record);
        on_record(record_number, &record)?;
        record_number += 1;
    }
    ensure!(!is_in_array, "{name}, record {record_number}: the array is cut off");
    Ok(())
}

impl JsonRecord {
    fn copy_into(self, record: &mut MarcRecord) {
        record.clear();
        record.set_leader(self.leader.as_bytes());
        let get_first_byte = |text: Option<String>| text.and_then(|text| text.bytes().next());
        for (tag, field) in self.fields.into_iter().flatten() {
            let tag = tag.as_bytes().try_into().unwrap_or(*b"???");
            match field {
                JsonField::Control(text) => {
                    record.add_field(tag, *b"  ");
                    record.add_text(None, &text);
                }
                JsonField::Data { ind1, ind2, subfields } => {
                    record.add_field(tag, [ind1, ind2].map(|indicator| get_first_byte(indicator).unwrap_or(b' ')));
                    for (code, text) in subfields.into_iter().flatten() {
                        record.add_text(get_first_byte(Some(code)), &text.unwrap_or_default());
                    }
                }
            }
        }
    }
}
