//! Extracts the views from one chunk of a log. Chunks are scanned in parallel.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::net::IpAddr;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use super::coverage::{TimeRanges, fingerprint_line};
use super::dialects::FormatSelector;
use super::hosts::{HostCounts, HostFilter};
use super::line::{LogLine, non_empty};
use super::navigation::SLOT_SECONDS;
use super::urls::RecordUrlMatcher;
use crate::base::secret::Key;
use crate::base::strings::StringTable;
use crate::catalog::check_id;
use crate::import::report::quote;
use crate::ingest::{
    ClientKey, ContributorHasher, IgnoreReason, Peer, Period, ReferrerKind, RequestFilter, RequestInfo,
};
use crate::recommend::UserBucket;

pub const MALFORMED: &str = "not in the log format";
pub const NO_RECORD: &str = "not a record's page";
pub const ALREADY_IMPORTED: &str = "in a period already imported from this source";
pub const ALREADY_COLLECTED: &str = "in a period that the widget or events covered";

/// The read-only state shared by all scanning threads.
pub struct LogScanner {
    pub urls: RecordUrlMatcher,
    pub hosts: HostFilter,
    pub request_filter: RequestFilter,
    /// Randomly seeded, and its hashes never leave this process.
    pub hasher: RandomState,
    pub fingerprint_key: Key,
    pub contributors: ContributorHasher,
    /// Later times, in Unix seconds, are invalid.
    pub max_time: i64,
    pub imported: TimeRanges,
    pub collected: TimeRanges,
    /// The seconds at which an imported period starts or ends.
    pub boundary_seconds: HashSet<i64>,
}

/// Maps a request to its index in [`ScannedChunk::senders`]. Most senders have several lines.
type SenderCache<'a> = HashMap<RequestInfo<'a>, Result<u32, IgnoreReason>>;

/// A user agent at a client address.
#[derive(Clone, Copy)]
pub struct LogVisitor {
    pub visitor: u64,
    pub client: ClientKey,
    pub contributor: UserBucket,
    /// It has a user name or a proxy's session token.
    pub is_named: bool,
    /// A hash of the address for which the client claims to forward.
    pub forwarded_hop: Option<u64>,
}

pub struct LogView {
    pub sender: u32,
    pub second: u32,
    pub referrer: ReferrerKind,
}

/// Whole lines of a log, with the formats to parse them.
pub struct TextChunk {
    pub bytes: Vec<u8>,
    pub formats: FormatSelector,
    /// If the log has no user agents at all, a missing one does not indicate a robot.
    pub has_user_agents: bool,
}

#[derive(Default)]
pub struct ScannedChunk {
    /// Includes blank lines, unlike `read_count`.
    pub line_count: u64,
    pub read_count: u64,
    pub senders: Vec<LogVisitor>,
    pub views: Vec<LogView>,
    /// Visitors, each with a time slot in which they requested something other than a record.
    pub other_requests: HashSet<(u64, u32)>,
    /// The first peer that forwarded a view and is not trusted.
    pub untrusted_proxy: Option<IpAddr>,
    /// The id of each view.
    pub ids: StringTable,
    /// For each reason: the count, and the line number within the chunk and description of the first occurrence.
    pub skipped: BTreeMap<&'static str, (u64, u64, String)>,
    pub host_counts: HostCounts,
    pub periods: Vec<Period>,
    pub fingerprints: Vec<(i64, i16)>,
    /// The number of lines inside an imported period.
    pub overlap_count: u64,
}

impl LogScanner {
    pub fn scan(&self, TextChunk { bytes, formats, has_user_agents }: &TextChunk) -> ScannedChunk {
        let mut formats = Cow::Borrowed(formats);
        // Invalid UTF-8 in a referrer or a user agent must not discard the line.
        let text = std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        let (mut chunk, mut urls) = (ScannedChunk::default(), self.urls.clone());
        let (mut last_time, mut senders) = (None, SenderCache::default());
        // For each hour, its earliest and latest line.
        let mut hours = HashMap::<i64, [(i64, Cow<str>); 2]>::default();
        for text in text.lines() {
            chunk.line_count += 1;
            if text.starts_with('#') {
                formats.to_mut().apply_directive(text);
                continue;
            } else if text.trim_ascii().is_empty() {
                continue;
            }
            chunk.read_count += 1;
            let parsed = formats.parse(text).and_then(|(format, line)| {
                let second = last_time
                    .and_then(|earlier| format.parse_time_from_previous(earlier, line.time))
                    .or_else(|| format.parse_time(line.time))?;
                last_time = Some((line.time, second));
                Some((line, second))
            });
            let Some((mut line, second)) = parsed else {
                // Quoting the line would print an address.
                chunk.skip(MALFORMED, || "it lacks a client, a time, a request or a status, or is cut off".into());
                continue;
            };

            line.user_agent = line.user_agent.filter(|&agent| *has_user_agents || non_empty(agent).is_some());
            let time = i64::from(second);
            if time > self.max_time {
                chunk.skip("a time in the future", || quote(line.time));
                continue;
            }
            let [first, last] =
                hours.entry(time / 3_600).or_insert_with(|| [(); 2].map(|()| (time, line.target.clone())));
            if time < first.0 {
                *first = (time, line.target.clone());
            } else if time >= last.0 {
                *last = (time, line.target.clone());
            }
            let imported = self.imported.contains(time, time);
            chunk.overlap_count += u64::from(imported);
            if imported && self.boundary_seconds.contains(&time) {
                chunk.fingerprints.push((time, fingerprint_line(&self.fingerprint_key, &line.target)));
            }
            if let Err(reason) = self.add_view(&line, second, imported, &mut urls, &mut senders, &mut chunk) {
                chunk.skip(reason, || {
                    format!("{}, status {}", quote(&format!("{} {}", line.method, line.target)), line.status)
                });
            }
        }
        let period = |[first, last]: [(i64, Cow<str>); 2]| Period {
            first_second: first.0,
            last_second: last.0,
            first_fingerprint: fingerprint_line(&self.fingerprint_key, &first.1),
            last_fingerprint: fingerprint_line(&self.fingerprint_key, &last.1),
        };
        chunk.periods = hours.into_values().map(period).collect();
        chunk
    }

    fn add_view<'a>(
        &self,
        line: &LogLine<'a>,
        second: u32,
        imported: bool,
        urls: &mut RecordUrlMatcher,
        senders: &mut SenderCache<'a>,
        chunk: &mut ScannedChunk,
    ) -> Result<(), &'static str> {
        // A server that has already replaced the peer with the client address may still log the header.
        let is_resolved = |hops: &str| hops.split(',').any(|hop| Some(Peer::parse(hop.trim())) == line.peer);
        let forwarded_for = line.forwarded_for.filter(|hops| !is_resolved(hops));
        let request = RequestInfo {
            peer: line.peer,
            forwarded_for,
            user_agent: line.user_agent,
            token: line.user.or(line.token),
        };
        let mut sender = |chunk: &mut ScannedChunk| {
            *senders.entry(request).or_insert_with(|| {
                chunk.senders.push(self.resolve_sender(&request, line)?);
                Ok(chunk.senders.len() as u32 - 1)
            })
        };
        let Some(id) = urls.extract_id(&line.target) else {
            // Only crawlers request these two.
            if !line.target.ends_with("/robots.txt")
                && !line.target.contains("sitemap")
                && let Ok(sender) = sender(chunk)
            {
                chunk.other_requests.insert((chunk.senders[sender as usize].visitor, second / SLOT_SECONDS));
            }
            return Err(NO_RECORD);
        };
        let is_success = matches!(line.status, "200" | "304");
        let reasons = [
            (line.method != "GET", "not a GET"),
            (!is_success, "a status other than 200 or 304"),
            (
                is_success && line.host.is_some_and(|host| !self.hosts.admit(host, &mut chunk.host_counts)),
                "of another site",
            ),
            (check_id(&id).is_err(), "an id that is empty, too long or holds a control character"),
            (imported, ALREADY_IMPORTED),
            (self.collected.contains(second.into(), second.into()), ALREADY_COLLECTED),
            (line.prefetch, IgnoreReason::Prefetch.description()),
        ];
        if let Some((_, reason)) = reasons.into_iter().find(|(applies, _)| *applies) {
            return Err(reason);
        }
        let sender = sender(chunk).inspect_err(|&reason| {
            if let (IgnoreReason::UntrustedProxy, Some(Peer::Address(proxy))) = (reason, line.peer) {
                chunk.untrusted_proxy.get_or_insert(proxy);
            }
        });
        let sender = sender.map_err(IgnoreReason::description)?;
        self.request_filter.check_id(&id).map_err(IgnoreReason::description)?;
        chunk.views.push(LogView { sender, second, referrer: line.classify_referrer() });
        chunk.ids.push(&id);
        Ok(())
    }

    fn resolve_sender(&self, request: &RequestInfo, line: &LogLine) -> Result<LogVisitor, IgnoreReason> {
        let (client, forwarded_hop) = self.request_filter.filter_request(request)?;
        let address = self.contributors.hash_address(client);
        Ok(LogVisitor {
            visitor: self.hasher.hash_one((client, forwarded_hop, request.user_agent, request.token)),
            client,
            contributor: line.user.map_or(address, |user| self.contributors.hash_person(user).signed_in_at(address)),
            is_named: request.token.is_some(),
            forwarded_hop: forwarded_hop.map(|forwarded_hop| self.hasher.hash_one(forwarded_hop)),
        })
    }
}

impl ScannedChunk {
    fn skip(&mut self, reason: &'static str, example: impl FnOnce() -> String) {
        self.skipped.entry(reason).or_insert_with(|| (0, self.line_count, example())).0 += 1;
    }
}
