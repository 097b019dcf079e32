//! Tables in JSON: one object to a line, or one array of objects.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::header::{ColumnPositions, describe_mismatch};
use super::{Cell, ColumnKind, TableReader, TableRow, decode_utf8, join_values};
use crate::catalog::parse_json_string;
use crate::import::BadRow;
use crate::import::input::{LimitedReader, MAX_LINE_BYTES};
use crate::import::report::quote;

/// A visit in Matomo's visit log has its page views under this key. Each is a row, with the visit's other values.
const NESTED_ROWS_KEY: &str = "actionDetails";

type JsonObject<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;
/// The keys of the last object, and the columns among them. Objects usually have the same keys.
type KeyLayout<const N: usize> = (Vec<String>, Option<ColumnPositions<N>>);

/// Whether `head`, the start of a file, opens an array that is empty or holds an object.
pub fn is_json_array(head: &[u8]) -> bool {
    head.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii(), [b'{', ..] | b"]"))
}

impl<const N: usize, F: FnMut([&str; N], TableRow) -> Result<(), BadRow>> TableReader<'_, N, F> {
    pub(super) fn read_json_lines(&mut self, mut text: impl BufRead, first_line: u64) -> anyhow::Result<()> {
        let (mut layout, mut line) = (KeyLayout::default(), Vec::new());
        for line_number in first_line.. {
            line.clear();
            if text.read_until(b'\n', &mut line).with_context(|| format!("cannot read {}", self.name))? == 0 {
                break;
            }
            if !line.trim_ascii().is_empty() {
                self.read_object(&line, ("line", line_number), &mut layout)?;
            }
        }
        Ok(())
    }

    /// Holds one element in memory at a time.
    pub(super) fn read_json_array(&mut self, text: impl Read) -> anyhow::Result<()> {
        let (mut text, mut layout) = (BufReader::new(LimitedReader::new(text, MAX_LINE_BYTES)), KeyLayout::default());
        let (name, mut is_open, mut item_number) = (self.name, false, 1);
        while let Some(&byte) = text.fill_buf().with_context(|| format!("cannot read {name}"))?.first() {
            match (byte, is_open) {
                (b'[', false) | (b']', true) => is_open = !is_open,
                (b' ' | b'\t' | b'\r' | b'\n', _) | (b',', true) => {}
                (b'{', true) => {
                    let object = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut text));
                    ensure!(!text.get_ref().is_exceeded(), "{name}, item {item_number}: it is over the limit of 1 MiB");
                    let object = object.with_context(|| format!("{name}, item {item_number}: bad JSON"))?;
                    self.read_object(object.get().as_bytes(), ("item", item_number), &mut layout)?;
                    text.get_mut().reset();
                    item_number += 1;
                    continue;
                }
                _ => bail!("{name}, item {item_number}: it is not an object in the array"),
            }
            text.consume(1);
        }
        ensure!(!is_open, "{name}, item {item_number}: the array is cut off");
        Ok(())
    }

    fn read_object(
        &mut self,
        text: &[u8],
        (unit, number): (&str, u64),
        layout: &mut KeyLayout<N>,
    ) -> anyhow::Result<()> {
        let name = self.name;
        let mut read = |object: Result<JsonObject, BadRow>| {
            self.report.read_count += 1;
            match object.and_then(|object| self.emit_object(&object, layout)) {
                Ok(()) => Ok(()),
                Err(bad) => self.report.handle_bad_row(format_args!("{name}, {unit} {number}"), bad),
            }
        };
        let parse = |text| {
            serde_json::from_str::<JsonObject>(text).map_err(|error| {
                let cause = error.to_string().replace(" line 1 ", " ").replace(" line 2 column 0", " the end");
                BadRow::new("not a JSON object", format!("each line must be one whole JSON object: {cause}"))
            })
        };
        let object = decode_utf8(text).and_then(parse);
        let nested = object
            .as_ref()
            .ok()
            .and_then(|object| serde_json::from_str::<Vec<JsonObject>>(object.get(NESTED_ROWS_KEY)?.get()).ok());
        match (object, nested) {
            (Ok(outer), Some(rows)) => rows.into_iter().try_for_each(|row| {
                // An action that is no page view can lack the key.
                let url = (Cow::from("url"), RawValue::NULL);
                read(Ok(outer.clone().into_iter().chain([url]).chain(row).collect()))
            }),
            (object, _) => read(object),
        }
    }

    fn emit_object(&mut self, object: &JsonObject, layout: &mut KeyLayout<N>) -> Result<(), BadRow> {
        if !object.keys().eq(&layout.0) {
            let keys: Vec<String> = object.keys().map(|key| key.to_string()).collect();
            let positions = ColumnPositions::locate(self.columns, self.filters, &keys)
                .map_err(|error| BadRow::new("an ambiguous key", error.to_string()))?;
            *layout = (keys, positions);
        }
        let positions = layout
            .1
            .as_ref()
            .ok_or_else(|| BadRow::new("a key is missing", describe_mismatch(self.columns, &layout.0)))?;
        let values: Vec<_> = object.values().collect();
        let mut cells = [const { Cow::Borrowed("") }; N];
        for ((cell, column), position) in cells.iter_mut().zip(self.columns).zip(positions.first) {
            let Some(position) = position else { continue };
            *cell = parse_json_cell(values[position], column.kind).ok_or_else(|| {
                BadRow::new("not text", format!("{} must be a string or a number", quote(&layout.0[position])))
            })?;
        }
        let value = |position: usize| parse_json_cell(values[position], ColumnKind::Text);
        self.emit_row(cells.each_ref().map(|cell| Cell { text: cell, is_literal: true }), positions.bind_row(&value))
    }
}

fn parse_json_cell(value: &RawValue, kind: ColumnKind) -> Option<Cow<'_, str>> {
    match value.get().as_bytes() {
        b"null" => Some("".into()),
        [b'"', ..] => parse_json_string(value),
        [b'[', ..] if kind == ColumnKind::MultiText => {
            let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
            Some(
                join_values(
                    items.into_iter().map(|item| parse_json_cell(item, ColumnKind::Text)).collect::<Option<_>>()?,
                )
                .into(),
            )
        }
        [b'[' | b'{', ..] => None,
        _ => Some(value.get().into()),
    }
}
