//! Each file reader must return a result or an error for any input, and never panic. The first byte selects the reader.

#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use alsoviewed::catalog::{MAX_LIST_BYTES, MAX_TEXT_BYTES, check_id};
use alsoviewed::import::log::{
    FormatSelector, HostFilter, ImportedRanges, LogFormat, LogReader, Preset, RecordUrlMatcher,
};
use alsoviewed::import::records::RecordReader;
use alsoviewed::import::sessions::{self, SessionRows};
use alsoviewed::import::{ImportReport, Input, TableOptions, dates};
use alsoviewed::settings::CatalogSettings;

static LOG_DEFAULTS: LazyLock<(FormatSelector, RecordUrlMatcher)> =
    LazyLock::new(|| (FormatSelector::Detected, Preset::Vufind.into()));

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((reader, bytes)) = data.split_first() else { return };
    let Ok(input) = Input::new("input", Cursor::new(bytes.to_vec())) else { return };
    let text = String::from_utf8_lossy(bytes);
    let (format, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let mut report = ImportReport::new("row", true);
    match reader {
        b'd' => _ = (dates::parse(&text), dates::DateFormat::new(format).map(|format| format.parse(rest))),
        b'f' => _ = LogFormat::new(format).map(|format| format.parse(rest).map(|line| format.parse_time(line.time))),
        b'l' => {
            let (formats, urls) = LOG_DEFAULTS.clone();
            let mut reader = LogReader::new(
                formats,
                urls,
                HostFilter::default(),
                CatalogSettings::default(),
                (&"secret".to_owned().into(), "main"),
                ImportedRanges::default(),
            );
            if reader.read(input, &mut report).is_ok()
                && let Ok(visits) = reader.finish(&mut report)
            {
                assert!(visits.batch.ids.iter().all(|id| check_id(id).is_ok()));
            }
        }
        b'm' => {
            let (mapping, columns, probe, declares_complete) = Default::default();
            let mut reader = RecordReader {
                mapping,
                columns,
                probe,
                declares_complete,
                clears_empty_cells: false,
                items: None,
                table: TableOptions::default(),
                report: ImportReport::new("record", true),
            };
            _ = reader.read(input, &mut |patch| {
                assert!(check_id(&patch.id).is_ok());
                for (field, value) in patch.fields {
                    assert!(
                        value.len() <= if field.is_list() { MAX_LIST_BYTES } else { MAX_TEXT_BYTES }
                            && !value.contains('\0')
                    );
                }
            });
        }
        b's' => {
            _ = SessionRows::read(input, &TableOptions::default(), &sessions::SessionLayout::default(), &mut report)
        }
        _ => {}
    }
    assert!(report.used_count() <= report.read_count);
});
