//! MARCXML and Dublin Core, with or without namespaces, alone or inside an OAI-PMH or SRU response.

use std::io::BufReader;

use anyhow::{Context, anyhow, ensure};
use encoding_rs::Encoding;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use super::dublin_core::DublinCore;
use super::marc::{MAX_RECORD_BYTES, MarcRecord};
use crate::catalog::tokenizer::stable_hash;
use crate::import::input::{BUFFER_BYTES, LimitedReader};
use crate::import::{BadRow, Input};

/// One record. Any of its parts may be empty.
#[derive(Default)]
pub struct XmlRecord {
    /// These two are from the OAI-PMH header.
    pub identifier: String,
    pub deleted: bool,
    pub marc: MarcRecord,
    pub dublin_core: DublinCore,
    /// The first syntax error in it. The parser recovers by the end of the record.
    syntax_error: Option<String>,
}

impl XmlRecord {
    pub fn check_syntax(&self) -> Result<(), BadRow> {
        self.syntax_error.as_ref().map_or(Ok(()), |error| Err(BadRow::new("bad XML", format!("bad XML: {error}"))))
    }
}

/// The text of the elements outside records, by their local names. An OAI-PMH error starts with its code.
#[derive(Default)]
pub struct XmlEnvelope(Vec<(String, String)>);

impl XmlEnvelope {
    pub fn elements(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    pub fn get(&self, element: &str) -> Option<&str> {
        self.elements().find(|&(name, _)| name == element).map(|(_, text)| text)
    }
}

/// Calls `on_record` with the one-based number and content of each record. Returns the elements outside records.
pub fn read_records(
    mut input: Input,
    encoding: Option<&'static Encoding>,
    mut on_record: impl FnMut(u64, &XmlRecord) -> anyhow::Result<()>,
) -> anyhow::Result<XmlEnvelope> {
    let name = input.name.clone();
    let declared = match quick_xml::Reader::from_reader(&input.peek(256)?[..]).read_event() {
        Ok(Event::Decl(declaration)) => declaration
            .encoding()
            .and_then(|label| Encoding::for_label(label.ok()?.as_bytes()))
            .map(Encoding::output_encoding),
        _ => None,
    };
    let text = LimitedReader::new(input.into_utf8(encoding.or(declared)), MAX_RECORD_BYTES);
    let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, text));
    let config = reader.config_mut();
    // The parser checks these itself, so that it can go on after a bad record.
    (config.check_end_names, config.allow_unmatched_ends, config.allow_dangling_amp) = (false, true, true);
    let (mut buffer, mut parser, mut record_number) = (Vec::new(), XmlParser::default(), 1);
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(anyhow::Error::from);
        ensure!(
            !reader.get_ref().get_ref().is_exceeded(),
            "{name}, record {record_number}: it is over the limit of 16 MiB. Perhaps a tag or a comment in it is not closed"
        );
        if matches!(event, Ok(Event::Eof)) {
            ensure!(parser.open_elements.is_empty(), "{name}, record {record_number}: it is cut off");
            return Ok(parser.envelope);
        }
        let ended = event.and_then(|event| parser.handle_event(event));
        if ended
            .with_context(|| format!("{name}, record {record_number}, byte {}: bad XML", reader.buffer_position()))?
        {
            ensure!(!parser.is_pica || parser.record.marc.has_field(b"245"), "{name}: {}", super::PICA_ADVICE);
            reader.get_mut().get_mut().reset();
            on_record(record_number, &parser.record)?;
            record_number += 1;
        }
    }
}

/// Which part of a record the parser is in.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum RecordSection {
    #[default]
    Other,
    Header,
    DublinCore,
}

#[derive(Default)]
struct XmlParser {
    envelope: XmlEnvelope,
    record: XmlRecord,
    /// A hash of the name of each open element, outermost first.
    open_elements: Vec<u64>,
    /// The depth of the outermost element of the record, while inside one.
    record_depth: Option<usize>,
    section: RecordSection,
    /// A tag has the form `021A`.
    is_pica: bool,
    /// The code of the last subfield that was opened, and the text since the last element was.
    code: Option<u8>,
    text: String,
}

impl XmlParser {
    /// Returns whether this event ends a record. A syntax error fails only the record that it is in, if it is in one.
    fn handle_event(&mut self, event: Event) -> anyhow::Result<bool> {
        let was_in_record = self.record_depth.is_some();
        if let Err(error) = self.apply_event(event) {
            ensure!(was_in_record || self.record_depth.is_some(), error);
            self.record.syntax_error.get_or_insert_with(|| error.to_string());
        }
        Ok(was_in_record && self.record_depth.is_none())
    }

    fn apply_event(&mut self, event: Event) -> anyhow::Result<()> {
        match event {
            Event::Start(element) => self.start_element(&element)?,
            Event::Empty(element) => {
                self.start_element(&element).and(self.end_element(element.local_name().into_inner()))?
            }
            Event::End(element) => self.end_element(element.local_name().into_inner())?,
            Event::Text(content) => {
                ensure!(!content.starts_with('&') || self.record_depth.is_none(), "an & is not written as &amp;");
                self.text.push_str(&content.xml10_content())
            }
            Event::CData(content) => self.text.push_str(&content.xml10_content()),
            Event::GeneralRef(reference) => match reference.resolve_char_ref()? {
                Some(character) => self.text.push(character),
                None => {
                    let entity = reference.xml10_content();
                    let text = resolve_predefined_entity(&entity)
                        .ok_or_else(|| anyhow!("the entity &{entity}; is not defined"))?;
                    self.text.push_str(text);
                }
            },
            _ => {}
        }
        Ok(())
    }

    fn start_element(&mut self, element: &BytesStart) -> anyhow::Result<()> {
        let attribute =
            |name| anyhow::Ok(element.try_get_attribute(name)?.map(|attribute| attribute.value).unwrap_or_default());
        let name = element.local_name().into_inner();
        self.open_elements.push(stable_hash(name));
        self.text.clear();
        if self.record_depth.is_none() && matches!(name, "record" | "dc" | "qualifieddc") {
            let XmlRecord { identifier, deleted, marc, dublin_core, syntax_error } = &mut self.record;
            (self.record_depth, *deleted, *syntax_error) = (Some(self.open_elements.len()), false, None);
            self.section = RecordSection::Other;
            identifier.clear();
            marc.clear();
            dublin_core.0.clear();
        }
        match name {
            "subfield" => self.code = attribute("code")?.bytes().next(),
            "controlfield" | "datafield" => {
                let (mut tag, mut indicators) = (*b"???", *b"  ");
                for attribute in element.attributes().with_checks(false) {
                    let attribute = attribute?;
                    match (attribute.key.into_inner(), attribute.value.as_bytes()) {
                        ("tag", &[a, b, c]) => tag = [a, b, c],
                        ("tag", [b'0'..=b'2', _, _, b'@'..=b'Z']) => self.is_pica = true,
                        ("ind1", &[first]) => indicators[0] = first,
                        ("ind2", &[second]) => indicators[1] = second,
                        _ => {}
                    }
                }
                self.record.marc.add_field(tag, indicators);
            }
            "header" => {
                (self.section, self.record.deleted) = (RecordSection::Header, attribute("status")? == "deleted")
            }
            "dc" | "qualifieddc" => self.section = RecordSection::DublinCore,
            "error" => self.text = format!("{}: ", attribute("code")?),
            _ => {}
        }
        Ok(())
    }

    /// Also closes any element inside `name` that is still open, and then fails.
    fn end_element(&mut self, name: &str) -> anyhow::Result<()> {
        let (hash, depth) = (stable_hash(name), self.open_elements.len());
        let index = self.open_elements.iter().rposition(|&open| open == hash);
        let index = index.with_context(|| format!("</{name}> closes no element"))?;
        let (record, text) = (&mut self.record, &self.text);
        match (name, self.section) {
            _ if self.record_depth.is_none() => self.envelope.0.push((name.into(), text.trim().into())),
            ("subfield", _) => self.code.into_iter().for_each(|code| record.marc.add_text(Some(code), text)),
            ("controlfield", _) => record.marc.add_text(None, text),
            ("leader", _) => record.marc.set_leader(text.as_bytes()),
            ("header" | "dc" | "qualifieddc", _) => self.section = RecordSection::Other,
            ("identifier", RecordSection::Header) => text.trim().clone_into(&mut record.identifier),
            (_, RecordSection::DublinCore) => record.dublin_core.0.push((name.into(), text.trim().into())),
            _ => {}
        }
        self.text.clear();
        self.open_elements.truncate(index);
        self.record_depth.take_if(|record_depth| *record_depth > index);
        ensure!(index + 1 == depth, "an element inside <{name}> is not closed, or a < is not written as &lt;");
        Ok(())
    }
}
