//! The MARC 21 Format for Bibliographic Data.

use super::punctuation::{join_title_parts, strip_isbd_punctuation};
use super::record::{MarcField, Tag};
use super::{MarcRecord, classify_format, copies, format_compact_date, format_heading, parse_language};
use crate::catalog::tokenizer::tokenize;
use crate::catalog::{Audience, Field};
use crate::import::BadRow;
use crate::import::records::builder::RecordBuilder;

/// 689 is where German libraries keep their headings, and 690 is for local ones.
const SUBJECT_TAGS: [&Tag; 11] =
    [b"600", b"610", b"611", b"630", b"647", b"648", b"650", b"651", b"655", b"689", b"690"];

pub fn extract_fields(record: &MarcRecord, builder: &mut RecordBuilder) -> Result<(), BadRow> {
    record.require_decoded(&[b"245", b"100", b"110", b"111"])?;
    let coded = |positions| record.control_field(b"008").get(positions).unwrap_or_default();
    extract_titles(record, builder);
    // 720 is a name without authority control, as repositories give it.
    let names = [b"100", b"110", b"111", b"720"].into_iter().flat_map(|tag| record.fields(tag));
    // A subordinate unit tells two ministries of one state apart.
    let format_name = |field: MarcField| match &field.tag {
        b"110" => format_heading(field, b"", b"ab", ". "),
        _ => strip_isbd_punctuation(field.get(b'a').unwrap_or_default(), true).into(),
    };
    builder.add_values(
        Field::Author,
        names.chain(list_alternate_scripts(record, "100")).map(format_name).filter(|name| has_words(name)),
    );

    builder.add_value(Field::Year, coded(7..11));
    builder.add_values(Field::Year, record.values_of(&[(b"264", b'c'), (b"260", b'c')]));
    builder.add_values(
        Field::Language,
        [coded(35..38)].into_iter().chain(record.values(b"041", b'a')).map(parse_language),
    );
    builder.add_values(Field::Isbn, record.values(b"020", b'a'));
    extract_series(record, builder);
    // The first indicator 4 marks content advice.
    let summaries = record.fields(b"520").filter(|field| field.indicators[0] != b'4');
    builder.add_values(Field::Summary, summaries.map(|field| field.join_values(b"ab")));
    builder.add_values(Field::Added, copies::find_first_acquisition(record));
    builder.add_values(Field::Added, record.values(b"541", b'd').filter_map(format_compact_date));
    // The date on which the record was created has a two-digit year, and MARC dates from 1968.
    let century = if coded(0..2) < "68" { "20" } else { "19" };
    builder.add_values(Field::Added, format_compact_date(&format!("{century}{}", coded(0..6))));
    builder.add_values(Field::ClassMark, extract_class_marks(record));

    for field in record.all_fields().filter(|field| field.tag[0] == b'6' && SUBJECT_TAGS.contains(&&field.tag)) {
        let heading = match &field.tag {
            b"630" => format_heading(field, b"atvxyz", b"np", ". "),
            _ => format_heading(field, b"atvxyz", b"b", ", "),
        };
        builder.add_value(Field::Subjects, &heading);
    }
    builder.add_values(Field::Subjects, record.values(b"653", b'a').map(|term| strip_isbd_punctuation(term, false)));

    builder.add_values(Field::Locations, copies::list_locations(record));

    let covers = record.fields(b"856").filter(|link| link.values(b'3').chain(link.values(b'z')).any(is_cover_label));
    builder.add_values(Field::CoverUrl, covers.filter_map(|link| link.get(b'u')));

    // DSpace converts Dublin Core under one fixed leader, which calls everything a music recording.
    if record.values(b"042", b'a').all(|code| code != "dc") {
        let kind = match record.leader(6) {
            b'm' => "software",
            b'o' | b'p' => "mixed",
            _ => classify_format(record, is_online(record, coded(23..24))),
        };
        builder.add_value(Field::Format, kind);
    }
    builder.add_values(Field::Audience, extract_audience(record, coded(22..23)).map(Audience::name));
    Ok(())
}

fn list_alternate_scripts<'r>(record: &'r MarcRecord, tag: &'static str) -> impl Iterator<Item = MarcField<'r>> {
    record.fields(b"880").filter(move |field| field.get(b'6').is_some_and(|link| link.starts_with(tag)))
}

/// Whether the label of a link is one such as "Cover image", as opposed to "Coverage" or "Covers v. 1-12".
fn is_cover_label(label: &str) -> bool {
    const WORDS: [&str; 10] =
        ["cover", "image", "art", "front", "book", "thumbnail", "picture", "photo", "small", "large"];
    let words = tokenize(label);
    let starts_with_image = matches!(&words[..], [first, second, ..] if first == "cover" && second == "image");
    starts_with_image
        || (words.iter().any(|word| word == "cover") && words.iter().all(|word| WORDS.contains(&word.as_str())))
}

/// Field 007 alone is no evidence, since the record of a printed book has one for its digitized copy.
fn is_online(record: &MarcRecord, form_of_item: &str) -> bool {
    ["o", "q", "s"].contains(&form_of_item)
        || record.values(b"338", b'b').any(|carrier| carrier == "cr")
        || record.values_of(&[(b"338", b'a'), (b"300", b'a')]).any(|text| text.contains("online resource"))
        || (record.control_field(b"007").starts_with("cr")
            && record.values(b"245", b'h').any(|medium| medium.contains("electronic")))
}

/// The authorized form of a series is preferred to the statement on the item.
fn extract_series(record: &MarcRecord, builder: &mut RecordBuilder) {
    for field in [b"830", b"800", b"440", b"490"].into_iter().flat_map(|tag| record.fields(tag)) {
        let codes: &[u8] = if &field.tag == b"800" { b"tnp" } else { b"anp" };
        let name =
            join_title_parts(field.subfields().filter(|(code, _)| codes.contains(code)).map(|(_, text)| (b'p', text)));
        let only_statement = record.fields(b"490").next().filter(|_| record.fields(b"490").count() == 1);
        builder.add_series(
            &name,
            field.get(b'v').or_else(|| only_statement.filter(|field| field.indicators[0] == b'1')?.get(b'v')),
        );
    }
}

fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

fn is_latin(text: &str) -> bool {
    let is_other_script = |&c: &char| c >= '\u{370}' && c.is_alphabetic() && !('\u{1e00}'..='\u{1eff}').contains(&c);
    // A romanised title can have a Greek letter as a symbol.
    text.chars().filter(is_other_script).enumerate().all(|(index, c)| index < 2 && c < '\u{400}')
}

fn extract_titles(record: &MarcRecord, builder: &mut RecordBuilder) {
    let format_title = |field: MarcField| join_title_parts(field.subfields());
    let main = record.fields(b"245").next().map(format_title).filter(|text| has_words(text));
    let alternates = list_alternate_scripts(record, "245").map(format_title).filter(|text| has_words(text));
    let (romanised, others): (Vec<_>, Vec<_>) = alternates.partition(|text| is_latin(text));
    // Japanese records have a romanised 880 beside one with the reading in katakana. Their 245 is the original.
    let is_main_original =
        main.as_ref().is_some_and(|main| others.is_empty() || !romanised.is_empty() || !is_latin(main));
    if is_main_original {
        builder.add_values(Field::Title, main);
        builder.add_values(Field::RomanisedTitle, romanised);
    } else {
        builder.add_values(
            Field::Title,
            others.iter().chain(&romanised).cloned().chain(record.fields(b"245").map(format_title)),
        );
        builder.add_values(Field::RomanisedTitle, main);
    }

    // The language and date of an edition are omitted. Medium, number and key distinguish musical works.
    let uniform = record.fields(b"240").chain(record.fields(b"130")).map(|field| {
        join_title_parts(field.subfields().filter(|(code, _)| b"akmnpr".contains(code)).map(|(_, text)| (b'p', text)))
    });
    builder.add_values(Field::UniformTitle, uniform);
}

/// Returns class marks in order of preference. The library's local mark is first if it is Dewey or LC, because all its
/// records then share a scheme. Other shelf marks say little about the subject.
fn extract_class_marks(record: &MarcRecord) -> impl Iterator<Item = String> {
    let is_class = |mark: &str| {
        let number = mark.trim_start_matches(|c: char| c.is_ascii_uppercase());
        let digits = number.bytes().take_while(u8::is_ascii_digit).count();
        matches!((mark.len() - number.len(), digits), (0, 3) | (1..=3, 1..=4))
    };
    // A running number such as DVD1234 has no cutter. Only law and two regions have LC classes of three letters.
    let is_local_class = move |mark: &String| match mark.bytes().take_while(u8::is_ascii_uppercase).count() {
        0 => is_class(mark),
        letters => {
            is_class(mark)
                && mark.contains(['.', ' '])
                && (letters < 3 || ["K", "DAW", "DJK"].iter().any(|start| mark.starts_with(start)))
        }
    };
    let local_marks = || {
        let assigned = [b"090", b"092"].into_iter().flat_map(|tag| record.fields(tag));
        copies::list_call_numbers(record).chain(assigned.map(|field| field.join_values(b"ab")))
    };
    // In a Dewey number, slashes and primes only show where it may be cut short.
    let dewey = record.values(b"082", b'a').map(|mark| mark.replace(['/', '\''], ""));
    let congress = record
        .fields(b"050")
        .filter_map(|field| Some([field.get(b'a')?].into_iter().chain(field.get(b'b')).collect::<Vec<_>>().join(" ")));
    let others = record.values_of(&[(b"080", b'a'), (b"060", b'a'), (b"084", b'a')]).map(String::from);
    local_marks()
        .filter(is_local_class)
        .chain(dewey.chain(congress).filter(move |mark| is_class(mark)))
        .chain(others)
        .chain(local_marks())
}

/// Without a result here, the subject headings decide.
fn extract_audience(record: &MarcRecord, code: &str) -> Option<Audience> {
    // In serials, maps and mixed materials the position means something else.
    let is_audience =
        !matches!((record.leader(6), record.leader(7)), (b'e' | b'f' | b'p', _) | (b'a', b'b' | b'i' | b's'));
    match code {
        "a" | "b" | "c" | "j" if is_audience => Some(Audience::Children),
        "d" if is_audience => Some(Audience::YoungAdult),
        "e" | "f" if is_audience => Some(Audience::Adult),
        // The second indicator 1 marks the Library of Congress's headings for children and young adults.
        _ => record.values(b"385", b'a').find_map(|term| Audience::parse(term.trim_end_matches('.')).ok()?).or_else(
            || {
                record
                    .all_fields()
                    .any(|field| field.tag[0] == b'6' && field.indicators[1] == b'1' && field.tag < *b"653")
                    .then_some(Audience::Children)
            },
        ),
    }
}
