//! A conforming OAI-PMH repository with fault injection.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RepositoryFault {
    None,
    /// 503 with `Retry-After`.
    Busy,
    /// The same, for five minutes.
    BusyForMinutes,
    /// 503 without it.
    Unavailable,
    ServerError,
    Error(&'static str),
    CutOff,
    NoResponse,
    /// The page is sent after [`Repository::resume`].
    Paused,
    Endless,
    WebPage,
    /// The first page again.
    Cycle,
}

pub struct RepositoryState {
    /// Each record's title, unless it is deleted, and its datestamp.
    records: BTreeMap<String, (Option<String>, DateTime<Utc>)>,
    now: DateTime<Utc>,
    pub keeps_deletions: bool,
    pub has_second_granularity: bool,
    pub has_marc: bool,
    /// Its MARC records say that they were made from Dublin Core.
    pub has_derived_marc: bool,
    pub page_size: usize,
    is_resumed: bool,
    /// For the next `ListRecords` requests, in order.
    pub faults: VecDeque<RepositoryFault>,
    /// The query of each `ListRecords` so far.
    pub requests: Vec<String>,
}

pub struct Repository {
    pub url: String,
    state: Arc<Mutex<RepositoryState>>,
}

impl Repository {
    /// Each of `ids` is in the set named by its first letter.
    pub fn new(ids: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (records, faults, requests) = Default::default();
        let now = "2024-05-01T12:00:00Z".parse().unwrap();
        let state = RepositoryState {
            records,
            now,
            keeps_deletions: true,
            has_second_granularity: true,
            has_marc: true,
            has_derived_marc: false,
            page_size: 2,
            is_resumed: false,
            faults,
            requests,
        };
        let repository =
            Self { url: format!("http://{}/oai", listener.local_addr().unwrap()), state: Arc::new(state.into()) };
        ids.iter().for_each(|id| repository.set_record(id, Some(&id.to_uppercase())));
        let state = repository.state.clone();
        std::thread::spawn(move || {
            for (client, state) in listener.incoming().flatten().map(|client| (client, state.clone())) {
                std::thread::spawn(move || serve_connection(client, &state));
            }
        });
        repository
    }

    pub fn state(&self) -> MutexGuard<'_, RepositoryState> {
        self.state.lock().unwrap()
    }

    /// Adds, changes or deletes a record, and then advances the repository's clock by three days.
    pub fn set_record(&self, id: &str, title: Option<&str>) {
        let mut state = self.state();
        let stamp = state.now;
        state.records.insert(id.into(), (title.map(Into::into), stamp));
        state.now += TimeDelta::days(3);
    }

    pub fn resume(&self) {
        self.state().is_resumed = true;
    }

    pub fn inject_faults(&self, faults: &[RepositoryFault]) {
        self.state().faults = faults.iter().copied().collect();
    }
}

fn serve_connection(mut client: TcpStream, state: &Mutex<RepositoryState>) -> std::io::Result<()> {
    let head: Vec<String> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let query = head[0].split([' ', '?']).nth(2).unwrap();
    let (fault, body) = state.lock().unwrap().handle_request(query);
    if fault == RepositoryFault::Paused {
        super::wait_until("the repository is resumed", || state.lock().unwrap().is_resumed);
    }
    let (status, body) = match fault {
        RepositoryFault::Busy => ("503 Busy\r\nRetry-After: 1", ""),
        RepositoryFault::BusyForMinutes => ("503 Busy\r\nRetry-After: 300", ""),
        RepositoryFault::Unavailable => ("503 Restarting", ""),
        RepositoryFault::ServerError => ("500 Broken", ""),
        RepositoryFault::CutOff => ("200 OK", &body[..body.find("<resumptionToken").unwrap()]),
        RepositoryFault::WebPage => ("200 OK", "<html><body>Sign in</body></html>"),
        RepositoryFault::NoResponse => return std::io::copy(&mut client, &mut std::io::sink()).map(drop),
        _ => ("200 OK", &body[..]),
    };
    write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}")?;
    if fault == RepositoryFault::Endless {
        std::io::copy(&mut std::io::repeat(b' '), &mut client)?;
    }
    Ok(())
}

impl RepositoryState {
    fn handle_request(&mut self, query: &str) -> (RepositoryFault, String) {
        let mut arguments: BTreeMap<String, String> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        arguments.remove("apikey");
        let mut fault = RepositoryFault::None;
        let content = match &*arguments.remove("verb").unwrap() {
            "Identify" => Ok(format!(
                "<Identify><deletedRecord>{}</deletedRecord><granularity>YYYY-MM-DD{}</granularity></Identify>",
                if self.keeps_deletions { "persistent" } else { "no" },
                if self.has_second_granularity { "Thh:mm:ssZ" } else { "" },
            )),
            "ListMetadataFormats" => {
                let offered = [
                    ("oai_dc", "http://www.openarchives.org/OAI/2.0/oai_dc/"),
                    ("slim", "http://www.loc.gov/MARC21/slim"),
                ];
                let formats = offered.map(|(prefix, space)| {
                    format!("<metadataFormat><metadataPrefix>{prefix}</metadataPrefix><metadataNamespace>{space}</metadataNamespace></metadataFormat>")
                });
                Ok(format!(
                    "<ListMetadataFormats>{}</ListMetadataFormats>",
                    formats[..1 + usize::from(self.has_marc)].concat()
                ))
            }
            _ => {
                self.requests.push(query.into());
                fault = self.faults.pop_front().unwrap_or(RepositoryFault::None);
                if let RepositoryFault::Error(code) = fault {
                    Err(code)
                } else {
                    self.list_records(arguments, fault == RepositoryFault::Cycle)
                }
            }
        };
        let content = content.unwrap_or_else(|code| format!(r#"<error code="{code}"/>"#));
        (fault, format!("<OAI-PMH><responseDate>{}</responseDate>{content}</OAI-PMH>", self.now.format("%FT%TZ")))
    }

    fn list_records(
        &self,
        mut arguments: BTreeMap<String, String>,
        from_the_start: bool,
    ) -> Result<String, &'static str> {
        if let Some(token) = arguments.remove("resumptionToken") {
            arguments = arguments.is_empty().then(|| serde_json::from_str(&token).unwrap()).ok_or("badArgument")?;
        }
        let from = match arguments.get("from") {
            None => DateTime::UNIX_EPOCH,
            Some(day) if let Ok(day) = day.parse::<NaiveDate>() => day.and_time(Default::default()).and_utc(),
            Some(time) => time.parse().ok().filter(|_| self.has_second_granularity).ok_or("badArgument")?,
        };
        let set = arguments.get("set").cloned().unwrap_or_default();
        let matching = self.records.iter().filter(|(id, (title, stamp))| {
            id.starts_with(&set) && *stamp >= from && (title.is_some() || self.keeps_deletions)
        });
        let cursor = arguments.get("cursor").filter(|_| !from_the_start).map_or(0, |cursor| cursor.parse().unwrap());
        let records: Vec<_> = matching
            .skip(cursor)
            .map(|(id, (title, _))| format_record(id, title.as_deref(), &arguments["metadataPrefix"]))
            .collect();
        arguments.insert("cursor".into(), (cursor + self.page_size).to_string());
        let token = if records.len() > self.page_size {
            serde_json::to_string(&arguments).unwrap().replace('"', "&quot;")
        } else {
            String::new()
        };
        let page = records.chunks(self.page_size).next().ok_or("noRecordsMatch")?.concat();
        let origin = if self.has_derived_marc {
            r#"<datafield tag="042"><subfield code="a">dc</subfield></datafield>"#
        } else {
            ""
        };
        let page = page.replace("</controlfield>", &format!("</controlfield>{origin}"));
        Ok(format!("<ListRecords>{page}<resumptionToken>{token}</resumptionToken></ListRecords>"))
    }
}

fn format_record(id: &str, title: Option<&str>, format: &str) -> String {
    let identifier = format!("<identifier>oai:example.org:{id}</identifier>");
    let metadata = match (title, format) {
        (None, _) => return format!(r#"<record><header status="deleted">{identifier}</header></record>"#),
        (Some(title), "oai_dc") => format!("<oai_dc:dc><dc:title>{title}</dc:title></oai_dc:dc>"),
        (Some(title), _) => format!(
            r#"<record><leader>00000nam a2200000 a 4500</leader><controlfield tag="001">not-the-id</controlfield>
               <datafield tag="245"><subfield code="a">{title}.</subfield></datafield></record>"#
        ),
    };
    format!("<record><header>{identifier}</header><metadata>{metadata}</metadata></record>")
}
