//! The log formats that are detected without `⟨log_format⟩`: common and combined, W3C extended, HAProxy's, and
//! the JSON of Caddy and Traefik.

use std::sync::LazyLock;

use super::format::{COMBINED_SUFFIX, COMMON_FORMAT, LogFormat};
use super::json;
use super::line::{LogLine, non_empty};
use crate::ingest::{Peer, parse_address};

pub(super) fn compile_format(text: &str) -> LogFormat {
    LogFormat::new(text).expect("the built-in formats are valid")
}

#[derive(Debug, Clone)]
pub enum FormatSelector {
    Detected,
    Explicit(LogFormat),
    /// From a W3C log's `#Fields` line, with spaces between the fields and with tabs.
    Declared(Box<[LogFormat; 2]>),
}

impl FormatSelector {
    /// Processes a line that starts with `#`. A server repeats `#Fields` when it restarts.
    pub fn apply_directive(&mut self, directive: &str) {
        let Some(fields) = directive.strip_prefix("#Fields:").filter(|_| !matches!(self, Self::Explicit(_))) else {
            return;
        };
        let fields = fields.to_lowercase().replace('\t', " ").replace("date time", "date-time");
        let variable = |field: &str| match field {
            "date-time" => "%{%Y-%m-%d %H:%M:%S}t".into(),
            "c-ip" => "%h".into(),
            "cs-username" => "%u".into(),
            "cs-host" => "%v".into(),
            "cs-method" => "%m".into(),
            "cs-uri" | "cs-uri-stem" => "%U".into(),
            "cs-uri-query" => "%q".into(),
            "sc-status" => "%s".into(),
            header => format!("%{{{}}}i", header.trim_start_matches("cs(").trim_end_matches(')')),
        };
        let spaced = fields.split_whitespace().map(variable).collect::<Vec<String>>().join(" ");
        if let (Ok(spaced), Ok(tabbed)) = (LogFormat::new(&spaced), LogFormat::new(&spaced.replace(' ', "\t"))) {
            *self = Self::Declared(Box::new([spaced, tabbed]));
        }
    }

    /// Parses one line, and returns it with the format that can parse its time.
    pub fn parse<'a>(&self, text: &'a str) -> Option<(&LogFormat, LogLine<'a>)> {
        match self {
            Self::Explicit(format) => Some((format, format.parse(text)?)),
            Self::Declared(formats) => formats.iter().find_map(|format| Some((format, format.parse(text)?))),
            Self::Detected if text.starts_with('{') => json::parse_caddy(text).or_else(|| json::parse_traefik(text)),
            Self::Detected => parse_common_or_combined(text).or_else(|| parse_haproxy(text)),
        }
    }
}

fn parse_common_or_combined(text: &str) -> Option<(&'static LogFormat, LogLine<'_>)> {
    // These formats capture everything before the time as one field.
    static FORMATS: LazyLock<[LogFormat; 2]> = LazyLock::new(|| {
        let common = COMMON_FORMAT.replace("%h %l %u", "%{X-Real-IP}i");
        [compile_format(&format!("{common} {COMBINED_SUFFIX}")), compile_format(common.trim_end_matches("%b"))]
    });
    let (format, mut line) = FORMATS.iter().find_map(|format| Some((format, format.parse(text)?)))?;
    // A truncated combined line must not match the common format, which would bypass the robot filter.
    if line.user_agent.is_none() && (line.rest.contains('"') || line.rest.is_empty()) {
        return None;
    }
    let head = line.forwarded_for.take()?;
    let (clients, user) = match head.split_once(" - ") {
        Some(parts) => parts,
        None => head.rsplit_once(' ').and_then(|(rest, user)| Some((rest.rsplit_once(' ')?.0, user)))?,
    };
    line.user = non_empty(user.trim_matches('"'));
    // A virtual host or a load balancer may come first. A list of hops has commas.
    let (first, hops) = clients
        .split_once(' ')
        .filter(|(first, _)| !first.ends_with(','))
        .map_or((None, clients), |(first, hops)| (Some(first), hops));
    let balancer = first.and_then(|first| first.parse().ok());
    line.host = first.filter(|_| balancer.is_none()).and_then(non_empty);
    match balancer {
        Some(balancer) => (line.peer, line.forwarded_for) = (Some(Peer::Address(balancer)), non_empty(hops)),
        None if hops.contains(',') => line.forwarded_for = Some(hops),
        None => line.peer = Some(Peer::parse(hops)),
    }
    // nginx's packages add X-Forwarded-For in quotes, and others put further fields before it.
    // Those with a port name the server behind the proxy.
    let is_hops = |&(index, field): &(usize, &str)| {
        let last = field.rsplit(',').next().unwrap_or_default().trim();
        last.parse::<std::net::IpAddr>().is_ok() || (index == 0 && parse_address(last).is_some())
    };
    let extra = || line.rest.split('"').skip(1).step_by(2).enumerate().find(is_hops).map(|(_, hops)| hops);
    line.forwarded_for = line.forwarded_for.or_else(extra);
    Some((format, line))
}

/// `client:port [time] frontend backend/server timers status ... {request headers} "request"`, after any prefix of syslog's.
fn parse_haproxy(text: &str) -> Option<(&'static LogFormat, LogLine<'_>)> {
    static FORMAT: LazyLock<LogFormat> =
        LazyLock::new(|| compile_format(r#"%{X-Real-IP}i [%{%d/%b/%Y:%H:%M:%S%.3f}t] %D %D %D %s %{Referer}i "%r""#));
    let mut line = FORMAT.parse(text)?;
    let (client, _port) = line.forwarded_for.take()?.rsplit(' ').next()?.rsplit_once(':')?;
    line.peer = Some(Peer::parse(client));
    // The captured headers are configurable, so each is identified by its content.
    let captured = line.referrer.take()?.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    for header in captured.into_iter().flat_map(|(headers, _)| headers.split('|')) {
        if header.starts_with("http") {
            line.referrer = Some(header);
        } else if header.rsplit(',').next().and_then(|hop| parse_address(hop.trim())).is_some() {
            line.forwarded_for = Some(header);
        } else if header.contains('/') {
            line.user_agent = line.user_agent.or(Some(header));
        }
    }
    Some((&FORMAT, line))
}
