//! A client for OAI-PMH 2.0. The numbers in comments are sections of the protocol.

mod transport;

use std::io::Cursor;

use anyhow::{Context, bail, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use foldhash::HashSet;
pub use transport::PauseListener;
use transport::Transport;

use super::records::xml::{self, XmlEnvelope, XmlRecord};
use super::records::{EMPTY_RECORD, RecordMapper, extract_local_part, transform_id};
use super::report::quote;
use super::{ImportReport, Input};
use crate::base::cpu::run_blocking;
use crate::catalog::RecordPatch;
use crate::settings::HarvestSettings;

/// In order of preference. The first is FOLIO's, which includes holdings.
const PREFERRED_FORMATS: [&str; 4] = ["marc21_withholdings", "marc21", "marcxml", "marc"];
const DUBLIN_CORE: &str = "oai_dc";
const MARCXML_NAMESPACE: &str = "http://www.loc.gov/MARC21/slim";
/// How often a list may be restarted because its resumption token has expired.
const MAX_RESTARTS: u32 = 3;

pub struct Repository {
    transport: Transport,
    settings: HarvestSettings,
    mapping: RecordMapper,
    has_second_granularity: bool,
    /// The `metadataPrefix` in use.
    pub format: String,
    /// Whether it always reports deleted records (2.5.1).
    pub keeps_deletions: bool,
    /// The repository's `responseDate` for the first request.
    pub time: DateTime<Utc>,
}

impl Repository {
    pub async fn open(
        settings: &HarvestSettings,
        mapping: RecordMapper,
        on_pause: PauseListener,
    ) -> anyhow::Result<Self> {
        let transport = Transport::new(settings, on_pause)?;
        let identity = fetch_envelope(&transport, "Identify").await?;
        let format = match &settings.format {
            Some(format) => format.clone(),
            None => select_format(&fetch_envelope(&transport, "ListMetadataFormats").await?).into(),
        };
        Ok(Self {
            transport,
            settings: settings.clone(),
            mapping,
            format,
            has_second_granularity: identity.get("granularity").is_some_and(|granularity| granularity.contains("ss")),
            keeps_deletions: identity.get("deletedRecord") == Some("persistent"),
            time: identity.get("responseDate").and_then(|date| date.parse().ok()).unwrap_or_else(Utc::now),
        })
    }

    /// Returns one pager per set, for the records changed after `since`, or for all records.
    pub fn list_requests(&self, since: Option<DateTime<Utc>>) -> Vec<RecordPager<'_>> {
        // A record can become visible a little after its datestamp, so harvests overlap.
        let from = since.map(|since| match self.has_second_granularity {
            true => (since - TimeDelta::minutes(10)).format("%Y-%m-%dT%H:%M:%SZ").to_string(),
            false => (since - TimeDelta::days(1)).format("%Y-%m-%d").to_string(),
        });
        let list = |set: Option<&String>| {
            let optional = [("from", from.as_ref()), ("set", set)]
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?.clone())));
            let arguments = optional.collect();
            RecordPager {
                repository: self,
                format: self.format.clone(),
                arguments,
                next: NextRequest::Start,
                tokens: HashSet::default(),
                restarts: 0,
                pages: 0,
                may_be_truncated: false,
            }
        };
        if self.settings.sets.is_empty() {
            vec![list(None)]
        } else {
            self.settings.sets.iter().map(Some).map(list).collect()
        }
    }
}

async fn fetch_envelope(transport: &Transport, verb: &'static str) -> anyhow::Result<XmlEnvelope> {
    let body = transport.get(verb, &[]).await?;
    let envelope = parse_response(format!("the response to {verb}"), body, |_, _| Ok(()))?;
    envelope.get("error").map_or(Ok(()), |error| bail!("it refused {verb} with {}", quote(error)))?;
    Ok(envelope)
}

fn parse_response(
    name: String,
    body: String,
    on_record: impl FnMut(u64, &XmlRecord) -> anyhow::Result<()>,
) -> anyhow::Result<XmlEnvelope> {
    let start = body.chars().take(4_096).collect::<String>();
    ensure!(
        start.split_once("OAI-PMH").is_some_and(|(before, _)| !before.to_ascii_lowercase().contains("<html")),
        "{name} is not OAI-PMH. It starts with {}. Check the address, which often ends in /oai, /oai2 or /oai.pl",
        quote(start.trim())
    );
    xml::read_records(Input::new(&name, Cursor::new(body))?, Some(encoding_rs::UTF_8), on_record)
}

fn select_format(formats: &XmlEnvelope) -> &str {
    let values = |element| formats.elements().filter(move |&(name, _)| name == element).map(|(_, text)| text);
    let preferred =
        PREFERRED_FORMATS.into_iter().find(|&preferred| values("metadataPrefix").any(|prefix| prefix == preferred));
    let any_marc = || {
        values("metadataPrefix")
            .zip(values("metadataNamespace"))
            .find(|&(_, namespace)| namespace.starts_with(MARCXML_NAMESPACE))
    };
    // Every repository must offer Dublin Core (3.4).
    preferred.or_else(|| any_marc().map(|(prefix, _)| prefix)).unwrap_or(DUBLIN_CORE)
}

enum NextRequest {
    Start,
    Token(String),
    End,
}

/// Pages through the response to one `ListRecords` request.
pub struct RecordPager<'r> {
    repository: &'r Repository,
    /// It becomes Dublin Core if the repository's MARC turns out to be a copy of that.
    pub format: String,
    arguments: Vec<(&'static str, String)>,
    next: NextRequest,
    /// Hashes of each page's token and last id, to detect a cycle.
    tokens: HashSet<blake3::Hash>,
    restarts: u32,
    pages: u64,
    /// The list ended in a way that the protocol does not define.
    pub may_be_truncated: bool,
}

impl RecordPager<'_> {
    /// Returns `None` at the end of the list.
    pub async fn next_page(&mut self, report: &mut ImportReport) -> anyhow::Result<Option<Vec<RecordPatch>>> {
        let arguments = match &self.next {
            NextRequest::Start => {
                [("metadataPrefix", self.format.clone())].into_iter().chain(self.arguments.clone()).collect()
            }
            // A resumption token replaces all other arguments (3.5).
            NextRequest::Token(token) => vec![("resumptionToken", token.clone())],
            NextRequest::End => return Ok(None),
        };
        self.pages += 1;
        let name = format!("page {}", self.pages);
        let body = self.repository.transport.get("ListRecords", &arguments).await.context(name.clone())?;
        let (settings, mapping) = (self.repository.settings.clone(), self.repository.mapping.clone());
        let may_change_format = report.read_count == 0 && settings.format.is_none() && self.format != DUBLIN_CORE;
        let mut page_report = std::mem::replace(report, ImportReport::new("record", true));
        let page;
        (page, *report) =
            run_blocking(move || (read_page(name, body, &settings, &mapping, &mut page_report), page_report)).await;
        let RecordPage { envelope, patches, is_derived_marc } = page?;
        if may_change_format && is_derived_marc {
            (self.format, self.next, *report) =
                (DUBLIN_CORE.into(), NextRequest::Start, ImportReport::new("record", true));
            return Ok(Some(Vec::new()));
        }

        let error = envelope.get("error");
        let is_error = |code| error.is_some_and(|error| error.starts_with(code));
        self.next = match (&self.next, error, envelope.get("resumptionToken")) {
            (NextRequest::Start, ..) if is_error("noRecordsMatch") => NextRequest::End,
            (NextRequest::Token(_), ..) if is_error("badResumptionToken") && self.restarts < MAX_RESTARTS => {
                self.restarts += 1;
                self.tokens.clear();
                NextRequest::Start
            }
            // Some repositories issue a token even if no record remains.
            (NextRequest::Token(_), ..) if is_error("noRecordsMatch") => {
                self.may_be_truncated = true;
                NextRequest::End
            }
            (_, Some(error), _) => bail!("it refused page {} with {}", self.pages, quote(error)),
            _ if envelope.get("ListRecords").is_none() => {
                bail!("page {} holds neither a list nor an error", self.pages)
            }
            (.., None | Some("")) => NextRequest::End,
            (.., Some(token)) => {
                let last_id = patches.last().map_or("", |patch| &patch.id);
                let is_new = self.tokens.insert(blake3::hash(format!("{token} {last_id}").as_bytes()));
                ensure!(is_new, "page {} repeats an earlier one, so the list would never end", self.pages);
                NextRequest::Token(token.into())
            }
        };
        Ok(Some(patches))
    }
}

struct RecordPage {
    envelope: XmlEnvelope,
    patches: Vec<RecordPatch>,
    /// Every MARC record was generated from Dublin Core, as in DSpace and OJS, and lacks much of it.
    is_derived_marc: bool,
}

/// An unreadable record yields a placeholder, so that it does not count as missing.
fn read_page(
    name: String,
    body: String,
    settings: &HarvestSettings,
    mapping: &RecordMapper,
    report: &mut ImportReport,
) -> anyhow::Result<RecordPage> {
    let (mut patches, mut is_derived_marc) = (Vec::new(), None);
    let envelope = parse_response(name, body, |_, record| {
        report.read_count += 1;
        if !record.marc.is_empty() {
            *is_derived_marc.get_or_insert(true) &= record.marc.values(b"042", b'a').any(|code| code == "dc");
        }
        let (pattern, template) = (settings.id_pattern.as_ref(), settings.id_template.as_ref());
        let identifier = if pattern.is_some() { &record.identifier } else { extract_local_part(&record.identifier) };
        let mapped = transform_id(identifier, pattern, template).and_then(|id| {
            mapping.map_xml(record, id.clone()).inspect_err(|_| patches.push(RecordPatch::placeholder(id)))
        });
        match mapped {
            Ok(Some(patch)) => {
                if patch.is_placeholder {
                    report.skip(EMPTY_RECORD, 1, || quote(&record.identifier));
                }
                patches.push(patch);
            }
            Ok(None) => report.skip("a holdings or authority record", 1, || quote(&record.identifier)),
            Err(bad) => report.handle_bad_row(format_args!("{}", quote(&record.identifier)), bad)?,
        }
        Ok(())
    })?;
    Ok(RecordPage { envelope, patches, is_derived_marc: is_derived_marc == Some(true) })
}
