//! Streams records from CSV, JSON Lines, MARC in any serialization or Dublin Core, without holding a file in memory.

mod builder;
mod cells;
mod columns;
mod dublin_core;
mod marc;
mod probe;
pub(super) mod xml;

use anyhow::{bail, ensure};
pub use columns::ColumnOverrides;
use marc::MarcRecord;
pub use probe::IdProbe;
use xml::XmlRecord;

use super::items::ItemMap;
use super::report::quote;
use super::{BadRow, ImportReport, Input, TableOptions};
use crate::catalog::{RecordPatch, Withdrawal, check_id};
use crate::settings::{CatalogSettings, IdExtractor, IdTemplate, MarcFieldRef, RecordSettings};

pub(super) const EMPTY_RECORD: &str = "no title and no author, so the stored record stays as it is";
const PICA_ADVICE: &str = "this is PICA, which cannot be read. Export the records as MARC 21 or MARCXML";
const CONTROL_NUMBER: MarcFieldRef = MarcFieldRef { tag: *b"001", code: None };
const KOHA_ID: MarcFieldRef = MarcFieldRef { tag: *b"999", code: Some(b'c') };

/// Turns one MARC or Dublin Core record into a patch, for files and harvests alike.
#[derive(Clone, Default)]
pub struct RecordMapper {
    pub settings: RecordSettings,
    /// Whether to take links from Dublin Core. They would override a `url_template`.
    pub includes_urls: bool,
}

impl RecordMapper {
    /// Increase it when a mapping changes, so that every harvest fetches its records again.
    pub const VERSION: u32 = 2;

    pub fn new(catalog: &CatalogSettings) -> Self {
        Self { settings: catalog.records.clone(), includes_urls: catalog.url_template.is_none() }
    }

    /// Returns `None` for a record that is not bibliographic.
    pub(super) fn map_xml(&self, record: &XmlRecord, id: String) -> Result<Option<RecordPatch>, BadRow> {
        record.check_syntax()?;
        if record.deleted {
            Ok(Some(RecordPatch { id, withdrawn: Some(Some(Withdrawal::Deleted)), ..RecordPatch::default() }))
        } else if !record.marc.is_empty() {
            marc::is_bibliographic(&record.marc).then(|| marc::to_patch(&record.marc, id, &self.settings)).transpose()
        } else if !record.dublin_core.0.is_empty() {
            Ok(Some(record.dublin_core.to_patch(id, self.includes_urls)))
        } else {
            Err(BadRow::new("an unknown format", "it is neither MARCXML nor Dublin Core"))
        }
    }
}

/// Returns the id that pages use for an OAI-PMH `identifier`: what follows its last colon, without OJS's `article/` or
/// FOLIO's tenant.
pub(super) fn extract_local_part(identifier: &str) -> &str {
    let local_part = identifier.rsplit(':').next().unwrap_or_default();
    let is_uuid = |id: &str| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    match local_part.split_once('/') {
        Some(("article" | "preprint", id)) => id.split('/').next().unwrap_or(id),
        // A handle's prefix starts with a digit.
        Some((tenant, id)) if is_uuid(id) && !tenant.starts_with(|c: char| c.is_ascii_digit()) => id,
        _ => local_part,
    }
}

/// Applies `pattern` and then `template` to `id`, to get the id that the catalogue's pages use.
pub(super) fn transform_id(
    id: &str,
    pattern: Option<&IdExtractor>,
    template: Option<&IdTemplate>,
) -> Result<String, BadRow> {
    let unmatched = || BadRow::new("a bad id", format!("the id {} does not match the id pattern", quote(id)));
    let part = pattern.map_or(Some(id), |pattern| pattern.extract(id)).ok_or_else(unmatched)?;
    let id = template.map_or_else(|| part.into(), |template| template.expand(part));
    check_id(&id).map(|()| id).map_err(|error| BadRow::new("a bad id", format!("its id {error}")))
}

pub struct RecordReader {
    pub mapping: RecordMapper,
    pub columns: ColumnOverrides,
    pub table: TableOptions,
    pub report: ImportReport,
    pub probe: IdProbe,
    /// A file is our own export of a catalogue that was complete.
    pub declares_complete: bool,
    /// An empty cell clears its field, because the files describe the whole catalogue.
    pub clears_empty_cells: bool,
    /// If set, the copies are collected here, and no patch is made.
    pub items: Option<ItemMap>,
}

impl RecordReader {
    /// Detects the format from the first bytes of `input`, and calls `on_patch` for each record.
    pub fn read(&mut self, mut input: Input, on_patch: &mut impl FnMut(RecordPatch)) -> anyhow::Result<()> {
        let (name, head) = (input.name.clone(), input.peek(16 << 10)?);
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
        let is_xml = matches!(head, [b'<', ..] | [0xff, 0xfe, b'<', ..] | [0xfe, 0xff, 0, b'<', ..]);
        let is_table = !is_xml && !marc::binary::is_binary(head) && !marc::json::is_marc_in_json(head);
        ensure!(is_table || self.table.filters.is_empty(), "{name} is not a table, so ⟨where⟩ cannot select its rows");
        if marc::binary::is_binary(head) {
            marc::binary::read_records(input, self.table.encoding, |record_number, record| {
                let patch = record.and_then(|record| self.read_marc_record(record));
                self.emit(&name, record_number, patch, on_patch)
            })
        } else if is_xml {
            let read_before = self.report.read_count;
            let envelope = xml::read_records(input, self.table.encoding, |record_number, record| {
                let patch = self.read_xml_record(record);
                self.emit(&name, record_number, patch, on_patch)
            })?;
            let is_empty_list = envelope.get("error").is_some_and(|error| error.starts_with("noRecordsMatch"));
            ensure!(
                self.report.read_count > read_before || is_empty_list,
                "{name} is XML, but holds no MARC record and no Dublin Core"
            );
            Ok(())
        } else if marc::json::is_marc_in_json(head) {
            marc::json::read_records(input, self.table.encoding, |record_number, record| {
                let patch = self.read_marc_record(record);
                self.emit(&name, record_number, patch, on_patch)
            })
        } else if matches!(head, [b'0', b'0', b'1'..=b'3', b'@' | b'A', b' ', ..]) {
            bail!("{name}: {PICA_ADVICE}")
        } else if head.starts_with(b"=LDR") {
            bail!(
                "{name} is MARC in MarcEdit's mnemonic form (.mrk). Compile it to .mrc with MarcMaker, and import that"
            )
        } else if let Some(items) = &mut self.items {
            let RecordSettings { id_pattern, id_template, .. } = &self.mapping.settings;
            items.read_table(
                input,
                &self.table,
                |id| transform_id(id, id_pattern.as_ref(), id_template.as_ref()),
                &mut self.report,
            )
        } else {
            columns::read_table(self, input, on_patch)
        }
    }

    fn emit(
        &mut self,
        file: &str,
        record_number: u64,
        patch: Result<Option<RecordPatch>, BadRow>,
        on_patch: &mut impl FnMut(RecordPatch),
    ) -> anyhow::Result<()> {
        self.report.read_count += 1;
        match patch {
            Ok(Some(patch)) => {
                if patch.is_placeholder {
                    self.report.skip(EMPTY_RECORD, 1, || format!("{file}, record {record_number}"));
                }
                self.probe.observe_id(&patch.id);
                on_patch(patch);
            }
            Ok(None) => {
                self.report.skip("a holdings or authority record", 1, || format!("{file}, record {record_number}"))
            }
            Err(bad) => self.report.handle_bad_row(format_args!("{file}, record {record_number}"), bad)?,
        }
        Ok(())
    }

    fn transform_id(&self, id: &str) -> Result<String, BadRow> {
        transform_id(id, self.mapping.settings.id_pattern.as_ref(), self.mapping.settings.id_template.as_ref())
    }

    fn read_marc_record(&mut self, record: &MarcRecord) -> Result<Option<RecordPatch>, BadRow> {
        if !marc::is_bibliographic(record) {
            return Ok(None);
        }
        // The first record determines the id field for all. Many Koha catalogues have no 001.
        let has = |field| record.values_at(field).next().is_some();
        let default_field = if !has(CONTROL_NUMBER) && has(KOHA_ID) { KOHA_ID } else { CONTROL_NUMBER };
        let field = *self.mapping.settings.id_field.get_or_insert(default_field);
        record.require_decoded(&[&field.tag])?;
        let missing = || {
            let hint =
                if has(KOHA_ID) { "for Koha, give ⟨id_field⟩ '999$c'" } else { "⟨id_field⟩ names another" };
            BadRow::new("no id", format!("it has no field {field}; {hint}"))
        };
        // If the field repeats, as 035$a does, the first value that matches the pattern is used.
        let ids = record.values_at(field).map(|id| self.transform_id(id));
        let id = ids.reduce(Result::or).ok_or_else(missing)??;
        if let Some(items) = &mut self.items {
            marc::list_item_keys(record).for_each(|(key, value)| items.insert(key, value, &id));
            return Ok(None);
        }
        if self.probe.is_searching() {
            record
                .all_values()
                .for_each(|(field, value)| self.probe.observe_value(value, || format!("⟨id_field⟩ '{field}'")));
        }
        marc::to_patch(record, id, &self.mapping.settings).map(Some)
    }

    fn read_xml_record(&mut self, record: &XmlRecord) -> Result<Option<RecordPatch>, BadRow> {
        record.check_syntax()?;
        if !record.marc.is_empty() && !record.deleted {
            return self.read_marc_record(&record.marc);
        }
        let in_header = Some(extract_local_part(&record.identifier)).filter(|id| !id.is_empty());
        let id = in_header.or(record.dublin_core.values("identifier").next());
        self.mapping
            .map_xml(record, self.transform_id(id.ok_or_else(|| BadRow::new("no id", "it has no identifier"))?)?)
    }
}
