//! The access logs that Caddy and Traefik write as JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::dialects::compile_format;
use super::format::LogFormat;
use super::line::{LogLine, non_empty};
use crate::ingest::Peer;

/// Used only to parse Unix and ISO 8601 times.
static FORMAT: LazyLock<LogFormat> = LazyLock::new(|| compile_format("%h $msec %r %s"));

fn unquote(value: &RawValue) -> &str {
    value.get().trim_matches('"')
}

pub fn parse_caddy(text: &str) -> Option<(&'static LogFormat, LogLine<'_>)> {
    #[derive(Deserialize)]
    struct CaddyEntry<'a> {
        #[serde(borrow)]
        ts: &'a RawValue,
        status: &'a RawValue,
        user_id: Option<&'a RawValue>,
        request: CaddyRequest<'a>,
    }

    #[derive(Deserialize)]
    struct CaddyRequest<'a> {
        #[serde(alias = "remote_addr")]
        remote_ip: &'a str,
        client_ip: Option<&'a str>,
        method: &'a str,
        host: Option<&'a str>,
        #[serde(borrow)]
        uri: Cow<'a, str>,
        #[serde(default)]
        headers: CaddyHeaders<'a>,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct CaddyHeaders<'a> {
        #[serde(borrow, rename = "User-Agent")]
        user_agent: Vec<&'a RawValue>,
        #[serde(rename = "Referer")]
        referrer: Vec<&'a RawValue>,
        #[serde(rename = "X-Forwarded-For")]
        forwarded_for: Vec<&'a RawValue>,
        #[serde(rename = "Sec-Purpose")]
        purpose: Vec<&'a RawValue>,
    }

    let CaddyEntry { ts, status, user_id, request: CaddyRequest { remote_ip, client_ip, method, host, uri, headers } } =
        serde_json::from_str(text).ok()?;
    let [user_agent, referrer, forwarded_for, purpose] =
        [headers.user_agent, headers.referrer, headers.forwarded_for, headers.purpose]
            .map(|values| values.last().copied().map(unquote));
    // Caddy has already resolved `client_ip` through its trusted proxies.
    let client = client_ip.unwrap_or(remote_ip);
    let line = LogLine {
        peer: Some(Peer::parse(client)),
        forwarded_for: forwarded_for.filter(|_| client == remote_ip),
        user: user_id.map(unquote).and_then(non_empty),
        time: unquote(ts),
        method,
        target: uri,
        status: unquote(status),
        user_agent: Some(user_agent.unwrap_or("-")),
        referrer,
        host,
        prefetch: purpose.is_some(),
        ..LogLine::default()
    };
    Some((&FORMAT, line))
}

pub fn parse_traefik(text: &str) -> Option<(&'static LogFormat, LogLine<'_>)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct TraefikEntry<'a> {
        /// The value of X-Forwarded-For, if Traefik trusts the peer that sent it.
        client_host: &'a str,
        client_username: Option<&'a RawValue>,
        downstream_status: &'a RawValue,
        request_host: Option<&'a str>,
        request_method: &'a str,
        #[serde(borrow)]
        request_path: Cow<'a, str>,
        #[serde(rename = "StartUTC")]
        start: &'a str,
        /// Traefik logs headers only if it is told to keep them.
        #[serde(rename = "request_User-Agent")]
        user_agent: Option<&'a RawValue>,
        #[serde(rename = "request_Referer")]
        referrer: Option<&'a RawValue>,
        #[serde(rename = "request_Sec-Purpose")]
        purpose: Option<&'a RawValue>,
    }

    let entry: TraefikEntry = serde_json::from_str(text).ok()?;
    let is_list = entry.client_host.contains(',');
    let line = LogLine {
        peer: (!is_list).then(|| Peer::parse(entry.client_host)),
        forwarded_for: is_list.then_some(entry.client_host),
        user: entry.client_username.map(unquote).and_then(non_empty),
        time: entry.start,
        method: entry.request_method,
        target: entry.request_path,
        status: unquote(entry.downstream_status),
        user_agent: Some(entry.user_agent.map_or("-", unquote)),
        referrer: entry.referrer.map(unquote),
        host: entry.request_host,
        prefetch: entry.purpose.is_some(),
        ..LogLine::default()
    };
    Some((&FORMAT, line))
}
