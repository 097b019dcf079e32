//! Parses common date and time formats to Unix seconds. A time without a zone is in UTC.

use std::sync::LazyLock;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, NaiveDate, NaiveTime};
use regex::Regex;

/// 2100-01-01.
const MAX_UNIX_TIME: i64 = 4_102_444_800;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ParsedTime {
    Unambiguous(u32),
    /// A date such as 03/04/2024, parsed day-first and month-first. An interpretation is `None` if it is not a valid
    /// date.
    Ambiguous(Option<u32>, Option<u32>),
}

/// An explicit format in strftime notation.
#[derive(Debug, Clone)]
pub struct DateFormat(Vec<Item<'static>>);

impl DateFormat {
    pub fn new(format: &str) -> Result<Self, String> {
        StrftimeItems::new(format)
            .parse_to_owned()
            .map(Self)
            .map_err(|_| format!("`{format}` is not a strftime format such as %d/%m/%Y %H:%M"))
    }

    pub fn parse(&self, text: &str) -> Option<u32> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.0.iter()).ok()?;
        let offset = parsed.offset().unwrap_or(0);
        let has_time = parsed.hour_mod_12().is_some() || parsed.timestamp().is_some();
        let local = if has_time {
            parsed.to_naive_datetime_with_offset(offset).ok()?
        } else {
            parsed.to_naive_date().ok()?.into()
        };
        check_range(local.and_utc().timestamp() - i64::from(offset))
    }
}

pub fn parse(text: &str) -> Option<ParsedTime> {
    parse_iso(text)
        .or_else(|| parse_numeric(text))
        .map_or_else(|| parse_textual(text), |second| check_range(second).map(ParsedTime::Unambiguous))
}

fn check_range(second: i64) -> Option<u32> {
    (0..MAX_UNIX_TIME).contains(&second).then_some(second as u32)
}

/// Fast path for ISO 8601, which nearly all machine-written rows use.
fn parse_iso(text: &str) -> Option<i64> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let mut padded = *b"0000-00-00T00:00:00Z";
    let text = if matches!(text.len(), 10 | 16 | 19) {
        padded[..text.len()].copy_from_slice(text.as_bytes());
        std::str::from_utf8(&padded).ok()?
    } else {
        text
    };
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.timestamp())
}

/// Parses a numeric timestamp. Its digit count determines the unit.
fn parse_numeric(text: &str) -> Option<i64> {
    let (integer_part, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    if !integer_part.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let value: i64 = integer_part.parse().ok()?;
    match integer_part.len() {
        // A spreadsheet's days since 1899-12-30.
        5 => Some((value - 25_569) * 86_400 + (format!("0.{fraction}").parse::<f64>().ok()? * 86_400.0).round() as i64),
        8 | 12 | 14 => chrono::NaiveDateTime::parse_from_str(&format!("{integer_part:0<14}"), "%Y%m%d%H%M%S")
            .ok()
            .map(|time| time.and_utc().timestamp()),
        9 | 10 => Some(value),
        13 => Some(value / 1_000),
        16 => Some(value / 1_000_000),
        19 => Some(value / 1_000_000_000),
        _ => None,
    }
}

static WITH_TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi-u) ^ (?<date> (?u:.)+? )
          (?: (?: [T\s,_]+ (?:at\s+)? | : ) (?<hour>\d{1,2}) : (?<minute>\d\d) (?: : (?<second>\d\d) )?
            | T (?<compact>\d{6}) )
          (?: [.,]\d+ )? (?u:\s)* (?: (?<half>[ap]) \.?m\.? )? \s*
          (?: Z | UTC | GMT )? \s* (?: (?<sign>[+-]) (?<zone_hours>\d\d) :? (?<zone_minutes>\d\d)? )?
          (?<year> \s+\d{4} )? $",
    )
    .expect("the pattern is valid")
});

fn parse_textual(text: &str) -> Option<ParsedTime> {
    let text = text.trim_matches(['[', ']']);
    let Some(parts) = WITH_TIME.captures(text) else { return parse_date(text, "", 0) };
    let value = |name| parts.name(name).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let (mut hour, minute, second) = match value("compact") {
        Some(digits) => (digits / 10_000, digits / 100 % 100, digits % 100),
        None => (value("hour")?, value("minute")?, value("second").unwrap_or(0)),
    };
    if let Some(half) = parts.name("half") {
        hour = (hour <= 12).then_some(hour % 12)? + if half.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 };
    }
    let clock = (NaiveTime::from_hms_opt(hour, minute, second)? - NaiveTime::MIN).num_seconds();
    let offset = i64::from(value("zone_hours").unwrap_or(0) * 3_600 + value("zone_minutes").unwrap_or(0) * 60);
    let west = parts.name("sign").is_some_and(|sign| sign.as_str() == "-");
    parse_date(
        &parts["date"],
        parts.name("year").map_or("", |year| year.as_str()),
        clock + if west { offset } else { -offset },
    )
}

/// Parses a date and adds `seconds` to its midnight. `trailing_year` is a year that followed the time.
fn parse_date(text: &str, trailing_year: &str, seconds: i64) -> Option<ParsedTime> {
    if let Some(midnight) =
        (text.len() == 8).then(|| parse_numeric(text)).flatten().filter(|_| !text.contains(['.', ',']))
    {
        return check_range(midnight + seconds).map(ParsedTime::Unambiguous);
    }
    let words = [text, trailing_year]
        .into_iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty());
    let mut words: Vec<&str> = words.filter(|word| !matches!(*word, "de" | "of")).collect();
    if words.len() == 4 && words[0].chars().all(char::is_alphabetic) {
        // A weekday.
        words.remove(0);
    }
    let &[first, second, third] = &words[..] else { return None };
    let numeral = |word: &str| {
        ["st", "nd", "rd", "th", "er", ""].iter().find_map(|ending| word.strip_suffix(ending)?.parse::<u32>().ok())
    };
    let to_unix_time = |year: &str, month: Option<u32>, day: &str| {
        let year = match (year.len(), year.parse::<i32>().ok()?) {
            (2, year @ ..70) => 2000 + year,
            (2, year) => 1900 + year,
            (4, year) => year,
            _ => return None,
        };
        check_range(i64::from(NaiveDate::from_ymd_opt(year, month?, numeral(day)?)?.to_epoch_days()) * 86_400 + seconds)
    };
    let unix_time = match (parse_month(first), parse_month(second)) {
        (None, named) if first.len() == 4 && first.bytes().all(|byte| byte.is_ascii_digit()) => {
            to_unix_time(first, named.or(numeral(second)), third)
        }
        (_, Some(named)) => to_unix_time(third, Some(named), first),
        (Some(named), _) => to_unix_time(third, Some(named), second),
        // Dotted dates are always day-first.
        _ if text.contains('.') => to_unix_time(third, numeral(second), first),
        _ => match (to_unix_time(third, numeral(second), first), to_unix_time(third, numeral(first), second)) {
            (day_first, month_first) if day_first == month_first => day_first,
            (day_first, month_first) => return Some(ParsedTime::Ambiguous(day_first, month_first)),
        },
    };
    unix_time.map(ParsedTime::Unambiguous)
}

/// Parses a month name in English, German, French or Spanish by its prefix.
fn parse_month(word: &str) -> Option<u32> {
    const MONTH_PREFIXES: [&[&str]; 12] = [
        &["jan", "jän", "ene"],
        &["feb", "fév", "fev"],
        &["mar", "mär", "mrz"],
        &["apr", "avr", "abr"],
        &["may", "mai"],
        &["jun", "juin"],
        &["jul", "juil"],
        &["aug", "aoû", "aou", "ago"],
        &["sep"],
        &["oct", "okt"],
        &["nov"],
        &["dec", "dez", "déc", "dic"],
    ];
    let word = word.starts_with(char::is_alphabetic).then(|| word.to_lowercase())?;
    (1..)
        .zip(MONTH_PREFIXES)
        .find(|(_, prefixes)| prefixes.iter().any(|prefix| word.starts_with(prefix)))
        .map(|(month, _)| month)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-03-25 14:05:00 UTC.
    const TIMESTAMP: u32 = 1_711_375_500;
    const MIDNIGHT: u32 = 1_711_324_800;

    #[test]
    fn parses_common_formats() {
        let timestamps = [
            "2024-03-25T14:05:00Z",
            "2024-03-25 15:05:00.123+01:00",
            "2024-03-25 15:05:00+01",
            "2024-03-25 14:05",
            "2024-03-25 14:05:00 UTC",
            "2024-03-25T14:05:00.250",
            "2024/3/25 2:05 PM",
            "25.03.2024 14:05:00",
            "25/Mar/2024:09:05:00 -0500",
            "Mon, 25 Mar 2024 14:05:00 GMT",
            "Mon Mar 25 14:05:00 UTC 2024",
            "March 25th, 2024 at 2:05 p.m.",
            "20240325T140500Z",
            "20240325140500",
            "1711375500",
            "1711375500.5",
            "1711375500000",
            "45376.586805556",
        ];
        let days = ["2024-03-25", "20240325", "25-MAR-24", "25. März 2024", "25 de marzo de 2024", "25.3.24", "45376"];
        for (texts, expected) in [(&timestamps[..], TIMESTAMP), (&days[..], MIDNIGHT)] {
            texts.iter().for_each(|text| assert_eq!(parse(text), Some(ParsedTime::Unambiguous(expected)), "{text}"));
        }
    }

    #[test]
    fn reports_ambiguous_day_and_month() {
        assert_eq!(parse("25/03/2024"), Some(ParsedTime::Ambiguous(Some(MIDNIGHT), None)));
        assert_eq!(parse("3/25/24 14:05"), Some(ParsedTime::Ambiguous(None, Some(TIMESTAMP))));
        assert!(matches!(parse("03/04/2024"), Some(ParsedTime::Ambiguous(Some(_), Some(_)))));
        assert!(matches!(parse("04/04/2024"), Some(ParsedTime::Unambiguous(_))));
    }

    #[test]
    fn rejects_invalid_dates() {
        for text in [
            "soon",
            "2024",
            "2024-02-30",
            "1969-12-31",
            "2024-03-25 25:00",
            "2024-03-25 14:05 CET",
            "13/13/2024",
            "14:05",
            "1.71138E+09",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn uses_an_explicit_format() {
        assert_eq!(DateFormat::new("%m|%d|%Y").unwrap().parse("03|25|2024"), Some(MIDNIGHT));
        assert_eq!(DateFormat::new("%s").unwrap().parse("7"), Some(7));
        assert!(DateFormat::new("%Q").is_err());
    }
}
