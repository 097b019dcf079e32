//! IFLA's UNIMARC Bibliographic Format, with the field for copies that Koha and French systems use.

use super::punctuation::{join_title_parts, strip_isbd_punctuation};
use super::record::MarcField;
use super::{MarcRecord, classify_format, format_compact_date, format_heading, parse_language};
use crate::catalog::works::is_only_designation;
use crate::catalog::{Audience, Field};
use crate::import::BadRow;
use crate::import::records::builder::RecordBuilder;

pub fn extract_fields(record: &MarcRecord, builder: &mut RecordBuilder) -> Result<(), BadRow> {
    record.require_decoded(&[b"200", b"700"])?;
    // Its older character sets look like MARC-8, but have other letters at the same codes.
    if record.has_marc8 {
        return Err(BadRow::new(
            "bad text",
            "it is UNIMARC, and its text is not UTF-8. Export it as UTF-8, or give ⟨encoding⟩",
        ));
    }
    let coded = |positions| record.values(b"100", b'a').next().and_then(|data| data.get(positions)).unwrap_or_default();

    // In the record of an article, 461 links to its journal.
    let set = record.fields(b"461").next().filter(|_| record.leader(7) != b'a');
    // UNIMARC stores no punctuation, so the ISBD separators are added here.
    for field in record.fields(b"200") {
        let mut text = String::new();
        for (code, part) in field.subfields() {
            let separator = match code {
                b'a' => " ; ",
                b'e' => " : ",
                b'h' | b'i' => ". ",
                _ => continue,
            };
            text.extend([
                if text.is_empty() { "" } else { separator },
                part.trim_end_matches([' ', '/', ':', ';', '=']),
            ]);
        }
        // The record of a volume may leave the title to the record of its set.
        if let Some(set_title) = set.and_then(find_linked_title).filter(|_| is_only_designation(&text)) {
            text = format!("{set_title}. {text}");
        }
        builder.add_value(Field::Title, &text);
    }
    let uniform = record.fields(b"500").map(|field| {
        join_title_parts(field.subfields().filter(|(code, _)| b"ahi".contains(code)).map(|(_, text)| (b'p', text)))
    });
    builder.add_values(Field::UniformTitle, uniform);
    let names = [b"700", b"710", b"720", b"701"].into_iter().flat_map(|tag| record.fields(tag));
    builder.add_values(Field::Author, names.map(|name| format_heading(name, b"a", b"b", ", ")));

    builder.add_value(Field::Year, coded(9..13));
    builder.add_values(Field::Year, record.values_of(&[(b"214", b'd'), (b"210", b'd')]));
    builder.add_values(Field::Language, record.values(b"101", b'a').map(parse_language));
    builder.add_values(Field::Isbn, record.values(b"010", b'a'));
    let statements = record.fields(b"225").filter_map(|field| Some((field.get(b'a')?, field)));
    let links =
        set.into_iter().chain(record.fields(b"410")).filter_map(|field| Some((find_linked_title(field)?, field)));
    for (name, field) in links.chain(statements) {
        // A link to a series often leaves the number to the statement.
        let stated_number = || record.values(b"225", b'v').next().filter(|_| &field.tag == b"410");
        builder.add_series(strip_isbd_punctuation(name, false), field.get(b'v').or_else(stated_number));
    }
    builder.add_values(Field::Summary, record.values(b"330", b'a'));
    // Koha has a copy's date of acquisition in 995$5.
    builder.add_values(Field::Added, record.values(b"995", b'5').min());
    builder.add_values(Field::Added, format_compact_date(coded(0..8)));
    builder.add_values(
        Field::ClassMark,
        record.values_of(&[(b"676", b'a'), (b"680", b'a'), (b"675", b'a'), (b"686", b'a'), (b"995", b'k')]),
    );
    for field in record.all_fields().filter(|field| field.tag.starts_with(b"60")) {
        builder.add_value(Field::Subjects, &format_heading(field, b"atjxyz", b"b", ", "));
    }
    builder.add_values(Field::Subjects, record.values(b"610", b'a'));
    let copies =
        record.fields(b"995").chain(record.fields(b"852")).filter_map(|copy| copy.get(b'b').or(copy.get(b'a')));
    builder.add_values(Field::Locations, copies);

    let is_online = record.values(b"135", b'a').any(|coded| coded.get(1..2) == Some("r"));
    let kind = match record.leader(6) {
        b'l' if is_online && record.leader(7) == b'm' => "ebook",
        b'l' => "software",
        b'm' => "mixed",
        _ => classify_format(record, is_online),
    };
    builder.add_value(Field::Format, kind);
    let audience = match coded(17..18) {
        "a" | "b" | "c" | "d" => Some(Audience::Children),
        "e" => Some(Audience::YoungAdult),
        "k" | "m" => Some(Audience::Adult),
        _ => None,
    };
    builder.add_values(Field::Audience, audience.map(Audience::name));
    Ok(())
}

/// Returns the title in a linking field: its `$t`, or the `$a` of an embedded field 200.
fn find_linked_title(link: MarcField<'_>) -> Option<&str> {
    let mut embedded = link.subfields().skip_while(|&(code, text)| code != b'1' || !text.starts_with("200"));
    link.get(b't').or_else(|| embedded.find(|&(code, _)| code == b'a').map(|(_, title)| title))
}
