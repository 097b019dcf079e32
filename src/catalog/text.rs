//! Validation of ids, titles and URLs, for requests and files alike.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub const MAX_ID_BYTES: usize = 512;
pub const MAX_TEXT_BYTES: usize = 2_048;
const CONTROL_CHARACTER_ERROR: &str = "holds a control character, such as NUL, a tab or a line break";

/// Accepts any text of 1 to 512 bytes without control characters. Error messages in this module continue a sentence
/// that starts with the field's name.
#[inline]
pub fn check_id(id: &str) -> Result<(), String> {
    if !id.is_ascii() && id.contains(char::is_control) {
        return Err(CONTROL_CHARACTER_ERROR.into());
    }
    check_stored_id(id)
}

/// Like [`check_id`], for an id that is looked up or read back. Earlier releases stored ids with C1 controls.
#[inline]
pub fn check_stored_id(id: &str) -> Result<(), String> {
    if id.is_empty() {
        Err("is empty".into())
    } else if id.len() > MAX_ID_BYTES {
        Err(format!("has {} bytes, and the limit is {MAX_ID_BYTES}", id.len()))
    } else if id.bytes().any(|byte| byte.is_ascii_control()) {
        Err(CONTROL_CHARACTER_ERROR.into())
    } else {
        Ok(())
    }
}

/// Whether `id` is a URL with a query string, such as `search.pl?q=words`.
#[inline]
pub fn has_query_string(id: &str) -> bool {
    id.split_once('?').is_some_and(|(path, query)| {
        query.contains('=') && (path.is_empty() || path.starts_with('/') || path.contains('.') || path.contains("://"))
    })
}

/// Percent-decodes an id. Returns `None` for invalid UTF-8, since lossy decoding would merge distinct ids.
pub fn decode_id(encoded: &str, in_query: bool) -> Option<Cow<'_, str>> {
    if in_query && encoded.contains('+') {
        return percent_decode_str(&encoded.replace('+', " ")).decode_utf8().ok().map(|id| id.into_owned().into());
    }
    percent_decode_str(encoded).decode_utf8().ok()
}

/// Returns the text of a JSON string, borrowed unless it contains escapes.
pub fn parse_json_string(value: &RawValue) -> Option<Cow<'_, str>> {
    let inner = value.get().strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') {
        serde_json::from_str::<String>(value.get()).ok().map(Cow::Owned)
    } else {
        Some(inner.into())
    }
}

/// Accepts a JSON string, or an integer of any length as its digits.
pub fn parse_json_id(value: &RawValue) -> Result<Cow<'_, str>, String> {
    let raw = value.get();
    let is_integer = raw.strip_prefix('-').unwrap_or(raw).bytes().all(|byte| byte.is_ascii_digit());
    let id = if is_integer { raw.into() } else { parse_json_string(value).ok_or("must be a string or an integer")? };
    check_id(&id).map(|()| id)
}

/// Normalizes a title or an author to one line in NFC. Returns `None` if `text` is blank.
pub fn normalize_text(text: &str) -> Result<Option<String>, String> {
    let normalized = normalize_line(text)?;
    check_length(&normalized)?;
    Ok((!normalized.is_empty()).then_some(normalized))
}

/// Like [`normalize_text`], but shortens a longer text to `max_bytes`, ending it with an ellipsis.
pub fn truncate_text(text: &str, max_bytes: usize) -> Result<Option<String>, String> {
    let mut normalized = normalize_line(text)?;
    if normalized.len() > max_bytes {
        normalized.truncate(normalized.floor_char_boundary(max_bytes - '…'.len_utf8()));
        normalized.push('…');
    }
    Ok((!normalized.is_empty()).then_some(normalized))
}

fn normalize_line(text: &str) -> Result<String, String> {
    if text.contains('\0') {
        return Err("holds a NUL character".into());
    }
    let mut normalized = text.trim().to_owned();
    if normalized.bytes().any(|byte| byte.is_ascii_control()) {
        let words = normalized.split(|c: char| c.is_ascii_control()).map(str::trim).filter(|word| !word.is_empty());
        normalized = words.collect::<Vec<_>>().join(" ");
    }
    if !normalized.is_ascii() && normalized.contains(char::is_control) {
        // C1 controls. Only NEL is a separator: MARC uses two others to bracket an article.
        normalized = normalized.replace('\u{85}', " ").replace(char::is_control, "").trim().into();
    }
    if !normalized.is_ascii() && !is_nfc(&normalized) {
        normalized = normalized.nfc().collect();
    }
    Ok(normalized)
}

/// Accepts an absolute http or https URL. Returns `None` if `url` is blank.
pub fn normalize_url(url: &str) -> Result<Option<String>, String> {
    let url = url.trim();
    if url.is_empty() {
        return Ok(None);
    }
    check_length(url)?;
    let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
    let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    if !is_web || url.contains(char::is_control) || url::Url::parse(url).is_err() {
        return Err("must be a whole http or https address".into());
    }
    Ok(Some(url.to_owned()))
}

fn check_length(text: &str) -> Result<(), String> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("has {} bytes, and the limit is {MAX_TEXT_BYTES}", text.len()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_id_keeps_all_its_digits() {
        let id = |json| parse_json_id(serde_json::from_str(json).unwrap()).map(Cow::into_owned);
        assert_eq!(id("990037818200205131999").unwrap(), "990037818200205131999");
        assert_eq!(id(r#""a\/b""#).unwrap(), "a/b");
        for invalid in ["1.5", "1e3", "null", "true", "[]", r#""""#, r#""a\u0000""#, r#""\ud800""#, r#""a\u009b""#] {
            assert!(id(invalid).is_err(), "{invalid}");
        }
    }

    #[test]
    fn only_web_links_pass() {
        assert!(normalize_url("HTTPS://opac.example.org/r?id=1").is_ok());
        for invalid in ["javascript:alert(1)//://", "data:text/html,x", "//example.org", "https://", "http://a\nb"] {
            assert!(normalize_url(invalid).is_err(), "{invalid}");
        }
    }
}
