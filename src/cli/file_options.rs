//! The flags that describe a file's format and columns.

use std::time::Duration;

use super::options::{ReadOptions, build_enum_parser};
use crate::import::log::{Preset, RecordUrlMatcher};
use crate::import::records::{ColumnOverrides, IdProbe, RecordMapper, RecordReader};
use crate::import::{ImportReport, dates, sessions};
use crate::settings::{CatalogSettings, HidingRule, IdExtractor, IdTemplate, MarcFieldRef};

/// How to read a sessions file.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub struct SessionFileOptions {
    /// The column that identifies a session, or with --idle a user [default: session_id]
    #[arg(long, value_name = "NAME")]
    session_column: Option<String>,
    #[command(flatten)]
    columns: UsageColumnOptions,
    /// Split each user's history into sessions at gaps longer than this, such as 30m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    idle: Option<Duration>,
    #[command(flatten)]
    urls: UrlOptions,
}

/// The columns that files of sessions and of loans share.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub struct UsageColumnOptions {
    /// The column that identifies a document [default: document_id, or another usual name]
    #[arg(long, value_name = "NAME")]
    document_column: Option<String>,
    /// The column with the time [default: timestamp, or another usual name]
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column with the time of day, if the other has only the date [default: the same name with "time" for "date"]
    #[arg(long, value_name = "NAME")]
    clock_column: Option<String>,
    /// How times are written, such as "%d/%m/%Y %H:%M" [default: any usual spelling]
    #[arg(long, value_name = "FORMAT", value_parser = dates::DateFormat::new)]
    date_format: Option<dates::DateFormat>,
}

/// How to find a record's id in a page address.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(multiple = false)]
pub struct UrlOptions {
    /// The catalogue system whose record URLs to count
    #[arg(long, ignore_case = true, value_parser = build_enum_parser(Preset::named()))]
    preset: Option<Preset>,
    /// A regular expression for record URLs, with a group named id: '/record/(?<id>[0-9]+)'
    #[arg(long, value_name = "REGEX", value_parser = RecordUrlMatcher::new)]
    pattern: Option<RecordUrlMatcher>,
}

impl UrlOptions {
    pub fn into_record_urls(self) -> Option<RecordUrlMatcher> {
        self.pattern.or(self.preset.map(Into::into))
    }
}

impl From<UsageColumnOptions> for sessions::SessionLayout {
    fn from(
        UsageColumnOptions { document_column, time_column, clock_column, date_format }: UsageColumnOptions,
    ) -> Self {
        Self { document_column, time_column, clock_column, date_format, ..Self::default() }
    }
}

impl From<SessionFileOptions> for sessions::SessionLayout {
    fn from(SessionFileOptions { session_column, columns, idle, urls }: SessionFileOptions) -> Self {
        Self { session_column, idle, record_urls: urls.into_record_urls(), ..columns.into() }
    }
}

/// How to get the id that the catalogue's pages use.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub struct IdOptions {
    /// The MARC field that holds the id, such as '999$c' for Koha [default: 001]
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<MarcFieldRef>,
    /// A regular expression that picks a part of each id, such as 'b[0-9]{7}' for Sierra
    #[arg(long, value_name = "REGEX")]
    pub id_pattern: Option<IdExtractor>,
    /// Text to put around each id, such as 'koha-{id}'
    #[arg(long, value_name = "TEXT")]
    pub id_template: Option<IdTemplate>,
}

/// How to read a documents file. These flags take the place of the catalogue's `records` settings.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub struct DocumentFileOptions {
    #[command(flatten)]
    ids: IdOptions,
    /// Withdraw the MARC records that have this value, such as '998$e=n'. Can be repeated
    #[arg(long, value_name = "RULE")]
    hide_when: Vec<HidingRule>,
    /// The MARC subfield that names a copy's library, such as '945$l'. Can be repeated
    #[arg(long, value_name = "FIELD")]
    location_field: Vec<MarcFieldRef>,
    /// The column that identifies a document [default: document_id]
    #[arg(long, value_name = "NAME")]
    document_column: Option<String>,
    /// The column with the title [default: title]
    #[arg(long, value_name = "NAME")]
    title_column: Option<String>,
    /// The column with the author [default: author]
    #[arg(long, value_name = "NAME")]
    author_column: Option<String>,
    /// The column with the link [default: url]
    #[arg(long, value_name = "NAME")]
    url_column: Option<String>,
    /// The format of the column `added`, such as %d/%m/%Y [default: detected]
    #[arg(long, value_name = "FORMAT", value_parser = dates::DateFormat::new)]
    date_format: Option<dates::DateFormat>,
}

impl From<IdOptions> for DocumentFileOptions {
    fn from(ids: IdOptions) -> Self {
        Self { ids, ..Self::default() }
    }
}

impl DocumentFileOptions {
    pub fn into_reader(self, catalog: &CatalogSettings, reading: &ReadOptions) -> RecordReader {
        let mut mapper = RecordMapper::new(catalog);
        let settings = &mut mapper.settings;
        settings.id_field = self.ids.id_field.or(settings.id_field);
        settings.id_pattern = self.ids.id_pattern.or(settings.id_pattern.take());
        settings.id_template = self.ids.id_template.or(settings.id_template.take());
        settings.hide_when.extend(self.hide_when);
        if !self.location_field.is_empty() {
            settings.location_fields = self.location_field;
        }
        RecordReader {
            mapping: mapper,
            columns: ColumnOverrides {
                document: self.document_column,
                title: self.title_column,
                author: self.author_column,
                url: self.url_column,
                date_format: self.date_format,
            },
            table: reading.to_table_options(),
            report: ImportReport::new("record", reading.skip_bad_rows),
            probe: IdProbe::default(),
            declares_complete: false,
            clears_empty_cells: false,
            items: None,
        }
    }
}
