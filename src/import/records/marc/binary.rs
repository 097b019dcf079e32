//! MARC in ISO 2709.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use anyhow::{Context, ensure};
use encoding_rs::Encoding;

use super::record::Tag;
use super::{MAX_RECORD_BYTES, MarcRecord, marc8};
use crate::import::{BadRow, Input};

const END_OF_RECORD: u8 = 0x1d;
const END_OF_FIELD: u8 = 0x1e;
const SUBFIELD_DELIMITER: u8 = 0x1f;
const LEADER_BYTES: usize = 24;
/// The largest offset that a directory entry has room for.
const MAX_OFFSET: usize = 99_999;

/// Whether `head` is a leader followed by a directory. Only the numeric positions are reliable.
pub fn is_binary(head: &[u8]) -> bool {
    head.len() >= 36
        && [0..5, 12..17, 27..36].into_iter().all(|digits| parse_digits(&head[digits]).is_some())
        && (head.contains(&END_OF_FIELD) || head[36..].iter().all(u8::is_ascii_alphanumeric) && head.len() > 4_096)
}

/// Calls `on_record` with the one-based number of each record, and the record or its parse error.
pub fn read_records(
    mut input: Input,
    encoding: Option<&'static Encoding>,
    mut on_record: impl FnMut(u64, Result<&MarcRecord, BadRow>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut parsed = MarcRecord::default();
    let mut bytes = Vec::new();
    for record_number in 1.. {
        bytes.clear();
        let mut limited = input.reader.by_ref().take(MAX_RECORD_BYTES as u64);
        limited.read_until(END_OF_RECORD, &mut bytes).with_context(|| format!("cannot read {}", input.name))?;
        ensure!(
            bytes.len() < MAX_RECORD_BYTES,
            "{}, record {record_number}: it is over the limit of 16 MiB",
            input.name
        );
        // Some systems put a line break after each record.
        let record = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        if record.iter().all(|byte| matches!(byte, 0 | 0x1a)) {
            break;
        }
        on_record(record_number, parse_record(record, encoding, &mut parsed).map(|()| &parsed))?;
    }
    Ok(())
}

fn parse_record(record: &[u8], encoding: Option<&'static Encoding>, parsed: &mut MarcRecord) -> Result<(), BadRow> {
    let malformed = |cause| BadRow::new("a broken record", cause);
    let body = record.strip_suffix(&[END_OF_RECORD]).ok_or_else(|| malformed("it is cut off"))?;
    let (leader, rest) = body.split_at_checked(LEADER_BYTES).ok_or_else(|| malformed("it is shorter than a leader"))?;
    // Splitting at terminators, not at the stated lengths, also handles lengths that overflowed or predate a change of
    // encoding.
    let rest = rest.strip_suffix(&[END_OF_FIELD]).unwrap_or(rest);
    let mut fields = split_bytes(rest, END_OF_FIELD);
    let directory = fields.next().unwrap_or_default();
    let tags = parse_directory(directory, fields.clone())
        .ok_or_else(|| malformed("its directory does not match its fields"))?;

    parsed.clear();
    parsed.set_leader(leader);
    for (tag, field) in tags.into_iter().zip(fields) {
        let mut parts = split_bytes(field, SUBFIELD_DELIMITER);
        let before_subfields = parts.next().unwrap_or_default();
        parsed.add_field(tag, before_subfields.first_chunk().copied().unwrap_or(*b"  "));
        let control = tag.starts_with(b"00").then_some((None, before_subfields));
        for (code, bytes) in
            control.into_iter().chain(parts.filter_map(<[u8]>::split_first).map(|(&code, bytes)| (Some(code), bytes)))
        {
            match decode_text(bytes, encoding, leader) {
                Ok(text) => {
                    parsed.has_marc8 |= encoding.is_none() && matches!(text, Cow::Owned(_));
                    parsed.add_text(code, &marc8::resolve_references(&text));
                }
                Err(cause) => parsed.add_undecoded(tag, cause),
            }
        }
    }
    Ok(())
}

/// Returns the tag of each of `fields`.
fn parse_directory<'a>(mut directory: &[u8], fields: impl Iterator<Item = &'a [u8]> + Clone) -> Option<Vec<Tag>> {
    let (field_count, total_bytes) =
        fields.clone().fold((0, 0), |(count, bytes), field| (count + 1, bytes + field.len() + 1));
    if let (entries, []) = directory.as_chunks::<12>()
        && entries.len() == field_count
    {
        let parse_entry = |entry: &[u8; 12]| Some((parse_digits(&entry[7..])?, *entry.first_chunk()?));
        let mut tags: Vec<_> = entries.iter().map(parse_entry).collect::<Option<_>>()?;
        // In a larger record, the offsets have wrapped or were clamped.
        if total_bytes <= MAX_OFFSET {
            tags.sort_by_key(|&(offset, _)| offset);
        }
        return Some(tags.into_iter().map(|(_, tag)| tag).collect());
    }
    // Perl's MARC::Record writes a length or an offset that overflows with more digits.
    let (mut tags, mut offset) = (Vec::with_capacity(field_count), 0usize);
    for length in fields.map(|field| field.len() + 1) {
        let count_digits = |value: usize| value.max(1).ilog10() as usize + 1;
        tags.push(
            *directory.split_off(..3 + count_digits(length).max(4) + count_digits(offset).max(5))?.first_chunk()?,
        );
        offset += length;
    }
    directory.is_empty().then_some(tags)
}

/// Several times as fast as `slice::split`.
fn split_bytes(bytes: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> + Clone {
    let ends = memchr::memchr_iter(separator, bytes).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end + 1)..end]))
}

/// Decodes one field. Many exports are UTF-8 although the leader declares MARC-8, and real MARC-8 is valid UTF-8 only
/// if it is ASCII.
fn decode_text<'a>(
    bytes: &'a [u8],
    encoding: Option<&'static Encoding>,
    leader: &[u8],
) -> Result<Cow<'a, str>, &'static str> {
    if let Some(encoding) = encoding {
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
        return text.ok_or("its text is not in the given ⟨encoding⟩");
    }
    let says_utf8 = leader[9] == b'a';
    match std::str::from_utf8(bytes) {
        Ok(text) if says_utf8 || !bytes.contains(&marc8::ESCAPE) => Ok(text.into()),
        _ if says_utf8 => {
            Err("its leader says UTF-8, but its text is not. Name the true encoding, as in ⟨encoding⟩ windows-1252")
        }
        _ => marc8::decode(bytes)
            .map(Cow::Owned)
            .ok_or("its text is neither UTF-8 nor MARC-8 in Latin script. Export it as UTF-8, or give ⟨encoding⟩"),
    }
}

fn parse_digits(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, &digit| digit.is_ascii_digit().then(|| value * 10 + u32::from(digit - b'0')))
}
