//! Request bodies: size limits, and JSON parsing with errors that name the line or item.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Problem;
use crate::base::cpu::run_blocking;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum BodyLimit {
    Authenticated,
    Anonymous,
}

/// Reads the whole body, within `limit`. The decompression layer has already removed the header of a supported
/// encoding.
pub async fn read_body(headers: &HeaderMap, body: Body, limit: BodyLimit) -> Result<Bytes, Problem> {
    let (max_bytes, limit_text) = match limit {
        BodyLimit::Authenticated => (16 << 20, "16 MiB"),
        BodyLimit::Anonymous => (4 << 10, "4 KiB"),
    };
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over the limit of {limit_text}"));
    if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip or absent"));
    }
    let content_length = headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if content_length.unwrap_or(body.size_hint().lower()) > max_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(TIMEOUT, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::bad_request(format!("the body cannot be read: {error}"))),
        Err(_) => {
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {} seconds", TIMEOUT.as_secs())))
        }
    }
}

/// Reads the body of an authenticated request that takes one JSON object.
pub async fn read_object<T: DeserializeOwned>(request: Request) -> Result<T, Problem> {
    let (parts, body) = request.into_parts();
    let body = read_body(&parts.headers, body, BodyLimit::Authenticated).await?;
    let value = serde_json::from_str(decode_body(&body)?).map_err(invalid_json_error)?;
    parse_object(value).map_err(Problem::bad_request)
}

/// Runs `parser` inline for a small body, and on the blocking pool otherwise.
pub async fn parse<T: Send + 'static>(body: Bytes, parser: impl FnOnce(&[u8]) -> T + Send + 'static) -> T {
    if body.len() <= 256 << 10 { parser(&body) } else { run_blocking(move || parser(&body)).await }
}

/// Parses each object of `body`, and maps it with `convert`.
pub fn parse_objects<'a, T: Deserialize<'a>, U>(
    body: &'a [u8],
    convert: impl Fn(T) -> Result<U, String>,
) -> Result<Vec<U>, Problem> {
    let mut items = Vec::new();
    for_each_object(body, |object| convert(object).map(|item| items.push(item)))?;
    Ok(items)
}

/// Calls `on_object` with each object of `body`, which is one object, an array, or JSON Lines.
pub fn for_each_object<'a, T: Deserialize<'a>>(
    body: &'a [u8],
    mut on_object: impl FnMut(T) -> Result<(), String>,
) -> Result<(), Problem> {
    let text = decode_body(body)?;
    let mut on_object = |value: &'a RawValue| parse_object(value).and_then(&mut on_object);
    if text.trim_start().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid_json_error)?;
        for (index, item) in items.into_iter().enumerate() {
            on_object(item).map_err(|cause| Problem::bad_request(format!("item {}: {cause}", index + 1)))?;
        }
        return Ok(());
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(value) = values.next() {
        let value = value.map_err(invalid_json_error)?;
        on_object(value).map_err(|cause| {
            let line = 1 + text[..values.byte_offset() - value.get().len()].matches('\n').count();
            Problem::bad_request(format!("line {line}: {cause}"))
        })?;
    }
    Ok(())
}

pub fn parse_single_object<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Problem> {
    parse_object(serde_json::from_str(decode_body(body)?).map_err(invalid_json_error)?).map_err(Problem::bad_request)
}

/// Prefixes an error with the name `field`.
pub fn with_field_name<T>(field: &str, checked: Result<T, String>) -> Result<T, String> {
    checked.map_err(|error| format!("{field} {error}"))
}

fn decode_body(body: &[u8]) -> Result<&str, Problem> {
    let text =
        std::str::from_utf8(body).map_err(|error| Problem::bad_request(format!("the body is not UTF-8: {error}")))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.trim_start().is_empty() {
        Err(Problem::bad_request("the body is empty, and must be JSON"))
    } else {
        Ok(text)
    }
}

fn parse_object<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Result<T, String> {
    if !value.get().starts_with('{') {
        return Err("expected a JSON object".into());
    }
    serde_json::from_str(value.get()).map_err(|error| {
        // serde's line and column are relative to the object, not to the body, so they are removed.
        let message = error.to_string();
        message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
    })
}

fn invalid_json_error(error: serde_json::Error) -> Problem {
    Problem::bad_request(format!("the body is not valid JSON: {error}"))
}
