//! Access log formats, compiled from Apache's `LogFormat` or nginx's `log_format` notation.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use super::line::{LogLine, non_empty};
use crate::import::dates::{self, ParsedTime};
use crate::ingest::Peer;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LogField {
    Peer,
    ForwardedFor,
    User,
    /// A proxy's session id.
    Token,
    Time,
    Request,
    Method,
    Target,
    /// The query without its path. Directly after a [`LogField::Target`], it is parsed as part of that.
    Query,
    Status,
    UserAgent,
    Referrer,
    Purpose,
    Host,
    Other,
}

/// A field and its terminating delimiter. The last field may extend to the end of the line.
#[derive(Debug, Clone)]
struct FieldMatcher {
    field: LogField,
    /// The offset at which the search for the delimiter starts, since a time may contain it.
    min_length: usize,
    delimiter: Finder<'static>,
}

#[derive(Debug, Clone)]
pub struct LogFormat {
    prefix: String,
    matchers: Vec<FieldMatcher>,
    /// `None` for ISO 8601 and Unix times.
    time: Option<dates::DateFormat>,
    has_common_time: bool,
}

pub const COMMON_FORMAT: &str = r#"%h %l %u %t "%r" %>s %b"#;
pub const COMBINED_SUFFIX: &str = r#""%{Referer}i" "%{User-Agent}i""#;
const COMMON_TIME_FORMAT: &str = "%d/%b/%Y:%H:%M:%S %z";

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"%[<>!,0-9]*(?:\{(?<argument>[^}]*)\})?(?<letter>\^[a-zA-Z]{2}|[a-zA-Z%])|\$\{(?<braced>\w+)\}|\$(?<name>\w+)",
    )
    .expect("the pattern is valid")
});

impl LogFormat {
    /// Accepts a format string, a standard nickname, or a whole configuration directive.
    pub fn new(input: &str) -> Result<Self, String> {
        let text = join_time_fields(unwrap_directive(input).replace("\\\"", "\"").replace("\\t", "\t"));
        let (mut literals, mut fields, mut time, mut end) = (vec![String::new()], Vec::new(), None, 0);
        let mut has_common_time = false;
        for variable in VARIABLE.captures_iter(&text) {
            let part = |name| variable.name(name).map_or("", |part| part.as_str());
            let before = literals.last_mut().expect("there is always a literal");
            *before += &text[end..variable.get_match().start()];
            end = variable.get_match().end();
            let name = [part("letter"), part("braced"), part("name")].concat();
            let (mut field, bracketed) =
                (resolve_field(&name, part("argument")), name == "t" && part("argument").is_empty());
            // A format has one way of parsing times, so only its first time is read.
            if field == LogField::Time && fields.iter().any(|&(earlier, _)| earlier == LogField::Time) {
                field = LogField::Other;
            }
            if name == "%" {
                before.push('%');
                continue;
            }
            if bracketed {
                before.push('[');
            }
            let mut min_length = 0;
            if field == LogField::Time {
                let layout = if bracketed || name == "time_local" {
                    COMMON_TIME_FORMAT
                } else {
                    part("argument").trim_start_matches("begin:").trim_start_matches("end:")
                };
                has_common_time = layout == COMMON_TIME_FORMAT;
                if layout.contains('%') {
                    time = Some(dates::DateFormat::new(layout)?);
                    min_length = chrono::DateTime::UNIX_EPOCH
                        .format(layout)
                        .to_string()
                        .rfind([' ', '\t'])
                        .map_or(0, |space| space + 1);
                }
            }
            match (fields.last(), field) {
                (Some((LogField::Target, _)), LogField::Query) if matches!(before.as_str(), "" | "?") => before.clear(),
                (Some(_), _) if before.is_empty() => {
                    return Err(format!("nothing separates {} from the field before it", &variable[0]));
                }
                _ => {
                    fields.push((field, min_length));
                    literals.push(if bracketed { "]" } else { "" }.into());
                }
            }
        }
        *literals.last_mut().expect("there is always a literal") += &text[end..];

        let has = |required: &[LogField]| fields.iter().any(|(field, _)| required.contains(field));
        for (required, name) in [
            (&[LogField::Peer, LogField::ForwardedFor][..], "the client's address (%h or $remote_addr)"),
            (&[LogField::Time], "the time (%t or $time_local)"),
            (&[LogField::Request, LogField::Target], "the request (%r or $request)"),
            (&[LogField::Status], "the status (%>s or $status)"),
        ] {
            if !has(required) {
                return Err(format!("the format lacks {name}"));
            }
        }
        let matcher = |(&(field, min_length), delimiter): (&(LogField, usize), &String)| FieldMatcher {
            field,
            min_length,
            delimiter: Finder::new(delimiter).into_owned(),
        };
        Ok(Self {
            matchers: fields.iter().zip(&literals[1..]).map(matcher).collect(),
            prefix: literals.swap_remove(0),
            time,
            has_common_time,
        })
    }

    pub fn parse<'a>(&self, text: &'a str) -> Option<LogLine<'a>> {
        // Comparing with an empty `String` is slow on some processors, because its pointer is dangling.
        let mut line = LogLine {
            rest: if self.prefix.is_empty() { text } else { text.strip_prefix(&self.prefix)? },
            ..LogLine::default()
        };
        let mut query = None;
        for matcher in &self.matchers {
            let (value, rest) = line.rest.split_at_checked(matcher.find_end(line.rest.as_bytes())?)?;
            line.rest = rest.get(matcher.delimiter.needle().len()..)?;
            let present = non_empty(value);
            match matcher.field {
                // Of several variables with one meaning, the first that has a value counts.
                LogField::Peer if line.peer.is_some() && present.is_none() => {}
                LogField::Peer if matches!(line.peer, Some(Peer::Address(_))) => {}
                LogField::Peer => line.peer = Some(Peer::parse(value)),
                LogField::ForwardedFor => line.forwarded_for = line.forwarded_for.or(present),
                LogField::User => line.user = line.user.or(present),
                LogField::Token => line.token = line.token.or(present),
                LogField::Referrer => line.referrer = line.referrer.or(present),
                LogField::Host => line.host = line.host.or(present),
                LogField::Query => query = query.or(present.filter(|&query| query != "?")),
                LogField::Time => line.time = value,
                LogField::Request => line.set_request(value),
                LogField::Method => line.method = value,
                // `$uri` lacks the query, and may have been rewritten.
                LogField::Target if line.target.is_empty() || value.contains('?') => line.target = value.into(),
                LogField::Target => {}
                LogField::Status => line.status = Some(value).filter(|status| status.len() == 3)?,
                LogField::UserAgent => line.user_agent = Some(value),
                LogField::Purpose => line.prefetch |= value.starts_with("pre"),
                LogField::Other => {}
            }
        }
        if let Some(query) = query.filter(|_| !line.target.contains('?')) {
            line.target = format!("{}?{}", line.target, query.trim_start_matches('?')).into();
        }
        Some(line)
    }

    /// Fast path for a `time` that differs from `earlier` only in its seconds. `value` is `earlier` in Unix seconds.
    pub fn parse_time_from_previous(&self, (earlier, value): (&str, u32), time: &str) -> Option<u32> {
        let seconds = |time: &str| time.get(18..20)?.parse::<u32>().ok().filter(|&seconds| seconds < 60);
        let same_minute =
            self.has_common_time && earlier.get(..18) == time.get(..18) && earlier.get(20..) == time.get(20..);
        if same_minute {
            value.checked_sub(seconds(earlier)?)?.checked_add(seconds(time)?)
        } else {
            (earlier == time).then_some(value)
        }
    }

    /// Parses `time` to Unix seconds.
    pub fn parse_time(&self, time: &str) -> Option<u32> {
        match (&self.time, || dates::parse(time)) {
            (Some(format), _) => format.parse(time),
            (None, parse) if let Some(ParsedTime::Unambiguous(second)) = parse() => Some(second),
            _ => None,
        }
    }
}

impl FieldMatcher {
    fn find_end(&self, text: &[u8]) -> Option<usize> {
        let (delimiter, mut from) = (self.delimiter.needle(), self.min_length);
        if delimiter.is_empty() {
            return Some(text.len());
        }
        loop {
            let end = from + self.delimiter.find(text.get(from..)?)?;
            let escaped =
                delimiter[0] == b'"' && text[..end].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
            let in_list = self.field == LogField::ForwardedFor && text[..end].ends_with(b",");
            if !escaped && !in_list {
                return Some(end);
            }
            from = end + 1;
        }
    }
}

fn resolve_field(name: &str, argument: &str) -> LogField {
    let header = if name == "i" {
        argument.to_lowercase().replace('-', "_")
    } else {
        name.strip_prefix("http_").unwrap_or_default().into()
    };
    match (name, header.as_str()) {
        ("h" | "a" | "remote_addr", _) => LogField::Peer,
        ("u" | "remote_user", _) => LogField::User,
        (_, "ezproxy_session") => LogField::Token,
        (_, "referer") => LogField::Referrer,
        ("t" | "time_local" | "time_iso8601" | "msec", _) => LogField::Time,
        ("r" | "request", _) => LogField::Request,
        ("m" | "request_method", _) => LogField::Method,
        ("U" | "request_uri" | "uri", _) => LogField::Target,
        ("q" | "is_args" | "args" | "query_string", _) => LogField::Query,
        ("s" | "status", _) => LogField::Status,
        (_, "x_forwarded_for" | "x_real_ip" | "cf_connecting_ip" | "true_client_ip") => LogField::ForwardedFor,
        ("v" | "V" | "host" | "server_name", _) | (_, "host") => LogField::Host,
        (_, "user_agent") => LogField::UserAgent,
        (_, "sec_purpose" | "purpose" | "x_sec_purpose") => LogField::Purpose,
        _ => LogField::Other,
    }
}

/// Extracts the format string from a configuration directive, or expands a nickname.
fn unwrap_directive(input: &str) -> String {
    let (first, rest) = input.trim().split_once(char::is_whitespace).unwrap_or((input.trim(), ""));
    let quoted = Regex::new(r#""((?:[^"\\]|\\.)*)"|'([^']*)'"#).expect("the pattern is valid");
    match first.to_lowercase().as_str() {
        // EZproxy's directive has no quotes around the format.
        "logformat" if !rest.trim_start().starts_with(['"', '\'']) => rest.trim_start().into(),
        "logformat" | "log_format" => quoted.captures_iter(rest).map(|part| part.extract::<1>().1[0]).collect(),
        "common" => COMMON_FORMAT.into(),
        "combined" => format!("{COMMON_FORMAT} {COMBINED_SUFFIX}"),
        "vhost_combined" => format!("%v {COMMON_FORMAT} {COMBINED_SUFFIX}"),
        _ => input.into(),
    }
}

/// Apache writes fractions of a second as a separate field. Merges adjacent time fields into one.
fn join_time_fields(format: String) -> String {
    let adjacent =
        Regex::new(r"%\{([^}]*%[^}]*)\}t([ .,:T]*)%\{(?:begin:|end:)?([^}]*)\}t").expect("the pattern is valid");
    let Some(found) = adjacent.captures(&format) else { return format };
    let second = found[3].replace("msec_frac", "%3f").replace("usec_frac", "%6f");
    join_time_fields(format.replacen(&found[0], &format!("%{{{}{}{second}}}t", &found[1], &found[2]), 1))
}
