use std::borrow::Cow;

use memchr::{memchr, memrchr};

use crate::ingest::{Peer, ReferrerKind};

/// The fields of one line, in any format.
#[derive(Debug, Clone)]
pub struct LogLine<'a> {
    pub peer: Option<Peer<'a>>,
    pub forwarded_for: Option<&'a str>,
    pub user: Option<&'a str>,
    pub token: Option<&'a str>,
    pub time: &'a str,
    pub method: &'a str,
    pub target: Cow<'a, str>,
    pub status: &'a str,
    /// `None` only if the format has no such field.
    pub user_agent: Option<&'a str>,
    pub referrer: Option<&'a str>,
    /// The site that was requested, perhaps with a port.
    pub host: Option<&'a str>,
    pub prefetch: bool,
    /// What follows the format's last field.
    pub rest: &'a str,
}

impl Default for LogLine<'_> {
    fn default() -> Self {
        let (peer, forwarded_for, user, token, time, target, status, user_agent, referrer, prefetch, rest) =
            Default::default();
        Self {
            peer,
            forwarded_for,
            user,
            token,
            time,
            method: "GET",
            target,
            status,
            user_agent,
            referrer,
            host: None,
            prefetch,
            rest,
        }
    }
}

/// Returns `None` for an empty value or a dash.
pub fn non_empty(value: &str) -> Option<&str> {
    Some(value).filter(|value| !matches!(*value, "" | "-"))
}

/// Splits `text` around the byte at `index`. On short text, `str::split_once` takes several times as long.
#[inline]
fn split_around(text: &str, index: Option<usize>) -> Option<(&str, &str)> {
    index.map(|index| (&text[..index], &text[index + 1..]))
}

impl<'a> LogLine<'a> {
    /// Sets the method and target from a request line such as `GET /record/1 HTTP/1.1`.
    pub fn set_request(&mut self, request: &'a str) {
        let (method, rest) = split_around(request, memchr(b' ', request.as_bytes())).unwrap_or((request, ""));
        let target = split_around(rest, memrchr(b' ', rest.as_bytes()))
            .filter(|(_, protocol)| protocol.starts_with("HTTP/"))
            .map_or(rest, |(target, _)| target);
        (self.method, self.target) = (method, target.into());
    }

    pub fn classify_referrer(&self) -> ReferrerKind {
        let Some((_, address)) =
            self.referrer.and_then(|referrer| split_around(referrer, memchr(b'/', referrer.as_bytes())))
        else {
            return ReferrerKind::None;
        };
        let Some(address) = address.strip_prefix('/') else { return ReferrerKind::None };
        // Some crawlers send the requested page as the referrer.
        match memchr(b'/', address.as_bytes()).map(|slash| &address[slash..]) {
            Some(path) if path != "/" && !self.target.ends_with(path) => ReferrerKind::Page,
            _ => ReferrerKind::Site,
        }
    }
}
